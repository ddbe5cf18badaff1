//! The conversation with a client that has logged in, and the simple query protocol.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::EmptyQueryResponse;
use slipher_error::{Result, bail, err};
use slipher_listener::Permit;
use slipher_session::{Outcome, Parameter, Response, RowStream, Session, Statement, Tag, TransactionStatus};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::extended::{Portal, PreparedStatement};
use crate::values::{Formats, RowEncoder};
use crate::wire::{MAX_MESSAGE_BYTES, Request, Wire};

/// How far a procedure's messages may run ahead of its client.
const WAITING_NOTICES: usize = 64;

pub struct Connection {
    pub wire: Wire,
    pub statements: HashMap<String, Arc<PreparedStatement>>,
    pub portals: HashMap<String, Portal>,
    pub session: Session,
    _permit: Permit,
}

/// A result on its way to the client.
pub struct Cursor {
    /// `None` once it has ended.
    rows: Option<RowStream>,
    batch: RowEncoder,
    tag_without_rows: Tag,
}

impl Connection {
    pub fn new(wire: Wire, session: Session, permit: Permit) -> Self {
        Self { wire, session, statements: HashMap::new(), portals: HashMap::new(), _permit: permit }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let terminated = self.session.ended();
        let ended = tokio::select! {
            biased;
            () = stop.cancelled() => Err(err!(ADMIN_SHUTDOWN, "the server is shutting down")),
            () = terminated => Err(err!(ADMIN_SHUTDOWN, "terminating connection due to administrator command")),
            ended = self.converse() => ended,
        };
        let mut wire = self.end_session();
        if let (Err(error), false) = (ended, wire.is_lost()) {
            wire.close_with(&error).await;
        }
    }

    /// Cancels and rolls back at once, however long the client takes to hear of it.
    fn end_session(self) -> Wire {
        self.wire
    }

    /// Returns only the errors that end the connection.
    async fn converse(&mut self) -> Result<()> {
        self.ready().await?;
        let mut skipping_to_sync = false;
        loop {
            let (kind, body) = self.wire.read_message(MAX_MESSAGE_BYTES).await?;
            if skipping_to_sync && !matches!(kind, b'S' | b'X') || crate::copy::is_of_upload(kind) {
                continue;
            }
            let answered = match Request::decode(kind, body) {
                Ok(Some(Request::Terminate)) => return Ok(()),
                Ok(Some(request)) => self.answer(request).await,
                Ok(None) => bail!(PROTOCOL_VIOLATION, "invalid frontend message type {kind}"),
                Err(error) => Err(error),
            };
            if let Err(error) = &answered {
                if self.wire.is_lost() {
                    return answered;
                }
                self.session.fail();
                self.wire.output.error(error);
            }
            skipping_to_sync = false;
            if matches!(kind, b'Q' | b'S') {
                self.ready().await?;
            } else if answered.is_err() {
                // The client's Flush will be skipped, and it may be waiting for this.
                skipping_to_sync = true;
                self.wire.flush().await?;
            } else {
                self.wire.flush_if_full().await?;
            }
        }
    }

