//! What a session answers.

use std::fmt;

use slipher_error::{Error, SqlState};

use crate::RowStream;

pub struct Outcome {
    pub notices: Vec<Notice>,
    pub response: Response,
}

pub enum Response {
    Rows(RowStream),
    Command(Tag),
    /// DEALLOCATE: the front end drops the prepared statement of this name, or all of them.
    Deallocate(Option<String>),
}

/// A command's tag. `Display` gives CommandComplete's text, such as `INSERT 0 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub command: &'static str,
    /// The rows written or returned.
    pub rows: Option<u64>,
}

impl Tag {
    pub(crate) fn of(command: &'static str) -> Self {
        Self { command, rows: None }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.command, self.rows) {
            ("INSERT", Some(rows)) => write!(f, "INSERT 0 {rows}"),
            (command, Some(rows)) => write!(f, "{command} {rows}"),
            (command, None) => f.write_str(command),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub severity: Severity,
    pub state: SqlState,
    pub message: String,
}

impl Notice {
    pub fn new(severity: Severity, message: String) -> Self {
        Self { severity, state: SqlState::SUCCESSFUL_COMPLETION, message }
    }

    pub(crate) fn warning(state: SqlState, message: &str) -> Self {
        Self { severity: Severity::Warning, state, message: message.to_owned() }
    }
}

/// In the order that `client_min_messages` filters by, which always lets `Info` through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Notice,
    Warning,
    Error,
    Info,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Notice => "NOTICE",
            Self::Warning => "WARNING",
            Self::Error => "ERROR",
            Self::Info => "INFO",
        }
    }
}

/// What to tell the client before it sends more.
pub struct Ready {
    /// Why the implicit transaction did not commit.
    pub error: Option<Error>,
    /// The ParameterStatus values that changed since the last `sync`: all of them, the first time.
    pub parameters: Vec<(&'static str, String)>,
    pub status: TransactionStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    InTransaction,
    Failed,
}
