//! CANCEL.

use sqlparser::tokenizer::Token;

use super::{Grammar, Parsed};
use crate::Control;

impl Grammar<'_> {
    /// `None` unless the statement is a CANCEL.
    pub(super) fn signal(&mut self) -> Parsed<Option<Control>> {
        if !self.take("CANCEL") {
            return Ok(None);
        }
        let session = match &self.parser.peek_token_ref().token {
            Token::Number(digits, _) | Token::SingleQuotedString(digits) => digits.parse().ok(),
            _ => None,
        };
        let Some(session) = session else { return self.expected("a process id") };
        self.parser.advance_token();
        let message = if self.at_end() { None } else { Some(self.string()?) };
        Ok(Some(Control::Cancel { session, message }))
    }
}
