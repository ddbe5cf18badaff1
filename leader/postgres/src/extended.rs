//! The extended query protocol: prepared statements and portals. The empty name is the unnamed one of each.

use std::collections::HashMap;
use std::sync::Arc;

use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{BindComplete, CloseComplete, ParseComplete};
use pgwire::messages::response::EmptyQueryResponse;
use slipher_error::{Error, Result, SqlState, bail, err};
use slipher_session::{Parameter, Prepared, ResultColumn, Statement, Tag};
use slipher_types::SqlType;

use crate::connection::{Connection, Cursor};
use crate::values::{Formats, oid, parameter};
use crate::wire::{Bind, Target};

const MAX_STATEMENTS: usize = 10_000;
const MAX_PORTALS: usize = 1000;

pub struct PreparedStatement {
    /// The statement as parsed and as prepared, or `None` if it is empty.
    query: Option<(Statement, Prepared)>,
    /// Each parameter's type, as the client declared it or else as it was inferred.
    oids: Vec<u32>,
}

pub struct Portal {
    columns: Option<Arc<[ResultColumn]>>,
    formats: Formats,
    state: PortalState,
}

enum PortalState {
    Empty,
    Bound(Statement, Vec<Parameter>),
    Reading(Box<Cursor>),
    Done,
}

impl Connection {
    pub async fn parse(&mut self, name: String, sql: &str, declared: Vec<u32>) -> Result<()> {
        let duplicate = SqlState::DUPLICATE_PREPARED_STATEMENT;
        make_room(&mut self.statements, &name, "prepared statement", duplicate, MAX_STATEMENTS)?;
        let types: Vec<_> = declared.iter().map(|&oid| oid::declared_type(oid)).collect::<Result<_>>()?;
        let mut statements = self.session.parse(sql).await?;
        if statements.len() > 1 {
            bail!(SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement");
        }
        let statement = match statements.pop() {
            None => PreparedStatement { query: None, oids: declared },
            Some(parsed) => {
                let mut prepared = self.session.prepare(parsed.clone(), types.clone()).await?;
                if parsed.download_format()?.is_some() {
                    // Its rows come as CopyData.
                    prepared.columns = None;
                }
                let oid = |(at, &ty)| if let Some(Some(_)) = types.get(at) { declared[at] } else { oid::of(ty) };
                let oids = prepared.parameters.iter().enumerate().map(oid).collect();
                PreparedStatement { query: Some((parsed, prepared)), oids }
            }
        };
        self.statements.insert(name, Arc::new(statement));
        self.wire.output.send(ParseComplete::new());
        Ok(())
    }

    pub async fn bind(&mut self, bind: Bind) -> Result<()> {
        make_room(&mut self.portals, &bind.portal, "portal", SqlState::DUPLICATE_CURSOR, MAX_PORTALS)?;
        let statement = self.statement(&bind.statement)?;
        let (given, needed) = (bind.parameters.len(), statement.oids.len());
        if given != needed {
            bail!(PROTOCOL_VIOLATION, "bind message supplies {given} parameters, but the statement requires {needed}");
        }
        bind.parameter_formats.check_count(given, "parameters")?;
        let (columns, state) = match &statement.query {
            None => (None, PortalState::Empty),
            Some((parsed, prepared)) => {
                let (parameters, types) = decode_parameters(&bind, &statement.oids, &prepared.parameters)?;
                let prepared = self.specialise(parsed, prepared, types).await?;
                (prepared.columns, PortalState::Bound(prepared.statement, parameters))
            }
        };
        if let Some(columns) = &columns {
            bind.result_formats.check_count(columns.len(), "columns")?;
        }
        self.portals.insert(bind.portal, Portal { columns, formats: bind.result_formats, state });
        self.wire.output.send(BindComplete::new());
        Ok(())
    }

    /// Prepares the statement anew if its values have other types than it has, so that none of them is rounded.
    async fn specialise(&mut self, parsed: &Statement, general: &Prepared, types: Vec<SqlType>) -> Result<Prepared> {
        if types == general.parameters {
            return Ok(general.clone());
        }
        let special = self.session.prepare(parsed.clone(), types.into_iter().map(Some).collect()).await?;
        let oids = |prepared: &Prepared| -> Vec<_> {
            prepared.columns.iter().flat_map(|columns| columns.iter()).map(|column| oid::of(column.ty)).collect()
        };
        if oids(&special) != oids(general) {
            bail!(FEATURE_NOT_SUPPORTED, "cached plan must not change result type");
        }
        Ok(special)
    }

    pub fn describe(&mut self, target: &Target) -> Result<()> {
        match target {
            Target::Statement(name) => {
                let statement = self.statement(name)?;
                let columns = statement.query.as_ref().and_then(|(_, prepared)| prepared.columns.as_deref());
                self.wire.output.send(ParameterDescription::new(statement.oids.clone()));
                self.wire.output.describe_rows(columns, &Formats::default());
            }
            // PostgreSQL's cursors are portals, and psycopg describes them so.
            Target::Portal(name)
                if !self.portals.contains_key(name)
                    && let Some(columns) = self.session.cursor_columns(name) =>
            {
                self.wire.output.describe_rows(Some(&columns), &Formats::default());
            }
            Target::Portal(name) => {
                let portal = self.portals.get(name).ok_or_else(|| no_portal(name))?;
                self.wire.output.describe_rows(portal.columns.as_deref(), &portal.formats);
            }
        }
        Ok(())
    }

    pub async fn execute_portal(&mut self, name: String, max_rows: u64) -> Result<()> {
        let mut portal = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        portal.state = match portal.state {
            PortalState::Bound(statement, parameters) => {
                let last = self.wire.next_type() == Some(b'S');
                let rows = self.execute(&statement, parameters, last).await?;
                rows.map_or(PortalState::Done, |rows| PortalState::Reading(Box::new(Cursor::new(rows))))
            }
            PortalState::Done => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" has already run"),
            state => state,
        };
        match &mut portal.state {
            PortalState::Empty => self.wire.output.send(EmptyQueryResponse::new()),
            PortalState::Reading(cursor) => self.send_rows(cursor, &portal.formats, max_rows).await?,
            PortalState::Bound(..) | PortalState::Done => {}
        }
        self.portals.insert(name, portal);
        Ok(())
    }

