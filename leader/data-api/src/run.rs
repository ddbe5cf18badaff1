//! Running a statement or a batch to its end.

use std::sync::Arc;
use std::time::Duration;

use slipher_error::{Error, Result, SqlState, bail};
use slipher_history::now;
use slipher_session::{Response, Session, TransactionStatus};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use crate::archive::LONGEST_RUN;
use crate::record::{ExecutionMode, Progress, Record, ResultSet, Status};
use crate::{Active, Api, pages};

/// A session ignores a request to cancel that comes between two statements, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);
const STORE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

struct Run {
    api: Arc<Api>,
    session: Arc<Session>,
    record: watch::Sender<Record>,
    cancel: CancellationToken,
}

impl Api {
    pub(crate) fn spawn(
        self: &Arc<Self>,
        record: Record,
        session: Arc<Session>,
        sqls: Vec<String>,
        place: OwnedSemaphorePermit,
    ) {
        let (id, record, cancel) = (record.id, watch::Sender::new(record), CancellationToken::new());
        self.active.lock().insert(id, Active { record: record.subscribe(), cancel: cancel.clone() });
        let run = Run { api: self.clone(), session, record, cancel };
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = run.all(&sqls) => outcome,
                never = run.cancel_when_due() => match never {},
            };
            run.finish(outcome).await;
            drop(place);
        });
    }
}

impl Run {
    async fn cancel_when_due(&self) -> std::convert::Infallible {
        self.cancel.run_until_cancelled(tokio::time::sleep(Duration::from_micros(LONGEST_RUN as u64))).await;
        self.cancel.cancel();
        loop {
            self.api.sessions.cancel(self.session.cancel_key());
            tokio::time::sleep(CANCEL_INTERVAL).await;
        }
    }

    /// The error is the first one, as the API shows it.
    async fn all(&self, sqls: &[String]) -> Result<(), String> {
        let mode = self.record.borrow().mode;
        let is_atomic = mode == Some(ExecutionMode::Transaction);
        // In a kept session's open transaction, a batch is part of that.
        let has_own_block = is_atomic && sqls.len() > 1 && self.session.sync().await.status == TransactionStatus::Idle;
        if has_own_block {
            self.session.run("begin", Vec::new()).await.map_err(|error| report(&error))?;
        }
        let mut outcome = Ok(());
        for (at, sql) in sqls.iter().enumerate() {
            let numbered =
                |error| if mode.is_some() { format!("Query #{} failed with {error}", at + 1) } else { error };
            outcome = outcome.and(self.part(at, sql).await.map_err(numbered));
            if outcome.is_err() && (is_atomic || self.cancel.is_cancelled()) {
                break;
            }
        }
        if has_own_block {
            let ended = self.session.run(if outcome.is_ok() { "commit" } else { "rollback" }, Vec::new()).await;
            outcome = outcome.and(ended.map(drop).map_err(|error| report(&error)));
        }
        outcome
    }

    async fn part(&self, at: usize, sql: &str) -> Result<(), String> {
        self.record.send_modify(|record| record.parts[at].progress = Progress::new(Status::Started, now()));
        let earlier_query = self.session.last_query();
        let ran = self.script(at, sql).await.inspect_err(|_| self.session.fail());
        let committed = self.session.sync().await.error.map_or(Ok(()), Err);
        let ran = ran.and_then(|gave| committed.map(|()| gave));
        let (status, error) = self.ending(ran.as_ref().map(drop).map_err(report));
        self.record.send_modify(|record| {
            let part = &mut record.parts[at];
            part.progress.end(status, error.clone(), now());
            part.query_id = self.session.last_query().filter(|id| Some(*id) != earlier_query);
            (part.rows, part.result) = ran.unwrap_or_default();
        });
        error.map_or(Ok(()), Err)
    }

    /// Gives the rows and the result of the last statement.
    async fn script(&self, part: usize, sql: &str) -> Result<(Option<u64>, Option<ResultSet>)> {
        let statements = self.session.parse(sql).await?;
        let mut gave = (None, None);
        for (at, statement) in statements.iter().enumerate() {
            if self.cancel.is_cancelled() {
                bail!(QUERY_CANCELED, "canceling statement due to user request");
            }
            gave = match self.session.execute(statement, Vec::new(), at + 1 == statements.len()).await?.response {
                Response::Rows(rows) => {
                    let (id, format) = { (self.record.borrow().id, self.record.borrow().format) };
                    let (rows, result) = pages::store(rows, format, &self.api.archive, id, part).await?;
                    (Some(rows), Some(result))
                }
                Response::Command(tag) => (tag.rows, None),
                Response::Deallocate(None) => (None, None),
                Response::Deallocate(Some(name)) => {
                    bail!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist")
                }
            };
        }
        Ok(gave)
    }

    fn ending(&self, outcome: Result<(), String>) -> (Status, Option<String>) {
        match outcome {
            Ok(()) => (Status::Finished, None),
            Err(error) => (if self.cancel.is_cancelled() { Status::Aborted } else { Status::Failed }, Some(error)),
        }
    }

    /// Whoever sees the end finds the record stored, and the session free.
    async fn finish(self, outcome: Result<(), String>) {
        let (status, error) = self.ending(outcome);
        let Self { api, session, record: shown, .. } = self;
        let mut record = shown.borrow().clone();
        record.end(status, error, now());
        drop(session);
        record.session.inspect(|id| api.kept.lock().release(*id, now()));
        while let Err(error) = api.archive.put_record(&record).await {
            tracing::warn!(%error, "cannot store the outcome of a Data API statement, and will try again");
            tokio::time::sleep(STORE_RETRY_INTERVAL).await;
        }
        api.active.lock().remove(&record.id);
        shown.send_replace(record);
    }
}

fn report(error: &Error) -> String {
    if error.state() == SqlState::INTERNAL_ERROR {
        tracing::error!(%error, "a statement has met a bug");
    }
    let mut text = format!("ERROR: {}", error.message());
    for (label, more) in [("Detail", error.detail()), ("Hint", error.hint())] {
        text.extend(more.map(|more| format!("\n  {label}: {more}")));
    }
    text
}
