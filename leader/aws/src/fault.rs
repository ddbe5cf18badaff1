//! Errors as AWS's clients know them.

use std::fmt::Display;

use axum::http::StatusCode;
use slipher_error::{Error, SqlState};

#[derive(Debug)]
pub struct Fault {
    /// Clients retry a request whose status is 500 or more.
    pub status: StatusCode,
    /// The name by which clients choose an exception's class.
    pub code: &'static str,
    pub message: String,
}

impl Fault {
    /// A mistake of the client's.
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new("ValidationException", message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new("ResourceNotFoundException", message)
    }

    pub fn unknown_operation(what: impl Display) -> Self {
        Self::new("UnknownOperationException", Error::not_supported(what).message())
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let state = error.state();
        if state == SqlState::INTERNAL_ERROR {
            tracing::error!(%error, "a request has met a bug");
        }
        let message =
            format!("{}{}", error.message(), error.hint().map(|hint| format!(". {hint}")).unwrap_or_default());
        match (state.code(), &state.code()[..2]) {
            ("42501", _) | (_, "28") => Self::new("AccessDeniedException", message),
            (_, "08" | "40" | "53" | "57" | "58" | "XX") => {
                Self::new("InternalServerException", message).with_status(StatusCode::INTERNAL_SERVER_ERROR)
            }
            _ => Self::invalid(message),
        }
    }
}
