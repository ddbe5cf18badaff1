//! Driving a session from Slipher's own code: background jobs, and APIs that are not a stream of statements.

use std::sync::Arc;

use futures::TryStreamExt;
use slipher_catalog::Change;
use slipher_error::{Result, bail};
use slipher_types::Value;

use crate::actor::Stage;
use crate::driver::row_values;
use crate::handle::stopped;
use crate::{Notice, Parameter, Response, ResultColumn, Session};

/// A statement's whole result.
#[derive(Default)]
pub struct Answer {
    /// Empty for a command.
    pub columns: Arc<[ResultColumn]>,
    pub rows: Vec<Vec<Value>>,
    /// The rows that a command wrote.
    pub written: u64,
    pub notices: Vec<Notice>,
}

impl Session {
    /// Runs one statement, with `$1` and so on for `parameters`, and commits it unless a BEGIN is open. The rows are held in
    /// memory, so a result that may be large is for [`execute`](Self::execute).
    pub async fn run(&self, sql: &str, parameters: Vec<Parameter>) -> Result<Answer> {
        let answer = self.answer(sql, parameters).await;
        let ready = self.sync().await;
        answer.and_then(|answer| ready.error.map_or(Ok(answer), Err))
    }

    async fn answer(&self, sql: &str, parameters: Vec<Parameter>) -> Result<Answer> {
        let Ok([mut statement]) = <[_; 1]>::try_from(self.parse(sql).await?) else {
            self.fail();
            bail!(SYNTAX_ERROR, "exactly one statement is expected here");
        };
        if !parameters.is_empty() {
            let declared =
                |parameter: &Parameter| if let Parameter::Typed(_, ty) = parameter { Some(*ty) } else { None };
            statement = self.prepare(statement, parameters.iter().map(declared).collect()).await?.statement;
        }
        let outcome = self.execute(&statement, parameters, true).await?;
        let answer = Answer { notices: outcome.notices, ..Answer::default() };
        Ok(match outcome.response {
            Response::Rows(rows) => {
                Answer { columns: rows.columns().clone(), rows: row_values(rows).try_collect().await?, ..answer }
            }
            Response::Command(tag) => Answer { written: tag.rows.unwrap_or(0), ..answer },
            Response::Deallocate(_) => answer,
        })
    }

    /// Adds changes to the open transaction, unauthorised, so that they commit with its rows or not at all.
    pub async fn stage(&self, changes: Vec<Change>) -> Result<()> {
        self.driver.actor.send(Stage(changes)).await.map_err(stopped)?
    }
}
