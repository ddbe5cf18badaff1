//! ExecuteStatement and BatchExecuteStatement.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use slipher_aws_front::Fault;
use slipher_catalog::User;
use slipher_error::{Error, err};
use slipher_history::now;
use slipher_session::Session;

use crate::archive::TokenUse;
use crate::id::{SessionId, StatementId};
use crate::kept_sessions::Claim;
use crate::record::{ExecutionMode, Parameter, Part, Progress, Record, ResultFormat, Status};
use crate::statements::Wait;
use crate::target::Target;
use crate::{Api, MAX_ACTIVE_STATEMENTS};

const MAX_SQL_BYTES: usize = 200 << 10;
const MAX_PARAMETER_BYTES: usize = 1 << 20;
const MAX_BATCH: usize = 40;
const MAX_KEEP_ALIVE_SECONDS: u32 = 86_400;
const MAX_NAME_BYTES: usize = 2048;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Submission {
    sql: Option<String>,
    sqls: Option<Vec<String>>,
    #[serde(flatten)]
    target: Target,
    parameters: Option<Vec<Parameter>>,
    statement_name: Option<String>,
    client_token: Option<String>,
    result_format: Option<ResultFormat>,
    execution_mode: Option<ExecutionMode>,
    session_id: Option<String>,
    session_keep_alive_seconds: Option<u32>,
    wait_time_seconds: Option<Wait>,
    with_event: Option<bool>,
}

impl Api {
    pub(crate) async fn submit(
        self: &Arc<Self>,
        user: &Arc<User>,
        input: Submission,
        batch: bool,
    ) -> Result<Value, Fault> {
        let (api, caller, wait) = (self.clone(), user.clone(), input.wait_time_seconds);
        // A task, so that a client that goes away leaves no statement half submitted.
        let id =
            tokio::spawn(async move { api.start_once(&caller, input, batch).await }).await.map_err(Error::from)??;
        Ok(self.awaited(user, id, wait).await?.receipt())
    }

    /// Starts the statement, unless its client token has done so already.
    async fn start_once(self: &Arc<Self>, user: &User, input: Submission, batch: bool) -> Result<StatementId, Fault> {
        let written = input.texts(batch)?;
        let Some(token) = &input.client_token else { return self.start(user, &input, written, batch, None).await };
        let token = digest(json!([user.id, token]));
        let request = digest(json!([written, input.parameters, input.target, input.session_id]));
        let _turn =
            self.token_locks[token.bytes().map(usize::from).sum::<usize>() % self.token_locks.len()].lock().await;
        match self.archive.token(&token, now()).await? {
            Some(used) => repeated(&used, &request),
            None => self.start(user, &input, written, batch, Some((token, request))).await,
        }
    }

    async fn start(
        self: &Arc<Self>,
        user: &User,
        input: &Submission,
        written: &[String],
        batch: bool,
        token: Option<(String, String)>,
    ) -> Result<StatementId, Fault> {
        let full = format!("a leader runs at most {MAX_ACTIVE_STATEMENTS} statements at once");
        let place = self
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| Fault::new("ActiveStatementsExceededException", full))?;
        let sqls = with_parameters(written, input.parameters.as_deref().unwrap_or_default())?;
        // Parsing takes the deep stacks of the queries' threads.
        let mask = async move { (sqls.iter().map(|sql| masked(sql)).collect::<Vec<_>>(), sqls) };
        let (masked, sqls) = self.sessions.services().cpu.handle().spawn(mask).await.map_err(Error::from)?;

        let id = StatementId::new(now());
        let (session, target, session_id) = self.session_for(user, input, id).await?;
        let part = |(written, masked): (&String, &Option<String>)| Part {
            sql: masked.as_ref().unwrap_or(written).clone(),
            progress: Progress::new(Status::Submitted, id.created()),
            query_id: None,
            rows: None,
            result: None,
        };
        let record = Record {
            id,
            owner: user.id,
            leader: self.leader,
            target,
            session: session_id,
            pid: session.cancel_key().session,
            name: input.statement_name.clone(),
            parameters: input.parameters.clone().filter(|_| masked.iter().all(Option::is_none)),
            format: input.result_format.unwrap_or_default(),
            mode: batch.then(|| input.execution_mode.unwrap_or_default()),
            progress: Progress::new(Status::Started, id.created()),
            parts: written.iter().zip(&masked).map(part).collect(),
        };
        let stored = self.store(&record, token).await;
        match session_id {
            _ if matches!(stored, Ok(winner) if winner == id) => self.spawn(record, session, sqls, place),
            Some(new) if input.session_id.is_none() => self.kept.lock().forget(new),
            Some(taken) => self.kept.lock().release(taken, now()),
            None => {}
        }
        stored
    }

    /// Gives the statement that is to run, which is another leader's if that took the token meanwhile.
    ///
    /// The record goes first, so that a token always leads to one.
    async fn store(&self, record: &Record, token: Option<(String, String)>) -> Result<StatementId, Fault> {
        self.archive.put_record(record).await?;
        let Some((token, request)) = token else { return Ok(record.id) };
        let wanted = TokenUse { statement: record.id, request };
        let Some(used) = self.archive.claim_token(&token, &wanted).await? else { return Ok(record.id) };
        self.archive.delete_record(record).await?;
        repeated(&used, &wanted.request)
    }

    async fn session_for(
        &self,
        caller: &User,
        input: &Submission,
        statement: StatementId,
    ) -> Result<(Arc<Session>, Target, Option<SessionId>), Fault> {
        let claim = Claim { caller, statement, keep_alive_seconds: input.session_keep_alive_seconds };
        if let Some(id) = input.session_id.as_deref().map(str::parse).transpose()? {
            return self
                .kept
                .lock()
                .take(id, &input.target, &claim)
                .map(|(session, target)| (session, target, Some(id)));
        }
        let (session, target) = input.target.clone().open(&self.sessions, caller).await?;
        let (session, is_kept) = (Arc::new(session), claim.keep_alive_seconds > Some(0));
        let id = is_kept.then(|| self.kept.lock().keep(session.clone(), target.clone(), &claim)).transpose()?;
        Ok((session, target, id))
    }
}

