//! Statements that are made of other statements: PREPARE and EXECUTE, cursors, and CALL.
//!
//! They run outside the actor, and send it their parts just as a front end would. So whatever holds for a statement,
//! such as its privileges, its locks and its place in the history, holds inside them too.

mod call;
mod cursor;
mod prepared;

use std::collections::HashMap;
use std::sync::Arc;

use actix::Addr;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use slipher_binder::{Action, Parameters};
use slipher_catalog::Change;
use slipher_error::Result;
use slipher_parser::{Kind, ProcedureStatement, SessionStatement};
use slipher_types::{SqlType, Value};
use slipher_vector::Vector;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::cursor::Cursor;
use self::prepared::PreparedSql;
use crate::actor::{Execute, Fail, Inspect, Prepare, SessionActor};
use crate::handle::stopped;
use crate::interrupt::Interrupt;
use crate::run::{Calculator, Overlay};
use crate::sessions::Shared;
use crate::statement::Description;
use crate::{Notice, Outcome, Parameter, Prepared, Response, Statement, Tag};

#[derive(Clone)]
pub(crate) struct Driver {
    shared: Arc<Shared>,
    pub actor: Addr<SessionActor>,
    kept: Arc<Mutex<Kept>>,
    overlay: Overlay,
    cancelled: CancellationToken,
    /// Where a procedure's messages go while it runs.
    listener: Option<mpsc::Sender<Notice>>,
}

/// What a session keeps between statements.
#[derive(Default)]
struct Kept {
    prepared: HashMap<String, Arc<PreparedSql>>,
    cursor: Option<Cursor>,
}

/// Fails the transaction when it is dropped, so that half a statement is never committed.
struct Unfinished(Option<Addr<SessionActor>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.iter().for_each(|actor| actor.do_send(Fail { transaction: None }));
    }
}

fn is_composite(kind: &Kind) -> bool {
    matches!(kind, Kind::Session(_) | Kind::Procedure(ProcedureStatement::Call { .. } | ProcedureStatement::Create(_)))
}

fn done(command: &'static str) -> Outcome {
    Outcome { notices: Vec::new(), response: Response::Command(Tag::of(command)) }
}

/// The rows of `batches`, one by one.
pub(crate) fn row_values(
    batches: impl Stream<Item = Result<arrow::array::RecordBatch>>,
) -> impl Stream<Item = Result<Vec<Value>>> {
    let rows = batches.map(|batch| -> Result<_> {
        let batch = batch?;
        let columns: Vec<_> = batch.columns().iter().map(|array| Vector::from_arrow(array)).collect::<Result<_>>()?;
        Ok(stream::iter(0..batch.num_rows())
            .map(move |row| Ok(columns.iter().map(|column| column.value(row)).collect())))
    });
    rows.try_flatten()
}

impl Driver {
    pub fn new(shared: Arc<Shared>, actor: Addr<SessionActor>) -> Self {
        let (kept, overlay, cancelled) = Default::default();
        Self { shared, actor, kept, overlay, cancelled, listener: None }
    }

    pub fn for_statement(&self, cancelled: CancellationToken, listener: Option<mpsc::Sender<Notice>>) -> Self {
        Self { cancelled, listener, ..self.clone() }
    }

    pub async fn prepare(&self, statement: Statement, types: Vec<Option<SqlType>>) -> Result<Prepared> {
        if !is_composite(statement.syntax().kind()) {
            return self.prepare_plain(statement, types).await;
        }
        let driver = self.clone();
        self.all_or_fail(async move { Ok(statement.clone().prepared(driver.describe(&statement, types).await?)) }).await
    }

    pub async fn execute(&self, statement: Statement, parameters: Vec<Parameter>, last: bool) -> Result<Outcome> {
        if is_composite(statement.syntax().kind()) {
            return self.all_or_fail(self.clone().execute_composite(statement, parameters, last)).await;
        }
        let mut outcome = self.forward(statement, parameters, last).await?;
        match &outcome.response {
            Response::Command(Tag { command: "COMMIT" | "ROLLBACK" | "TRUNCATE TABLE", .. }) => self.close_cursors(),
            Response::Deallocate(name) if self.deallocate(name.as_deref()) => outcome = done("DEALLOCATE"),
            _ => {}
        }
        Ok(outcome)
    }

