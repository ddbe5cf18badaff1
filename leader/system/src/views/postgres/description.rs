use slipher_catalog::{Column, ObjectId, Part};
use slipher_types::SqlType::{self, Integer};

use crate::State;
use crate::definition::{Definition, column};
use crate::views::{int, text};

/// PostgreSQL's OIDs of `pg_class`, `pg_database` and `pg_namespace`.
const RELATIONS: u32 = 1259;
const DATABASES: u32 = 1262;
const SCHEMAS: u32 = 2615;

pub(super) struct Description {
    object: u32,
    class: u32,
    column: u32,
    text: String,
}

pub(super) static VIEW: Definition<Description> = Definition {
    name: "pg_description",
    doc: "The comments on the current database, and on its schemas, tables, views and columns.",
    rows: descriptions,
    columns: &[
        column("objoid", Integer, "The object's id.", |row| int(row.object)),
        column("classoid", Integer, "1259 for a table or a view, 1262 for a database and 2615 for a schema.", |row| {
            int(row.class)
        }),
        column("objsubid", Integer, "A column's position, or 0.", |row| int(row.column)),
        column("description", SqlType::VARCHAR_MAX, "The comment.", |row| text(&row.text)),
    ],
};

fn descriptions(state: &State) -> Vec<Description> {
    let mut rows = Vec::new();
    let mut add = |object: u32, class: u32, columns: &[Column]| {
        rows.extend(state.catalog.comments(ObjectId(object)).filter_map(|(part, text)| {
            let column = match part {
                Part::Whole => 0,
                Part::Column(id) => columns.iter().position(|column| column.id == *id)? as u32 + 1,
                Part::Constraint(_) => return None,
            };
            Some(Description { object, class, column, text: text.to_owned() })
        }));
    };
    add(state.database.0, DATABASES, &[]);
    for schema in state.schemas() {
        add(schema.id.0, SCHEMAS, &[]);
        state.catalog.relations(schema.id).for_each(|relation| add(relation.id().0, RELATIONS, relation.columns()));
    }
    rows
}