    async fn answer(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Query(sql) => self.simple_query(&sql).await,
            Request::Parse { name, sql, types } => self.parse(name, &sql, types).await,
            Request::Bind(bind) => self.bind(bind).await,
            Request::Describe(target) => self.describe(&target),
            Request::Execute { portal, max_rows } => self.execute_portal(portal, max_rows).await,
            Request::Close(target) => {
                self.close(&target);
                Ok(())
            }
            Request::Flush => self.wire.flush().await,
            Request::Sync | Request::Terminate => Ok(()),
            Request::Password(_) => bail!(PROTOCOL_VIOLATION, "no password was asked for"),
        }
    }

    /// Ends the implicit transaction, and with any transaction its portals.
    async fn ready(&mut self) -> Result<()> {
        let ready = self.session.sync().await;
        if ready.status != TransactionStatus::InTransaction {
            self.portals.clear();
        }
        self.wire.output.ready(ready);
        self.wire.flush().await
    }

    async fn simple_query(&mut self, sql: &str) -> Result<()> {
        self.statements.remove("");
        self.portals.remove("");
        let statements = self.session.parse(sql).await?;
        if statements.is_empty() {
            self.wire.output.send(EmptyQueryResponse::new());
        }
        let formats = Formats::default();
        for (at, statement) in statements.iter().enumerate() {
            if let Some(rows) = self.execute(statement, Vec::new(), at + 1 == statements.len()).await? {
                self.wire.output.describe_rows(Some(rows.columns()), &formats);
                self.send_rows(&mut Cursor::new(rows), &formats, u64::MAX).await?;
            }
            self.wire.flush_if_full().await?;
        }
        Ok(())
    }

    /// Runs a statement. Gives its rows, or else has sent its tag.
    pub async fn execute(
        &mut self,
        statement: &Statement,
        parameters: Vec<Parameter>,
        last: bool,
    ) -> Result<Option<RowStream>> {
        let outcome = match statement.wants_upload() {
            true => self.upload(statement, last).await?,
            false => self.run_relaying_notices(statement, parameters, last).await?,
        };
        outcome.notices.iter().for_each(|notice| self.wire.output.notice(notice));
        let tag = match outcome.response {
            Response::Rows(rows) if let Some(format) = statement.download_format()? => {
                self.download(rows, &format).await?
            }
            Response::Rows(rows) => return Ok(Some(rows)),
            Response::Command(tag) => tag,
            Response::Deallocate(name) => self.deallocate(name)?,
        };
        if matches!(tag.command, "COMMIT" | "ROLLBACK") {
            self.portals.clear();
        }
        self.wire.output.complete(tag);
        Ok(None)
    }

    /// The client hears a procedure's messages as they are raised, and so even if it goes on to fail.
    async fn run_relaying_notices(
        &mut self,
        statement: &Statement,
        parameters: Vec<Parameter>,
        last: bool,
    ) -> Result<Outcome> {
        let (listener, mut notices) = mpsc::channel(WAITING_NOTICES);
        let mut running = pin!(self.session.execute_heard(statement, parameters, last, Some(listener)));
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    outcome = &mut running => ControlFlow::Break(outcome),
                    Some(notice) = notices.recv() => ControlFlow::Continue(notice),
                }
            };
            let next = self.wire.unless_lost(next).await?;
            let waiting = std::iter::from_fn(|| notices.try_recv().ok()).take(WAITING_NOTICES);
            if let ControlFlow::Continue(notice) = &next {
                self.wire.output.notice(notice);
            }
            waiting.for_each(|notice| self.wire.output.notice(&notice));
            match next {
                ControlFlow::Break(outcome) => return outcome,
                ControlFlow::Continue(_) => self.wire.flush().await?,
            }
        }
    }

    /// Sends up to `max_rows` rows, and then the tag or that there may be more.
    pub async fn send_rows(&mut self, cursor: &mut Cursor, formats: &Formats, max_rows: u64) -> Result<()> {
        let Some(rows) = &mut cursor.rows else {
            self.wire.output.complete(cursor.tag_without_rows);
            return Ok(());
        };
        let mut sent = 0;
        while sent < max_rows {
            if cursor.batch.write_row(&mut self.wire.output.buffer) {
                sent += 1;
                if self.wire.output.is_full() {
                    self.wire.flush().await?;
                }
            } else if let Some(batch) = self.wire.unless_lost(rows.next()).await? {
                cursor.batch = RowEncoder::new(&batch?, rows.columns(), formats, rows.style())?;
            } else {
                self.wire.output.complete(rows.tag(sent));
                cursor.rows = None;
                return Ok(());
            }
        }
        self.wire.output.send(PortalSuspended::new());
        Ok(())
    }
}

impl Cursor {
    pub fn new(rows: RowStream) -> Self {
        Self { tag_without_rows: rows.tag(0), rows: Some(rows), batch: RowEncoder::default() }
    }
}
