//! CREATE ACCESS KEY and DROP ACCESS KEY.

use crate::grammar::{Grammar, Parsed};
use crate::{AccessKeyStatement, Operation};

impl Grammar<'_> {
    pub(super) fn access_key(&mut self) -> Parsed<Option<Operation>> {
        let statement = if self.take("CREATE ACCESS KEY") {
            AccessKeyStatement::Create { user: self.take("FOR USER").then(|| self.identifier()).transpose()? }
        } else if self.take("DROP ACCESS KEY") {
            let if_exists = self.take("IF EXISTS");
            let id = self.string().or_else(|_| self.identifier().map(|id| id.value.to_ascii_uppercase()))?;
            AccessKeyStatement::Drop { id, if_exists }
        } else {
            return Ok(None);
        };
        Ok(Some(Operation::AccessKey(statement)))
    }
}
