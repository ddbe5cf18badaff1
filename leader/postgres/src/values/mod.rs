//! Values on the wire, in the protocol's text and binary formats.

mod array;
mod numeric;
pub mod oid;
pub mod parameter;
mod rows;

pub use rows::RowEncoder;
use slipher_error::{Result, bail, err};
use slipher_types::calendar::MICROS_PER_DAY;

/// Binary dates and timestamps count from 2000-01-01.
const EPOCH_DAYS: i64 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS * MICROS_PER_DAY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

/// As Bind gives them: none for all text, one for all values, or one for each.
#[derive(Default)]
pub struct Formats(pub Vec<Format>);

impl Formats {
    pub fn get(&self, at: usize) -> Format {
        self.0.get(at).or(self.0.first()).copied().unwrap_or(Format::Text)
    }

    pub fn check_count(&self, count: usize, what: &str) -> Result<()> {
        if self.0.len() > 1 && self.0.len() != count {
            bail!(PROTOCOL_VIOLATION, "bind message has {} formats for {count} {what}", self.0.len());
        }
        Ok(())
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        let byte = bytes[error.valid_up_to()];
        err!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": {byte:#04x}")
    })
}