    /// Closing what does not exist is no error.
    pub fn close(&mut self, target: &Target) {
        match target {
            Target::Statement(name) => drop(self.statements.remove(name)),
            Target::Portal(name) => drop(self.portals.remove(name)),
        }
        self.wire.output.send(CloseComplete::new());
    }

    /// Drops the named statement, or with `None` all named ones.
    pub fn deallocate(&mut self, name: Option<String>) -> Result<Tag> {
        let Some(name) = name else {
            self.statements.retain(|name, _| name.is_empty());
            return Ok(Tag { command: "DEALLOCATE ALL", rows: None });
        };
        self.statements.remove(&name).ok_or_else(|| no_statement(&name))?;
        Ok(Tag { command: "DEALLOCATE", rows: None })
    }

    fn statement(&self, name: &str) -> Result<Arc<PreparedStatement>> {
        self.statements.get(name).cloned().ok_or_else(|| no_statement(name))
    }
}

fn decode_parameters(bind: &Bind, oids: &[u32], types: &[SqlType]) -> Result<(Vec<Parameter>, Vec<SqlType>)> {
    let decode = |at: usize| {
        parameter::decode(bind.parameters[at].as_deref(), bind.parameter_formats.get(at), oids[at], types[at])
            .map_err(|error| error.context(format_args!("parameter ${}", at + 1)))
    };
    (0..oids.len()).map(decode).collect()
}

/// Checks that `name` can be added to `open`. The unnamed one is replaced.
fn make_room<T>(
    open: &mut HashMap<String, T>,
    name: &str,
    what: &str,
    duplicate: SqlState,
    limit: usize,
) -> Result<()> {
    if name.is_empty() {
        open.remove(name);
    } else if open.contains_key(name) {
        return Err(Error::new(duplicate, format!("{what} \"{name}\" already exists")));
    } else if open.len() >= limit {
        bail!(PROGRAM_LIMIT_EXCEEDED, "a connection can have at most {limit} {what}s");
    }
    Ok(())
}

fn no_statement(name: &str) -> Error {
    err!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist")
}

fn no_portal(name: &str) -> Error {
    err!(INVALID_CURSOR_NAME, "portal \"{name}\" does not exist")
}
