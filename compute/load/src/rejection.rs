//! Describes a bad row, for COPY's error and for the system views.

use slipher_catalog::Column;
use slipher_error::{Error, SqlState};
use slipher_plan::{FilePlace, RejectedRow};
use slipher_types::SqlType;

/// Redshift's numbers for faults.
pub const UNKNOWN: u16 = 1200;
pub const EXTRA_FIELDS: u16 = 1202;
pub const NO_DELIMITER: u16 = 1214;
pub const INVALID_LINE: u16 = 1216;

/// What the system views keep of a line or a value.
const RAW_BYTES: usize = 1024;

pub struct Rejection<'a> {
    pub cause: Error,
    pub code: u16,
    pub column: Option<&'a Column>,
    pub raw_line: &'a [u8],
    pub raw_value: &'a [u8],
    pub position: usize,
    pub is_fatal: bool,
}

impl<'a> Rejection<'a> {
    pub fn of_row(cause: Error, code: u16, raw_line: &'a [u8]) -> Self {
        Self { cause, code, column: None, raw_line, raw_value: &[], position: 0, is_fatal: false }
    }

    pub fn of_value(cause: Error, column: &'a Column, raw_value: &'a [u8]) -> Self {
        let code = value_code(cause.state(), column.ty);
        Self { column: Some(column), raw_value, ..Self::of_row(cause, code, &[]) }
    }

    /// `unit` is what `line` counts.
    pub fn at(self, place: &FilePlace, unit: &str, line: u64) -> RejectedRow {
        let column = self.column.map(|column| format!(", column \"{}\"", column.name)).unwrap_or_default();
        RejectedRow {
            line,
            column: self.column.map(|column| (column.name.clone(), column.ty)),
            position: self.position,
            raw_line: raw(self.raw_line.strip_suffix(b"\n").unwrap_or(self.raw_line)),
            raw_value: raw(self.raw_value),
            code: self.code,
            reason: self.cause.message().into(),
            is_fatal: self.is_fatal,
            ..whole_file(self.cause.context(format_args!("\"{place}\", {unit} {line}{column}")))
        }
    }
}

/// Whether the fault lies in the file's content, rather than in reaching it.
pub fn is_in_data(error: &Error) -> bool {
    error.state().code().starts_with("22")
        || matches!(error.state(), SqlState::PROGRAM_LIMIT_EXCEEDED | SqlState::DATATYPE_MISMATCH)
}

/// For an error that names the file.
pub fn whole_file(error: Error) -> RejectedRow {
    RejectedRow {
        piece: (0, 0),
        task: 0,
        line: 0,
        column: None,
        position: 0,
        raw_line: String::new(),
        raw_value: String::new(),
        code: UNKNOWN,
        reason: error.message().into(),
        error,
        is_fatal: true,
    }
}

fn value_code(state: SqlState, ty: SqlType) -> u16 {
    match (state, ty) {
        (SqlState::NOT_NULL_VIOLATION, _) => 1213,
        (SqlState::CHARACTER_NOT_IN_REPERTOIRE, _) => 1220,
        (_, SqlType::Date) => 1205,
        (_, SqlType::Timestamp | SqlType::TimestampTz | SqlType::Time | SqlType::TimeTz) => 1206,
        (SqlState::STRING_DATA_RIGHT_TRUNCATION | SqlState::NUMERIC_VALUE_OUT_OF_RANGE, _) => 1204,
        (_, SqlType::Real | SqlType::Double) => 1208,
        (_, SqlType::Boolean) => 1210,
        _ if ty.is_exact() => 1207,
        _ => UNKNOWN,
    }
}

fn raw(text: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(&text[..text.len().min(RAW_BYTES)]).replace('\0', "\\0");
    text.truncate(text.floor_char_boundary(RAW_BYTES));
    text
}

/// The start of some input, in quotes.
pub fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 100;
    let start = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]).replace('\0', "\\0").replace('\r', "\\r");
    format!("\"{start}{}\"", if text.len() > LONGEST { "..." } else { "" })
}
