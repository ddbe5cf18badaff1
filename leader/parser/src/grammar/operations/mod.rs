//! The grammar of operations: one file for each service.

use super::{Grammar, Parsed};
use crate::Operation;

type Rule<'a> = fn(&mut Grammar<'a>) -> Parsed<Option<Operation>>;

impl<'a> Grammar<'a> {
    /// Each rule takes no token unless the statement is its own.
    const OPERATIONS: &'a [Rule<'a>] = &[];

    pub(super) fn operation(&mut self) -> Parsed<Option<Operation>> {
        Self::OPERATIONS.iter().find_map(|rule| rule(self).transpose()).transpose()
    }
}
