//! Asking about statements that were submitted.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use slipher_aws_front::{Fault, Response, json as protocol};
use slipher_catalog::User;
use slipher_history::now;
use tokio::time::{Instant, sleep, timeout_at};

use crate::archive::RETENTION;
use crate::id::StatementId;
use crate::record::{Record, ResultFormat, Status};
use crate::target::Target;
use crate::{Api, next_token, page_size, wrong_token};

/// Between two looks at another leader's statement.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const CANCEL_WAIT: Wait = Wait(Duration::from_secs(10));
const READS_AT_ONCE: usize = 16;
/// `PICKED` is a state that no statement here is ever seen in.
const STATUS_FILTERS: [&str; 7] = ["SUBMITTED", "PICKED", "STARTED", "FINISHED", "FAILED", "ABORTED", "ALL"];

/// How long a request waits for its statement to end.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u64")]
pub struct Wait(Duration);

impl TryFrom<u64> for Wait {
    type Error = &'static str;

    fn try_from(seconds: u64) -> Result<Self, Self::Error> {
        (seconds <= 30).then_some(Self(Duration::from_secs(seconds))).ok_or("WaitTimeSeconds must be at most 30")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Question {
    id: String,
    wait_time_seconds: Option<Wait>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListStatements {
    #[serde(flatten)]
    target: Target,
    statement_name: Option<String>,
    status: Option<String>,
    max_results: Option<usize>,
    next_token: Option<String>,
}

impl Api {
    pub(crate) async fn describe(&self, user: &User, question: Question) -> Result<Value, Fault> {
        let (record, part) = self.asked(user, &question).await?;
        Ok(record.description(part))
    }

    pub(crate) async fn cancel(&self, user: &User, question: Question) -> Result<Value, Fault> {
        let (Record { id, progress, .. }, _) = self.asked(user, &question).await?;
        if progress.has_ended() {
            let status = progress.status.name();
            return Err(Fault::invalid(format_args!("Could not cancel a query that is already in {status} state")));
        }
        let own = self.active.lock().get(&id).cloned();
        match own {
            Some(active) => active.cancel.cancel(),
            None => self.archive.ask_to_cancel(id).await?,
        }
        let status = self.awaited(user, id, Some(CANCEL_WAIT)).await?.progress.status;
        Ok(json!({ "Status": !matches!(status, Status::Finished | Status::Failed) }))
    }

    pub(crate) async fn result(
        &self,
        user: &User,
        question: Question,
        format: ResultFormat,
    ) -> Result<Response, Fault> {
        let (record, part) = self.asked(user, &question).await?;
        if record.format != format {
            return Err(Fault::invalid(
                "GetStatementResult is for the ResultFormat JSON, and GetStatementResultV2 for CSV",
            ));
        } else if part.is_none() && record.mode.is_some() {
            return Err(Fault::invalid("a batch has a result for each of its statements. Give an id such as Id:1"));
        }
        let at = part.unwrap_or(0);
        let part = &record.parts[at];
        let none =
            || Fault::not_found(format_args!("Query does not have result. It is {}", part.progress.status.name()));
        let result = part.result.as_ref().ok_or_else(none)?;
        let page = next_token(question.next_token.as_deref())?.unwrap_or(0);
        if page >= result.pages {
            return Err(wrong_token());
        }
        let records = self.archive.page(record.id, at, page).await?.ok_or_else(unknown)?;
        let mut head = json!({ "ColumnMetadata": result.columns, "TotalNumRows": part.rows, "ResultFormat": format });
        if page + 1 < result.pages {
            head["NextToken"] = (page + 1).to_string().into();
        }
        let head = head.to_string();
        Ok(protocol::written_output([b"{\"Records\":", &records[..], b",", &head.as_bytes()[1..]].concat()))
    }

    pub(crate) async fn list_statements(&self, user: &User, input: ListStatements) -> Result<Value, Fault> {
        let (size, after) = (page_size(input.max_results, 100)?, next_token(input.next_token.as_deref())?);
        let status = input.status.as_deref().unwrap_or("FINISHED");
        if !STATUS_FILTERS.contains(&status) {
            return Err(Fault::invalid(format_args!("Status must be one of {}", STATUS_FILTERS.join(", "))));
        }
        let is_wanted = |record: &Record| {
            let prefix = input.statement_name.as_deref().unwrap_or_default();
            record.name.as_deref().unwrap_or_default().starts_with(prefix)
                && record.target.matches(&input.target)
                && (status == "ALL" || status == record.progress.status.name())
        };
        let mut ids = self.archive.statements(user.id, now()).await?;
        ids.retain(|id| after.is_none_or(|after| *id < after));
        let reads: Vec<_> = ids.into_iter().map(|id| self.current(user, id)).collect();
        let (mut records, mut found) = (stream::iter(reads).buffered(READS_AT_ONCE), Vec::new());
        while found.len() <= size
            && let Some(record) = records.try_next().await?
        {
            found.extend(record.filter(is_wanted));
        }
        let next = (found.len() > size).then(|| found[size - 1].id.to_string());
        Ok(json!({ "Statements": found.iter().take(size).map(Record::summary).collect::<Vec<_>>(), "NextToken": next }))
    }

    /// The record, and the index of the part that the id names.
    async fn asked(&self, user: &User, question: &Question) -> Result<(Record, Option<usize>), Fault> {
        let (id, part) = StatementId::with_part(&question.id)?;
        let record = self.awaited(user, id, question.wait_time_seconds).await?;
        if part.is_some_and(|number| record.mode.is_none() || !(1..=record.parts.len()).contains(&number)) {
            return Err(unknown());
        }
        Ok((record, part.map(|number| number - 1)))
    }

    /// The record once the statement has ended, or the wait is over.
    pub(crate) async fn awaited(&self, user: &User, id: StatementId, wait: Option<Wait>) -> Result<Record, Fault> {
        let deadline = Instant::now() + wait.map_or(Duration::ZERO, |wait| wait.0);
        loop {
            let record = self.current(user, id).await?.ok_or_else(unknown)?;
            if record.progress.has_ended() || Instant::now() >= deadline {
                return Ok(record);
            }
            let own = self.active.lock().get(&id).cloned();
            match own {
                Some(mut active) => {
                    _ = timeout_at(deadline, active.record.wait_for(|now| now.progress.has_ended())).await
                }
                None => sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// `None` if the user has no such statement.
    async fn current(&self, user: &User, id: StatementId) -> Result<Option<Record>, Fault> {
        let own = self.active.lock().get(&id).map(|active| active.record.borrow().clone());
        if let Some(record) = own {
            return Ok(Some(record).filter(|record| record.owner == user.id));
        }
        let Some(stored) = self.archive.record(user.id, id).await? else { return Ok(None) };
        let record = self.unless_lost(stored).await?;
        Ok(Some(record).filter(|record| !record.progress.has_ended() || now() - record.progress.updated < RETENTION))
    }
}

fn unknown() -> Fault {
    Fault::not_found("Query does not exist")
}
