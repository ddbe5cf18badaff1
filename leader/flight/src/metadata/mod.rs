//! The commands that ask about the server and its catalog.
//!
//! A command that names no catalog means the session's database. Drivers look a table up by its name alone, and would
//! otherwise find one of the same name in another database.

mod keys;
mod server;

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use arrow_flight::sql::metadata::{GetDbSchemasBuilder, GetTablesBuilder};
use arrow_flight::sql::{Command, CommandGetTables};
use slipher_error::{Error, Result};
use slipher_metadata::{self as metadata, Column, Filter, Name};
use slipher_session::Session;

use crate::results::arrow_type;

const NO_FILTER: Option<String> = None;

/// The whole answer, if it is such a command.
pub async fn answer(session: &Session, command: &Command) -> Result<Option<RecordBatch>> {
    let built = match command.clone() {
        Command::CommandGetSqlInfo(query) => query.into_builder(&server::sql_info()?).build(),
        Command::CommandGetXdbcTypeInfo(query) => query.into_builder(&server::type_info()?).build(),
        Command::CommandGetTableTypes(query) => {
            let mut builder = query.into_builder();
            metadata::TABLE_KINDS.into_iter().for_each(|kind| builder.append(kind));
            builder.build()
        }
        Command::CommandGetCatalogs(query) => {
            let mut builder = query.into_builder();
            metadata::databases(session).await?.into_iter().for_each(|name| builder.append(name));
            builder.build()
        }
        Command::CommandGetDbSchemas(query) => {
            let mut builder = GetDbSchemasBuilder::new(NO_FILTER, NO_FILTER);
            let filter = patterns(&query.catalog, &query.db_schema_filter_pattern, &None);
            metadata::schemas(session, &filter).await?.into_iter().for_each(|it| builder.append(it.database, it.name));
            builder.build()
        }
        Command::CommandGetTables(query) => tables(session, &query).await?.build(),
        other => return keys::answer(session, &other).await,
    };
    built.map(Some).map_err(Error::internal)
}

fn patterns<'a>(catalog: &'a Option<String>, schema: &'a Option<String>, table: &'a Option<String>) -> Filter<'a> {
    let database = Name::exactly(catalog.as_deref()).or(Name::Current);
    Filter { database, schema: Name::like(schema.as_deref()), table: Name::like(table.as_deref()) }
}

async fn tables(session: &Session, query: &CommandGetTables) -> Result<GetTablesBuilder> {
    let filter = patterns(&query.catalog, &query.db_schema_filter_pattern, &query.table_name_filter_pattern);
    let columns = if query.include_schema { metadata::columns(session, &filter).await? } else { Vec::new() };
    let of_each_table = columns.chunk_by(|a, b| (&a.schema, &a.table) == (&b.schema, &b.table));
    let by_table: HashMap<_, _> = of_each_table.map(|own| ((&own[0].schema, &own[0].table), own)).collect();

    let mut builder = GetTablesBuilder::new(NO_FILTER, NO_FILTER, NO_FILTER, &query.table_types, query.include_schema);
    for table in metadata::tables(session, &filter).await? {
        let own = by_table.get(&(&table.schema, &table.name)).copied().unwrap_or_default();
        let schema = Schema::new(own.iter().map(|column| field(&table.database, column)).collect::<Vec<_>>());
        builder.append(&table.database, &table.schema, &table.name, &table.kind, &schema).map_err(Error::internal)?;
    }
    Ok(builder)
}

fn field(database: &str, column: &Column) -> Field {
    let facts = [
        ("CATALOG_NAME", Some(database.to_owned())),
        ("DB_SCHEMA_NAME", Some(column.schema.clone())),
        ("TABLE_NAME", Some(column.table.clone())),
        ("TYPE_NAME", Some(metadata::type_name(column.ty).to_owned())),
        ("PRECISION", Some(metadata::precision(column.ty).to_string())),
        ("SCALE", Some(metadata::scale(column.ty).to_string())),
        ("REMARKS", column.comment.clone()),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some((format!("ARROW:FLIGHT:SQL:{name}"), value?)));
    Field::new(&column.name, arrow_type(column.ty), column.nullable).with_metadata(facts.collect())
}
