//! One client's session, with its prepared statements, unread results and transaction.
//!
//! Its calls run one at a time. Each is one implicit transaction, unless a transaction is open: then all its statements
//! belong to that one, whether they name it or not.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::CommandStatementIngest;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use slipher_error::{Error, Result, bail, err};
use slipher_session::{CancelKey, Parameter, Prepared, Response, ResultColumn, Session, Statement};
use tokio::sync::{Mutex, MutexGuard};

use crate::ingest::ingest;
use crate::new_handle;
use crate::parameters::Parameters;
use crate::results::{self, Messages};
use crate::tickets::Tickets;

const MAX_STATEMENTS: usize = 10_000;
/// Of the rows of a query that is run once for each of several rows of parameters.
const MAX_GATHERED_BYTES: usize = 256 << 20;

pub struct Client {
    session: Session,
    state: Mutex<State>,
    pub tickets: Tickets,
}

#[derive(Default)]
struct State {
    statements: HashMap<Bytes, PreparedStatement>,
    transaction: Option<Bytes>,
    /// The statements that have set options in the open transaction, by option. A rollback would undo them.
    options: BTreeMap<String, String>,
}

struct PreparedStatement {
    parsed: Statement,
    prepared: Prepared,
    /// For its next execution.
    parameters: Option<Parameters>,
}

/// What to run.
pub enum Source {
    Text { sql: String, transaction: Option<Bytes> },
    Prepared(Bytes),
}

/// One call's turn with the session.
struct Turn<'a> {
    session: &'a Session,
    state: MutexGuard<'a, State>,
    finished: bool,
}

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// What the last of a call's statements gave, and how many rows they all wrote.
#[derive(Default)]
struct Done {
    rows: Option<(Arc<[ResultColumn]>, Batches)>,
    written: Option<u64>,
    command: &'static str,
}

impl Client {
    pub fn new(session: Session) -> Self {
        Self { session, state: Mutex::default(), tickets: Tickets::default() }
    }

    pub fn cancel_key(&self) -> CancelKey {
        self.session.cancel_key()
    }

    /// Runs statements, and gives the rows of the last, if it has any.
    pub async fn query(&self, source: Source) -> Result<Option<(SchemaRef, Messages)>> {
        let mut turn = self.turn().await;
        let done = turn.run(source).await;
        Ok(turn.finish(done).await?.rows.map(|(columns, batches)| results::encode_rows(columns, batches)))
    }

    pub async fn describe(&self, source: Source) -> Result<SchemaRef> {
        let mut turn = self.turn().await;
        let columns = match source {
            Source::Text { sql, transaction } => turn.prepare(&sql, transaction).await.map(|it| it.prepared.columns),
            Source::Prepared(handle) => turn.state.statement(&handle).map(|it| it.prepared.columns.clone()),
        };
        Ok(results::schema(turn.finish(columns).await?.as_deref().unwrap_or_default()))
    }

    pub async fn ingest(&self, request: &CommandStatementIngest, upload: FlightRecordBatchStream) -> Result<u64> {
        let mut turn = self.turn().await;
        let named = turn.state.check_transaction(request.transaction_id.clone());
        let written = async { named.map(|()| ingest(&self.session, request, upload))?.await }.await;
        turn.finish(written).await
    }

    /// For a call that runs statements of its own.
    pub async fn with_session<T>(&self, call: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        let mut turn = self.turn().await;
        let outcome = call(&self.session).await;
        turn.finish(outcome).await
    }

    /// Runs the statement that sets an option, which outlasts the open transaction.
    pub async fn set_option(&self, name: &str, sql: String) -> Result<()> {
        let mut turn = self.turn().await;
        let set = turn.run_text(&sql).await;
        turn.finish(set).await?;
        if turn.state.transaction.is_some() {
            turn.state.options.insert(name.to_owned(), sql);
        }
        Ok(())
    }

    /// Runs statements, and gives the rows that they wrote, if that is known.
    pub async fn update(&self, source: Source) -> Result<Option<u64>> {
        let mut turn = self.turn().await;
        let written = async { turn.run(source).await?.discard_rows().await }.await;
        turn.finish(written).await
    }

    pub async fn prepare(&self, sql: &str, transaction: Option<Bytes>) -> Result<(Bytes, Prepared)> {
        let mut turn = self.turn().await;
        let statement = turn.prepare(sql, transaction).await;
        let statement = turn.finish(statement).await?;
        if turn.state.statements.len() >= MAX_STATEMENTS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a session can have at most {MAX_STATEMENTS} prepared statements");
        }
        let (handle, prepared) = (new_handle(), statement.prepared.clone());
        turn.state.statements.insert(handle.clone(), statement);
        Ok((handle, prepared))
    }

    pub async fn bind(&self, handle: &Bytes, parameters: Option<Parameters>) -> Result<()> {
        self.state.lock().await.statement(handle)?.parameters = parameters;
        Ok(())
    }

    pub async fn close_statement(&self, handle: &Bytes) {
        self.state.lock().await.statements.remove(handle);
    }

    pub async fn begin(&self) -> Result<Bytes> {
        let mut turn = self.turn().await;
        let begun = turn.run_text("begin").await;
        turn.finish(begun).await?;
        Ok(turn.state.transaction.get_or_insert_with(new_handle).clone())
    }

    pub async fn end(&self, transaction: Bytes, commit: bool) -> Result<()> {
        let sql = if commit { "commit" } else { "rollback" };
        let mut turn = self.turn().await;
        let ended = turn.run(Source::Text { sql: sql.to_owned(), transaction: Some(transaction.clone()) }).await;
        let committed = turn.finish(ended).await.map(|done| done.command == "COMMIT");
        if turn.state.transaction.take_if(|open| *open == transaction).is_some() {
            for sql in std::mem::take(&mut turn.state.options).into_values().filter(|_| !matches!(committed, Ok(true)))
            {
                self.session.run(&sql, Vec::new()).await?;
            }
        }
        if !committed? && commit {
            bail!(IN_FAILED_SQL_TRANSACTION, "the transaction was rolled back, as one of its statements failed");
        }
        Ok(())
    }

    async fn turn(&self) -> Turn<'_> {
        Turn { session: &self.session, state: self.state.lock().await, finished: false }
    }
}

