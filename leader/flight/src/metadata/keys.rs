//! The commands that list keys. The library has no builders for their results.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray, UInt8Array};
use arrow_flight::sql::{Command, UpdateDeleteRules};
use slipher_error::Result;
use slipher_metadata::{Filter, ForeignKeyColumn, KeyColumn, Name, foreign_keys, primary_keys};
use slipher_session::Session;

/// A name, the values, and whether they may be NULL.
type Column = (String, ArrayRef, bool);

pub async fn answer(session: &Session, command: &Command) -> Result<Option<RecordBatch>> {
    let any = Filter::default();
    let columns = match command {
        Command::CommandGetPrimaryKeys(of) => {
            let keys = primary_keys(session, &table(&of.catalog, &of.db_schema, &of.table)).await?;
            let keys: Vec<_> = keys.iter().collect();
            [names("", &keys), vec![key_name("", &keys), position(&keys)]].concat()
        }
        Command::CommandGetExportedKeys(of) => {
            references(&foreign_keys(session, &any, &table(&of.catalog, &of.db_schema, &of.table)).await?)
        }
        Command::CommandGetImportedKeys(of) => {
            let mut keys = foreign_keys(session, &table(&of.catalog, &of.db_schema, &of.table), &any).await?;
            keys.sort_by_cached_key(|key| (key.referenced.schema.clone(), key.referenced.table.clone()));
            references(&keys)
        }
        Command::CommandGetCrossReference(of) => {
            let own = table(&of.fk_catalog, &of.fk_db_schema, &of.fk_table);
            references(&foreign_keys(session, &own, &table(&of.pk_catalog, &of.pk_db_schema, &of.pk_table)).await?)
        }
        _ => return Ok(None),
    };
    Ok(Some(RecordBatch::try_from_iter_with_nullable(columns)?))
}

fn table<'a>(catalog: &'a Option<String>, schema: &'a Option<String>, name: &'a str) -> Filter<'a> {
    Filter {
        database: Name::exactly(catalog.as_deref()),
        schema: Name::exactly(schema.as_deref()),
        table: Name::Exactly(name),
    }
}

fn references(keys: &[ForeignKeyColumn]) -> Vec<Column> {
    let (own, referenced): (Vec<_>, Vec<_>) = keys.iter().map(|key| (&key.own, &key.referenced)).unzip();
    let no_action = Arc::new(UInt8Array::from_value(UpdateDeleteRules::NoAction as u8, keys.len()));
    let rule = |name: &str| -> Column { (name.into(), no_action.clone(), false) };
    let rest =
        [position(&own), key_name("fk_", &own), key_name("pk_", &referenced), rule("update_rule"), rule("delete_rule")];
    [names("pk_", &referenced), names("fk_", &own), rest.into()].concat()
}

fn names(prefix: &str, keys: &[&KeyColumn]) -> Vec<Column> {
    let column = |name: &str, nullable, value: fn(&KeyColumn) -> &str| -> Column {
        (
            format!("{prefix}{name}"),
            Arc::new(StringArray::from_iter_values(keys.iter().map(|key| value(key)))),
            nullable,
        )
    };
    vec![
        column("catalog_name", true, |key| &key.database),
        column("db_schema_name", true, |key| &key.schema),
        column("table_name", false, |key| &key.table),
        column("column_name", false, |key| &key.column),
    ]
}

fn key_name(prefix: &str, keys: &[&KeyColumn]) -> Column {
    (format!("{prefix}key_name"), Arc::new(keys.iter().map(|key| key.key.as_deref()).collect::<StringArray>()), true)
}

fn position(keys: &[&KeyColumn]) -> Column {
    ("key_sequence".into(), Arc::new(Int32Array::from_iter_values(keys.iter().map(|key| key.position))), false)
}
