//! Schemas, tables, views and columns.

use std::sync::Arc;

use slipher_types::SqlType::{Integer, Varchar};
use slipher_types::postgres::{builtin_type, oid};

use crate::definition::{Column, Definition, column, null};
use crate::model::built_in::CATALOG_SCHEMA;
use crate::model::{Attribute, Entry, SchemaRow};
use crate::views::columns::{of_column, of_schema, of_table};
use crate::views::{NAME, TEXT, text};

const CATALOG: Column<Arc<Entry>> = of_table::DATABASE.named("table_catalog");
const SCHEMA: Column<Arc<Entry>> = of_table::SCHEMA.named("table_schema");
const NO: Column<Arc<Entry>> = column("is_updatable", Varchar(3), "NO.", |_| text("NO"));

pub(super) static SCHEMAS: Definition<SchemaRow> = Definition {
    name: "schemata",
    doc: "Schemas.",
    rows: |state| state.viewer().schema_rows(),
    columns: &[
        of_schema::DATABASE.named("catalog_name"),
        of_schema::OWN_NAME,
        column("schema_owner", NAME, "Its owner.", |row| row.viewer.user_name(row.schema.owner).into()),
        null("default_character_set_catalog", NAME),
        null("default_character_set_schema", NAME),
        null("default_character_set_name", NAME),
        null("sql_path", TEXT),
    ],
};

pub(super) static TABLES: Definition<Arc<Entry>> = Definition {
    name: "tables",
    doc: "Tables and views, without external tables. A materialized view is a view.",
    rows: |state| state.viewer().relations(),
    columns: &[
        CATALOG,
        SCHEMA,
        of_table::OWN_NAME,
        column("table_type", Varchar(32), "BASE TABLE, LOCAL TEMPORARY or VIEW.", |it| {
            text(of_table::kind(it, if it.schema.is_temporary() { "LOCAL TEMPORARY" } else { "BASE TABLE" }))
        }),
        null("self_referencing_column_name", NAME),
        null("reference_generation", NAME),
        null("user_defined_type_catalog", NAME),
        null("user_defined_type_schema", NAME),
        null("user_defined_name", NAME),
    ],
};

pub(super) static VIEWS: Definition<Arc<Entry>> = Definition {
    name: "views",
    doc: "Views of every kind.",
    rows: |state| state.viewer().relations().into_iter().filter(|entry| entry.is_view()).collect(),
    columns: &[
        CATALOG,
        SCHEMA,
        of_table::OWN_NAME,
        column("view_definition", TEXT, "As in `pg_views`.", |it| it.definition().as_deref().into()),
        column("check_option", Varchar(8), "NONE.", |_| text("NONE")),
        NO,
        NO.named("is_insertable_into"),
    ],
};

pub(super) static VIEW_USES: Definition<(Arc<Entry>, Arc<Entry>)> = Definition {
    name: "view_table_usage",
    doc: "What each view reads, unless it is late-binding.",
    rows: |state| {
        let viewer = state.viewer();
        let uses = |view: &Arc<Entry>| -> Vec<_> {
            let read = view.relation.query().into_iter().flat_map(|query| &query.relations);
            read.filter_map(|used| Some((view.clone(), viewer.relation(used.id.0)?))).collect()
        };
        viewer.relations().iter().flat_map(uses).collect()
    },
    columns: &[
        column("view_catalog", NAME, "The database.", |(view, _)| text(view.viewer.database_name())),
        column("view_schema", NAME, "The view's schema.", |(view, _)| text(&view.schema.name)),
        column("view_name", NAME, "Its name.", |(view, _)| text(&view.name)),
        column("table_catalog", NAME, "The database.", |(_, read)| text(read.viewer.database_name())),
        column("table_schema", NAME, "The schema of what it reads.", |(_, read)| text(&read.schema.name)),
        column("table_name", NAME, "Its name.", |(_, read)| text(&read.name)),
    ],
};

pub(super) static COLUMNS: Definition<Attribute> = Definition {
    name: "columns",
    doc: "The columns of `tables`. As on Redshift, a late-binding view has none here.",
    rows: |state| state.viewer().relations().into_iter().flat_map(Entry::attributes).collect(),
    columns: COLUMN_FACTS,
};

pub(crate) const COLUMN_FACTS: &[Column<Attribute>] = &[
    of_column::DATABASE.named("table_catalog"),
    of_column::SCHEMA.named("table_schema"),
    of_column::TABLE,
    of_column::OWN_NAME,
    of_column::POSITION,
    of_column::DEFAULT,
    of_column::NULLABLE,
    of_column::TYPE,
    of_column::LENGTH,
    of_column::LENGTH.named("character_octet_length"),
    of_column::PRECISION,
    of_column::RADIX,
    of_column::SCALE,
    of_column::FRACTION,
    null("interval_type", NAME),
    null("interval_precision", Integer),
    null("character_set_catalog", NAME),
    null("character_set_schema", NAME),
    null("character_set_name", NAME),
    null("collation_catalog", NAME),
    null("collation_schema", NAME),
    of_column::COLLATION,
    null("domain_catalog", NAME),
    null("domain_schema", NAME),
    null("domain_name", NAME),
    of_column::DATABASE.named("udt_catalog"),
    column("udt_schema", NAME, "`pg_catalog`.", |_| text(CATALOG_SCHEMA)),
    column("udt_name", NAME, "Its type's name in `pg_type`.", |it| {
        builtin_type(oid::of(it.column().ty)).map(|ty| ty.name.as_str()).into()
    }),
    of_column::REMARKS,
];