    async fn all_or_fail<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let mut unfinished = Unfinished(Some(self.actor.clone()));
        let finished = self.shared.on_cpu(task).await?;
        unfinished.0 = None;
        Ok(finished)
    }

    async fn describe(&self, statement: &Statement, types: Vec<Option<SqlType>>) -> Result<Description> {
        let mut calculator = self.calculator().await?;
        calculator.admitted.clone()?;
        let (parameters, columns) = match statement.syntax().kind() {
            Kind::Session(SessionStatement::Execute { name, arguments }) => {
                return self.describe_execute(name, arguments.as_ref(), types).await;
            }
            Kind::Session(SessionStatement::Declare { query, .. }) => {
                (self.prepare_plain(self.part(query), types).await?.parameters, None)
            }
            Kind::Session(SessionStatement::Fetch { cursor, .. }) => (Vec::new(), Some(self.cursor_columns(cursor)?)),
            Kind::Session(SessionStatement::Prepare { .. } | SessionStatement::Close(_)) => (Vec::new(), None),
            _ => {
                let bound = calculator.bind(statement.syntax(), Parameters::Types(&types)).await?;
                let columns =
                    if let Action::Call { procedure, .. } = &bound.action { call::columns(procedure) } else { None };
                (bound.parameters, columns)
            }
        };
        Ok(Description { parameters, columns })
    }

    /// Boxed, because a procedure comes back here for its own statements.
    fn execute_composite(
        self,
        statement: Statement,
        parameters: Vec<Parameter>,
        last: bool,
    ) -> BoxFuture<'static, Result<Outcome>> {
        let task = async move {
            let mut calculator = self.calculator().await?;
            calculator.admitted.clone()?;
            let values = statement.typed(parameters, calculator.settings().style)?;
            let outcome = match statement.syntax().kind() {
                Kind::Session(SessionStatement::Prepare { name, types, statement }) => {
                    self.keep(name, types, statement).await?
                }
                Kind::Session(SessionStatement::Execute { name, arguments }) => {
                    self.execute_kept(name, arguments.as_ref(), values, calculator, last).await?
                }
                Kind::Session(SessionStatement::Declare { cursor, query }) => {
                    self.declare(cursor, query, values, &calculator).await?
                }
                Kind::Session(SessionStatement::Fetch { cursor, count }) => self.fetch(cursor, *count, &calculator)?,
                Kind::Session(SessionStatement::Close(cursor)) => self.close(cursor.as_deref())?,
                Kind::Procedure(ProcedureStatement::Call { .. }) => {
                    return self.call(&statement, values, calculator, last).await;
                }
                _ => {
                    check_definition(&mut calculator, &statement, &values).await?;
                    self.forward(statement.clone().with_values(values), Vec::new(), last).await?
                }
            };
            let columns = if let Response::Rows(rows) = &outcome.response { Some(&rows.columns()[..]) } else { None };
            statement.check_columns(columns)?;
            Ok(outcome)
        };
        task.boxed()
    }

    /// A statement within another.
    fn part(&self, syntax: &slipher_parser::Statement) -> Statement {
        Statement::new(syntax.clone(), self.shared.services.cpu.handle().clone())
    }

    async fn prepare_plain(&self, statement: Statement, parameter_types: Vec<Option<SqlType>>) -> Result<Prepared> {
        self.actor.send(Prepare { statement, parameter_types }).await.map_err(stopped)?
    }

    /// Has the actor run a statement. Dropping the future cancels it.
    async fn forward(&self, statement: Statement, parameters: Vec<Parameter>, last: bool) -> Result<Outcome> {
        let (cancelled, overlay) = (self.cancelled.child_token(), self.overlay.clone());
        let unless_awaited = cancelled.clone().drop_guard();
        let outcome = self.actor.send(Execute { statement, parameters, last, cancelled, overlay }).await;
        unless_awaited.disarm();
        outcome.map_err(stopped)?
    }

    async fn calculator(&self) -> Result<Calculator> {
        self.actor.send(Inspect(self.overlay.clone())).await.map_err(stopped)?
    }

    fn interrupt(&self, calculator: &Calculator) -> Interrupt {
        Interrupt::new(self.cancelled.clone(), calculator.settings().statement_timeout, calculator.target())
    }
}

/// Refuses a CREATE PROCEDURE whose body does not compile, or whose SET clause would fail.
async fn check_definition(
    calculator: &mut Calculator,
    create: &Statement,
    values: &[slipher_binder::Parameter],
) -> Result<()> {
    if let Action::Change { changes, .. } = calculator.bind(create.syntax(), Parameters::Values(values)).await?.action
        && let [Change::ChangeProcedure { to: Some(procedure), .. }] = &changes[..]
    {
        slipher_procedure::compile(procedure)?;
        let mut settings = calculator.settings().clone();
        procedure.settings.iter().try_for_each(|(name, value)| settings.set(name, value))?;
    }
    Ok(())
}
