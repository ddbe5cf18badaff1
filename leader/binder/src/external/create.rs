//! CREATE EXTERNAL TABLE, and INSERT into one.

use std::sync::Arc;

use itertools::Itertools;
use slipher_catalog::{Column, ExternalColumn, ExternalTable, ExternalType, Object, Privilege, Storage, StorageFormat};
use slipher_error::{Error, Result, bail};
use slipher_parser::ast::{self, Ident};
use slipher_parser::{CreateExternalTable, ExternalContent, ExternalFormat, Insert, StoredAs};
use slipher_plan::{Expr, Plan};
use slipher_types::Value;

use super::read::layout_columns;
use super::{ExternalStep, Place};
use crate::binder::Binder;
use crate::query::Output;
use crate::{Action, limits};

const TAG: &str = "CREATE EXTERNAL TABLE";

pub(super) fn named_format(name: &str) -> Result<StorageFormat> {
    StorageFormat::stored_as(name).ok_or_else(|| Error::not_supported(format_args!("the file format {name}")))
}

fn storage_format(written: &ExternalFormat) -> Result<StorageFormat> {
    let mut format = match &written.stored_as {
        StoredAs::Named(name) => named_format(name)?,
        StoredAs::Classes { input, output } => {
            let mut known = ["PARQUET", "ORC", "AVRO"].into_iter().filter_map(StorageFormat::stored_as);
            let serde = known.find(|format| format.input == *input).map(|format| format.serde);
            let serde = serde.unwrap_or_else(|| StorageFormat::DELIMITED_SERDE.into());
            StorageFormat { input: input.clone(), output: output.clone(), serde, ..StorageFormat::default() }
        }
    };
    format.serde = written.serde.clone().unwrap_or(format.serde);
    format.serde_properties = written.serde_properties.iter().cloned().collect();
    Ok(format)
}

pub(super) fn check_columns(table: &ExternalTable) -> Result<()> {
    if table.columns.is_empty() {
        bail!(INVALID_TABLE_DEFINITION, "an external table needs a column that is not a partition key");
    }
    if let Some(name) = layout_columns(table)?.iter().map(|column| &column.name).duplicates().next() {
        bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
    }
    for key in &table.partition_keys {
        if key.parsed_type()?.held_as().is_encoded() {
            bail!(INVALID_TABLE_DEFINITION, "partition key \"{}\" cannot be of type {}", key.name, key.ty);
        }
    }
    Ok(())
}

impl<'a> Binder<'a> {
    pub(super) fn create_external_table(&mut self, create: &'a CreateExternalTable) -> Result<Action> {
        let place = self.place(&create.name)?;
        self.require(Privilege::Create, Object::Schema(place.id));
        self.require_location(&place.schema, &create.location, Privilege::AssumeRole)?;
        let name = place.name.name.to_lowercase();
        match self.find_definition(&place)? {
            Some(_) if create.if_not_exists => return Ok(self.skip(TAG, "relation", &name)),
            Some(_) => bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists"),
            None => {}
        }
        let storage = Storage { location: create.location.clone(), format: storage_format(&create.format)? };
        let properties = create.properties.iter().cloned().collect();
        let mut table = ExternalTable { name, storage, properties, ..ExternalTable::default() };
        let step = match &create.content {
            ExternalContent::Columns { columns, partition_keys } => {
                let declared = |(name, ty): &(Ident, String)| self.external_column(name, ty);
                table.columns = columns.iter().map(declared).collect::<Result<_>>()?;
                table.partition_keys = partition_keys.iter().map(declared).collect::<Result<_>>()?;
                check_columns(&table)?;
                ExternalStep::CreateTable(Arc::new(table))
            }
            ExternalContent::Query { query, partition_keys } => {
                self.require_location(&place.schema, &create.location, Privilege::AssumeRoleToUnload)?;
                let rows = self.define_by_query(&mut table, query, partition_keys)?;
                ExternalStep::Write { table: Arc::new(table), rows, creates: true }
            }
        };
        Ok(place.action(TAG, step))
    }

    pub(super) fn external_column(&self, name: &Ident, ty: &str) -> Result<ExternalColumn> {
        let name = self.fold(name).to_lowercase();
        let ty = ExternalType::from_sql(ty).map_err(|error| error.context(format_args!("column \"{name}\"")))?;
        Ok(ExternalColumn { name, ty: ty.to_string() })
    }

    /// Gives the table the query's columns, and returns its rows with the partition keys last.
    fn define_by_query(&mut self, table: &mut ExternalTable, query: &'a ast::Query, keys: &[Ident]) -> Result<Plan> {
        let mut relation = self.whole_query(query)?;
        let mut outputs = Vec::new();
        for key in keys {
            let name = self.fold(key);
            let Some(at) = relation.columns.iter().position(|column| column.name == name) else {
                bail!(UNDEFINED_COLUMN, "partition key \"{name}\" is not among the query's columns");
            };
            outputs.push(relation.columns.remove(at));
        }
        let column = |Output { name, field, .. }: &Output| {
            let ty = self.nested_type(&field.expr())?.unwrap_or(ExternalType::Scalar(field.ty));
            Ok(ExternalColumn { name: name.to_lowercase(), ty: ty.to_string() })
        };
        table.columns = relation.columns.iter().map(column).collect::<Result<_>>()?;
        table.partition_keys = outputs.iter().map(column).collect::<Result<_>>()?;
        check_columns(table)?;
        let row = relation.columns.into_iter().chain(outputs).map(|output| (output.name, output.field.expr()));
        Ok(self.project(relation.plan, row).plan)
    }

    pub(super) fn insert_external(&mut self, place: Place, insert: &'a Insert) -> Result<Action> {
        let table = self.existing_definition(&place)?;
        self.require(Privilege::Create, Object::Schema(place.id));
        self.require_location(&place.schema, &table.storage.location, Privilege::AssumeRoleToUnload)?;
        let query =
            insert.source.as_ref().ok_or_else(|| Error::not_supported("DEFAULT VALUES in an external table"))?;
        let mut columns = layout_columns(&table)?;
        columns.truncate(table.all_columns().count());
        let targets = match self.listed_columns(&insert.columns, &columns, &table.name)? {
            listed if listed.is_empty() => columns.iter().collect(),
            listed => listed,
        };
        let source = self.whole_query(query)?;
        if source.columns.len() != targets.len() {
            let (given, wanted) = (source.columns.len(), targets.len());
            bail!(
                SYNTAX_ERROR,
                "INSERT has {given} expressions for {wanted} columns, of which partition keys come last"
            );
        }
        let value = |column: &Column| {
            let value = match targets.iter().position(|target| target.id == column.id) {
                Some(at) => self.assign(source.columns[at].operand(), column)?,
                None => Expr::literal(Value::Null, column.ty),
            };
            Ok((column.name.clone(), value))
        };
        let row: Vec<_> = columns.iter().map(value).collect::<Result<_>>()?;
        let rows = self.project(source.plan, row).plan;
        limits::check_plan(&rows)?;
        Ok(place.action("INSERT", ExternalStep::Write { table, rows, creates: false }))
    }
}
