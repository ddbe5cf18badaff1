//! What rests on what. As in PostgreSQL, it is a view's rule that depends on what the view reads.

use std::sync::Arc;

use slipher_catalog::RelationUse;
use slipher_types::SqlType::Integer;

use super::{LETTER, OID};
use crate::State;
use crate::definition::{Definition, always, column, zero};
use crate::model::built_in::{PG_CLASS, PG_CONSTRAINT, PG_NAMESPACE, PG_PROC, PG_REWRITE};
use crate::model::{COMPANION, Entry, Key, Kind};
use crate::views::{NAME, int, text};

const NORMAL: &str = "n";
const AUTOMATIC: &str = "a";
const INTERNAL: &str = "i";

/// A catalog, and an OID in it.
type Address = (u32, u32);

pub(super) struct Dependency {
    from: Address,
    on: Address,
    column: u32,
    kind: &'static str,
}

pub(super) static DEPENDENCIES: Definition<Dependency> = Definition {
    name: "pg_depend",
    doc: "What views read, what keys are on and refer to, and the schema of each relation.",
    rows: dependencies,
    columns: &[
        column("classid", OID, "The catalog of the object that depends.", |row| int(row.from.0)),
        column("objid", OID, "Its OID. For a view, that of its rule.", |row| int(row.from.1)),
        zero("objsubid", Integer),
        column("refclassid", OID, "The catalog of the object that it depends on.", |row| int(row.on.0)),
        column("refobjid", OID, "Its OID.", |row| int(row.on.1)),
        column("refobjsubid", Integer, "A column's position, or 0.", |row| int(row.column)),
        column("deptype", LETTER, "`n` if only CASCADE drops the first with the second, or else `a` or `i`.", |row| {
            text(row.kind)
        }),
    ],
};

pub(super) static RULES: Definition<Arc<Entry>> = Definition {
    name: "pg_rewrite",
    doc: "A rule for each view.",
    rows: |state| state.viewer().relations().into_iter().filter(|entry| has_rule(entry)).collect(),
    columns: &[
        column("oid", OID, "The rule's OID.", |view| int(view.oid + COMPANION)),
        column("rulename", NAME, "`_RETURN`.", |_| text("_RETURN")),
        column("ev_class", OID, "The view.", |view| int(view.oid)),
        column("ev_type", LETTER, "`1`, for SELECT.", |_| text("1")),
        column("ev_enabled", LETTER, "`O`, for enabled.", |_| text("O")),
        always("is_instead"),
    ],
};

fn has_rule(entry: &Entry) -> bool {
    entry.is_view() && entry.kind != Kind::SystemView
}

fn dependencies(state: &State) -> Vec<Dependency> {
    let mut rows = Vec::new();
    for entry in state.viewer().relations().iter().filter(|entry| entry.kind != Kind::SystemView) {
        let on = (PG_NAMESPACE, entry.schema.id.0);
        rows.push(Dependency { from: (PG_CLASS, entry.oid), on, column: 0, kind: NORMAL });
        if has_rule(entry) {
            of_view(entry, &mut rows);
        }
        entry.keys().iter().for_each(|key| of_key(key, &mut rows));
    }
    rows
}

fn of_view(view: &Entry, rows: &mut Vec<Dependency>) {
    let mut add =
        |on, column, kind| rows.push(Dependency { from: (PG_REWRITE, view.oid + COMPANION), on, column, kind });
    add((PG_CLASS, view.oid), 0, INTERNAL);
    let Some(query) = view.relation.query() else { return };
    for RelationUse { id, read, .. } in &query.relations {
        let columns = (1..).zip(view.viewer.catalog.relation(*id).into_iter().flat_map(|it| it.columns()));
        let mut numbers: Vec<u32> = columns.filter(|(_, column)| read.contains(&column.id)).map(|(at, _)| at).collect();
        numbers.extend(numbers.is_empty().then_some(0));
        numbers.into_iter().for_each(|number| add((PG_CLASS, id.0), number, NORMAL));
    }
    query.functions.iter().for_each(|used| add((PG_PROC, used.id.0), 0, NORMAL));
}

fn of_key(key: &Key, rows: &mut Vec<Dependency>) {
    let own = (PG_CONSTRAINT, key.oid());
    let mut add = |from, on, column, kind| rows.push(Dependency { from, on, column, kind });
    key.columns().for_each(|(number, _)| add(own, (PG_CLASS, key.table.oid), number, AUTOMATIC));
    let index = key.index_oid().map(|oid| (PG_CLASS, oid));
    match key.target() {
        Some(target) => {
            target.columns().for_each(|(number, _)| add(own, (PG_CLASS, target.table.id().0), number, NORMAL));
            index.into_iter().for_each(|index| add(own, index, 0, NORMAL));
        }
        None => index.into_iter().for_each(|index| add(index, own, 0, INTERNAL)),
    }
}