impl State {
    fn statement(&mut self, handle: &Bytes) -> Result<&mut PreparedStatement> {
        let unknown = || err!(INVALID_SQL_STATEMENT_NAME, "the prepared statement does not exist");
        self.statements.get_mut(handle).ok_or_else(unknown)
    }

    fn check_transaction(&self, named: Option<Bytes>) -> Result<()> {
        match named.filter(|named| !named.is_empty()) {
            Some(named) if self.transaction.as_ref() != Some(&named) => {
                bail!(NO_ACTIVE_SQL_TRANSACTION, "the transaction does not exist or has ended")
            }
            _ => Ok(()),
        }
    }
}

impl Turn<'_> {
    async fn run(&mut self, source: Source) -> Result<Done> {
        match source {
            Source::Text { sql, transaction } => {
                self.state.check_transaction(transaction)?;
                self.run_text(&sql).await
            }
            Source::Prepared(handle) => self.run_prepared(&handle).await,
        }
    }

    async fn run_text(&mut self, sql: &str) -> Result<Done> {
        let mut done = Done::default();
        for statement in self.session.parse(sql).await? {
            done = done.then(self.session, &statement, Vec::new()).await?;
        }
        Ok(done)
    }

    /// Runs the statement once for each row of its parameters.
    async fn run_prepared(&mut self, handle: &Bytes) -> Result<Done> {
        let PreparedStatement { parsed, prepared, parameters } = self.state.statement(handle)?;
        let (given, needed) = (parameters.as_ref().map_or(0, Parameters::width), prepared.parameters.len());
        if given != needed {
            bail!(PROTOCOL_VIOLATION, "{given} parameters were bound, but the statement requires {needed}");
        }
        let Some(parameters) = parameters.take() else {
            return Done::default().then(self.session, &prepared.statement, Vec::new()).await;
        };
        // With the client's own types, so that no value is rounded to fit a type that was only inferred.
        let typed = self.session.prepare(parsed.clone(), parameters.declared_types()).await?;
        if let Some(columns) = typed.columns.filter(|_| parameters.row_count() != 1) {
            let batches = gather(self.session, &typed.statement, &parameters).await?;
            return Ok(Done { rows: Some((columns, stream::iter(batches).map(Ok).boxed())), ..Done::default() });
        }
        let mut done = Done { written: Some(0), ..Done::default() };
        for row in parameters.rows() {
            done = done.then(self.session, &typed.statement, row).await?;
        }
        Ok(done)
    }

    async fn prepare(&mut self, sql: &str, transaction: Option<Bytes>) -> Result<PreparedStatement> {
        self.state.check_transaction(transaction)?;
        let Ok([parsed]) = <[Statement; 1]>::try_from(self.session.parse(sql).await?) else {
            bail!(SYNTAX_ERROR, "a prepared statement must be exactly one statement");
        };
        let prepared = self.session.prepare(parsed.clone(), Vec::new()).await?;
        Ok(PreparedStatement { parsed, prepared, parameters: None })
    }

    /// Ends the implicit transaction, which commits only if `outcome` is a success.
    async fn finish<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            self.session.fail();
        }
        let ready = self.session.sync().await;
        self.finished = true;
        outcome.and_then(|value| ready.error.map_or(Ok(value), Err))
    }
}

/// A call that the client gives up between two statements must not leave the first to be committed by the next call.
impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.session.fail();
        }
    }
}

impl Done {
    async fn then(self, session: &Session, statement: &Statement, parameters: Vec<Parameter>) -> Result<Self> {
        let written = self.discard_rows().await?;
        Ok(match session.execute(statement, parameters, false).await?.response {
            Response::Rows(rows) => Self { rows: Some((rows.columns().clone(), rows.boxed())), written, command: "" },
            Response::Command(tag) => {
                let written = tag.rows.map(|rows| rows + written.unwrap_or(0)).or(written);
                Self { rows: None, written, command: tag.command }
            }
            Response::Deallocate(_) => return Err(Error::not_supported("DEALLOCATE over Flight SQL")),
        })
    }

    /// Reads them to the end, as an error among them counts. Gives the number of rows written.
    async fn discard_rows(self) -> Result<Option<u64>> {
        if let Some((_, mut rows)) = self.rows {
            while rows.try_next().await?.is_some() {}
        }
        Ok(self.written)
    }
}

/// The rows of a query for each row of parameters, in order.
async fn gather(session: &Session, query: &Statement, parameters: &Parameters) -> Result<Vec<RecordBatch>> {
    let (mut batches, mut bytes) = (Vec::new(), 0);
    for row in parameters.rows() {
        let Some((_, mut rows)) = Done::default().then(session, query, row).await?.rows else { continue };
        while let Some(batch) = rows.try_next().await? {
            bytes += batch.get_array_memory_size();
            if bytes > MAX_GATHERED_BYTES {
                let limit = MAX_GATHERED_BYTES >> 20;
                bail!(PROGRAM_LIMIT_EXCEEDED, "a query with several rows of parameters can return at most {limit} MiB");
            }
            batches.push(batch);
        }
    }
    Ok(batches)
}
