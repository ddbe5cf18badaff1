//! What an external table does about values and rows that do not fit it.

use slipher_error::{Error, SqlState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Handling {
    #[default]
    Fail,
    SetToNull,
    DropRow,
}

/// The default tolerates nothing. A value of the wrong type always fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tolerance {
    pub invalid_characters: Handling,
    pub surplus_characters: Handling,
    pub overflows: Handling,
    /// For a row of text with too few or too many fields. `SetToNull` fills in and skips fields.
    pub field_counts: Handling,
    /// Whether a file is read though its first rows show another format or delimiter.
    pub reads_any_text: bool,
    pub skips_malformed_rows: bool,
    /// Whether a typed column is read into a wider kind of type, such as a number into a string.
    pub widens_types: bool,
}

impl Tolerance {
    /// For the error that converting a value gave.
    pub fn handling(&self, error: &Error) -> Handling {
        match error.state() {
            SqlState::CHARACTER_NOT_IN_REPERTOIRE => self.invalid_characters,
            SqlState::STRING_DATA_RIGHT_TRUNCATION => self.surplus_characters,
            SqlState::NUMERIC_VALUE_OUT_OF_RANGE => self.overflows,
            _ => Handling::Fail,
        }
    }

    pub(crate) fn makes_nulls(&self) -> bool {
        [self.invalid_characters, self.surplus_characters, self.overflows].contains(&Handling::SetToNull)
    }

    /// Whether it takes all columns to tell which rows there are.
    pub fn needs_whole_rows(&self) -> bool {
        [self.invalid_characters, self.surplus_characters, self.overflows].contains(&Handling::DropRow)
            || self.field_counts != Handling::SetToNull
            || self.skips_malformed_rows
    }
}
