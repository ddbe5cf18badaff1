//! The system views.
//!
//! Each is a [`Definition`](definition::Definition) in `views/`: documented columns, and a pure function from a
//! [`State`] to rows. `docs/system-views.md` is generated from them.

mod definition;
pub mod manual;
mod views;

use std::cell::Cell;
use std::sync::Arc;

use slipher_binder::{SystemView, SystemViews};
use slipher_catalog::{Catalog, DatabaseId, Schema, UserId};
use slipher_cluster::NodeStatus;
use slipher_consensus::LockEntry;
use slipher_error::Result;
use slipher_history::QueryRecord;

const SCHEMA: &str = "pg_catalog";

/// State that has to be fetched, which is done only for a statement that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Nodes,
    History,
    /// The log of this name.
    Events(&'static str),
    Locks,
    Committed,
}

#[derive(Default)]
pub struct Fetched {
    pub nodes: Option<Vec<NodeStatus>>,
    pub history: Option<Vec<Arc<QueryRecord>>>,
    pub events: std::collections::HashMap<&'static str, Vec<slipher_history::Entry>>,
    pub locks: Option<Vec<LockEntry>>,
    /// The latest catalog with the transaction's own changes, for the `pg_` views, which are read committed.
    pub committed: Option<Catalog>,
}

/// What the views show to one statement.
///
/// Binding cannot wait, so a view whose source is not in `fetched` reads as empty and is noted as [`missing`]. The
/// caller then fetches it and binds again.
///
/// [`missing`]: Self::missing
pub struct State<'a> {
    catalog: &'a Catalog,
    user: UserId,
    database: DatabaseId,
    session: i32,
    search_path: &'a [String],
    fetched: &'a Fetched,
    missing: Cell<Option<Source>>,
}

impl<'a> State<'a> {
    pub fn new(catalog: &'a Catalog, user: UserId, database: DatabaseId, fetched: &'a Fetched) -> Self {
        Self { catalog, user, database, session: 0, search_path: &[], fetched, missing: Cell::new(None) }
    }

    pub fn in_session(self, session: i32, search_path: &'a [String]) -> Self {
        Self { session, search_path, ..self }
    }

    pub fn missing(&self) -> Option<Source> {
        self.missing.get()
    }

    /// Those of the current database, without other sessions' temporary ones.
    fn schemas(&self) -> impl Iterator<Item = &'a Arc<Schema>> {
        self.catalog.schemas(self.database).filter(|schema| schema.is_visible_to(self.session))
    }

    fn rows_of(&self, view: &dyn definition::View) -> SystemView {
        if !view.name().starts_with("pg_") {
            return view.read(self);
        }
        let lacking = Cell::new(self.fetched.committed.is_none().then_some(Source::Committed));
        let state =
            Self { catalog: self.fetched.committed.as_ref().unwrap_or(self.catalog), missing: lacking, ..*self };
        let rows = view.read(&state);
        self.missing.set(state.missing().or(self.missing()));
        rows
    }

    fn is_superuser(&self) -> bool {
        self.catalog.user(self.user).is_some_and(|user| user.superuser)
    }

    fn nodes(&self) -> &'a [NodeStatus] {
        self.or_missing(&self.fetched.nodes, Source::Nodes)
    }

    fn history(&self) -> &'a [Arc<QueryRecord>] {
        self.or_missing(&self.fetched.history, Source::History)
    }

    /// Oldest first.
    pub fn events<E: slipher_history::Event>(&self) -> Vec<E> {
        let Some(entries) = self.fetched.events.get(E::LOG) else {
            self.missing.set(Some(Source::Events(E::LOG)));
            return Vec::new();
        };
        entries.iter().filter_map(slipher_history::Entry::event).collect()
    }

    fn or_missing<T>(&self, rows: &'a Option<Vec<T>>, source: Source) -> &'a [T] {
        if rows.is_none() {
            self.missing.set(Some(source));
        }
        rows.as_deref().unwrap_or_default()
    }
}

impl SystemViews for State<'_> {
    fn read(&self, schema: &str, name: &str) -> Result<Option<SystemView>> {
        Ok(views::FAMILIES
            .iter()
            .flat_map(|family| family.views)
            .find(|view| schema == SCHEMA && view.name() == name)
            .map(|view| self.rows_of(*view)))
    }
}
