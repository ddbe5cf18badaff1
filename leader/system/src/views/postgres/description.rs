//! Comments.

use std::sync::Arc;

use slipher_catalog::{DatabaseId, ObjectId, Part};
use slipher_types::SqlType::Integer;

use super::OID;
use crate::State;
use crate::definition::{Definition, column};
use crate::model::Viewer;
use crate::model::built_in::{PG_CLASS, PG_CONSTRAINT, PG_DATABASE, PG_NAMESPACE};
use crate::views::{TEXT, int, text};

pub(super) struct Description {
    object: u32,
    class: u32,
    column: u32,
    text: String,
}

pub(super) static VIEW: Definition<Description> = Definition {
    name: "pg_description",
    doc: "The comments on the current database, and on its schemas, tables, views, columns and keys.",
    rows: descriptions,
    columns: &[
        column("objoid", OID, "The object's id.", |row| int(row.object)),
        column("classoid", OID, "The OID of the catalog that lists it, such as `pg_class`.", |row| int(row.class)),
        column("objsubid", Integer, "A column's position, or 0.", |row| int(row.column)),
        column("description", TEXT, "The comment.", |row| text(&row.text)),
    ],
};

/// The catalog of the object with this OID, and its comment.
pub(crate) fn of(viewer: &Arc<Viewer>, oid: u32) -> Option<(u32, String)> {
    let Some(comment) = viewer.comment(oid, &Part::Whole) else {
        let key = viewer.key(oid)?;
        return Some((PG_CONSTRAINT, viewer.comment(key.table.oid, &Part::Constraint(key.name().into()))?.into()));
    };
    let class = viewer.relation(oid).map(|_| PG_CLASS);
    let class = class.or_else(|| viewer.catalog.database(DatabaseId(oid)).map(|_| PG_DATABASE));
    let class = class.or_else(|| viewer.schemas().iter().any(|schema| schema.id.0 == oid).then_some(PG_NAMESPACE))?;
    Some((class, comment.into()))
}

fn descriptions(state: &State) -> Vec<Description> {
    let (viewer, mut rows) = (state.viewer(), Vec::new());
    let mut add =
        |object, class, column, text: &str| rows.push(Description { object, class, column, text: text.into() });
    let schemas = viewer.schemas().into_iter().map(|schema| (schema.id.0, PG_NAMESPACE));
    for (oid, class) in [(viewer.database.0, PG_DATABASE)].into_iter().chain(schemas) {
        viewer.comment(oid, &Part::Whole).into_iter().for_each(|comment| add(oid, class, 0, comment));
    }
    for entry in viewer.relations() {
        for (part, comment) in viewer.catalog.comments(ObjectId(entry.oid)) {
            let address = match part {
                Part::Whole => Some((entry.oid, PG_CLASS, 0)),
                Part::Column(id) => (1..)
                    .zip(entry.columns())
                    .find(|(_, column)| column.id == *id)
                    .map(|(at, _)| (entry.oid, PG_CLASS, at)),
                Part::Constraint(name) => {
                    entry.table().and_then(|it| it.constraint(name)).map(|it| (it.id, PG_CONSTRAINT, 0))
                }
            };
            address.into_iter().for_each(|(oid, class, column)| add(oid, class, column, comment));
        }
    }
    rows
}