impl Submission {
    /// The SQL as it was written, once the request is known to be within the limits.
    fn texts(&self, batch: bool) -> Result<&[String], Fault> {
        let texts = if batch { self.sqls.as_deref().unwrap_or_default() } else { self.sql.as_slice() };
        let parameter_bytes: usize = self.parameters.iter().flatten().map(|p| p.name.len() + p.value.len()).sum();
        let names = [&self.statement_name, &self.target.cluster_identifier, &self.target.workgroup_name];
        let problem = if texts.is_empty() || texts.iter().any(|sql| sql.trim().is_empty()) {
            "the SQL is missing or empty".into()
        } else if texts.len() > MAX_BATCH {
            format!("a batch can have at most {MAX_BATCH} statements")
        } else if texts.iter().any(|sql| sql.len() > MAX_SQL_BYTES) {
            format!("a statement can have at most {} KB of SQL", MAX_SQL_BYTES >> 10)
        } else if parameter_bytes > MAX_PARAMETER_BYTES {
            format!("the parameters can take at most {} KB", MAX_PARAMETER_BYTES >> 10)
        } else if names.into_iter().flatten().any(|name| name.len() > MAX_NAME_BYTES) {
            format!("a name can have at most {MAX_NAME_BYTES} bytes")
        } else if self.session_keep_alive_seconds > Some(MAX_KEEP_ALIVE_SECONDS) {
            format!("SessionKeepAliveSeconds must be at most {MAX_KEEP_ALIVE_SECONDS}")
        } else if self.with_event == Some(true) {
            Error::not_supported("WithEvent").message().into()
        } else {
            return Ok(texts);
        };
        Err(Fault::invalid(problem))
    }
}

fn repeated(used: &TokenUse, request: &str) -> Result<StatementId, Fault> {
    let other = || Fault::invalid("the ClientToken was already used for a different request");
    (used.request == request).then_some(used.statement).ok_or_else(other)
}

fn with_parameters(written: &[String], parameters: &[Parameter]) -> Result<Vec<String>, Fault> {
    let mut values = HashMap::new();
    for Parameter { name, value } in parameters {
        if values.insert(name.as_str(), (value.as_str(), false)).is_some() {
            return Err(Fault::invalid(format_args!("the parameter \"{name}\" is given twice")));
        }
    }
    if values.is_empty() {
        return Ok(written.to_vec());
    }
    let mut value = |name: &str| {
        let missing = || err!(UNDEFINED_PARAMETER, "no value is given for the parameter \"{name}\"");
        let (value, used) = values.get_mut(name).ok_or_else(missing)?;
        *used = true;
        Ok(*value)
    };
    let sqls = written.iter().map(|sql| slipher_parser::with_named_parameters(sql, &mut value));
    let sqls = sqls.collect::<Result<_, _>>()?;
    match parameters.iter().find(|parameter| !values[parameter.name.as_str()].1) {
        Some(unused) => Err(Fault::invalid(format_args!("the SQL does not use the parameter \"{}\"", unused.name))),
        None => Ok(sqls),
    }
}

/// The text as the query history would show it, if that hides anything.
fn masked(sql: &str) -> Option<String> {
    let shown = match slipher_parser::parse(sql) {
        Ok(statements) if statements.iter().all(|statement| statement.redacted() == statement.text()) => return None,
        Ok(statements) => statements.iter().map(|statement| statement.redacted()).collect::<Vec<_>>().join("; "),
        Err(_) => slipher_parser::redact(sql),
    };
    Some(shown[..shown.floor_char_boundary(MAX_SQL_BYTES)].to_owned())
}

fn digest(value: Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}
