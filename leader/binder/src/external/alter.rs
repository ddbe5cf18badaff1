//! ALTER TABLE of an external table. No file changes.

use std::sync::Arc;

use slipher_catalog::{ExternalTable, Object, Partition, Privilege, Storage};
use slipher_error::{Error, Result, bail, err};
use slipher_parser::ast::Ident;
use slipher_parser::{ExternalAlteration, PartitionSpec, TableAction};
use slipher_types::Value;

use super::create::{check_columns, named_format};
use super::{ExternalStep, Place};
use crate::Action;
use crate::binder::{Binder, refuse};

const TAG: &str = "ALTER TABLE";

fn replaced(table: &ExternalTable, change: impl FnOnce(&mut ExternalTable) -> Result<()>) -> Result<ExternalStep> {
    let mut table = table.clone();
    change(&mut table)?;
    check_columns(&table)?;
    Ok(ExternalStep::ReplaceTable(Arc::new(table)))
}

impl Binder<'_> {
    pub(super) fn alter_external(&self, place: Place, alteration: &ExternalAlteration) -> Result<Action> {
        let table = self.existing_definition(&place)?;
        self.require(Privilege::Create, Object::Schema(place.id));
        let located = |url: &str| self.require_location(&place.schema, url, Privilege::AssumeRole).map(|()| url.into());
        let step = match alteration {
            ExternalAlteration::AddPartitions { partitions, if_not_exists } => {
                let partition = |(spec, location): &(PartitionSpec, Option<String>)| {
                    let values = table.spell_partition(&self.partition_values(&table, spec)?)?;
                    let location = located(&location.clone().unwrap_or_else(|| table.partition_location(&values)))?;
                    Ok(Partition { values, storage: Storage { location, format: table.storage.format.clone() } })
                };
                let partitions = partitions.iter().map(partition).collect::<Result<_>>()?;
                ExternalStep::AddPartitions { table, partitions, if_not_exists: *if_not_exists }
            }
            ExternalAlteration::DropPartition { partition, if_exists } => {
                let values = self.partition_values(&table, partition)?;
                ExternalStep::DropPartition { table, values, if_exists: *if_exists }
            }
            ExternalAlteration::SetLocation { partition: Some(partition), location } => {
                let values = self.partition_values(&table, partition)?;
                ExternalStep::MovePartition { table, values, location: located(location)? }
            }
            ExternalAlteration::SetLocation { partition: None, location } => {
                replaced(&table, |table| located(location).map(|location| table.storage.location = location))?
            }
            ExternalAlteration::SetFileFormat(name) => {
                replaced(&table, |table| named_format(name).map(|format| table.storage.format = format))?
            }
            ExternalAlteration::SetProperties(pairs) => replaced(&table, |table| {
                table.properties.extend(pairs.iter().cloned());
                Ok(())
            })?,
            ExternalAlteration::AddColumn(name, ty) => self.with_column(&table, name, ty)?,
        };
        Ok(place.action(TAG, step))
    }

    /// The forms that stored tables have too.
    pub(super) fn alter_external_columns(&self, place: Place, action: &TableAction) -> Result<Action> {
        let table = self.existing_definition(&place)?;
        self.require(Privilege::Create, Object::Schema(place.id));
        let position = |name: &Ident| {
            let name = self.fold(name).to_lowercase();
            refuse(table.partition_keys.iter().any(|key| key.name == name), "changing a partition key")?;
            let missing = || err!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{}\" does not exist", table.name);
            table.columns.iter().position(|column| column.name == name).ok_or_else(missing)
        };
        let step = match action {
            TableAction::AddColumn(column) => {
                let has_more = column.not_null || column.default.is_some() || column.identity.is_some();
                let has_more = has_more || column.encoding.is_some() || column.caseless.is_some();
                refuse(has_more, "anything but a name and a type for an external table's column")?;
                self.with_column(&table, &column.name, &column.ty.to_string())?
            }
            TableAction::DropColumn { column, .. } => {
                replaced(&table, |table| position(column).map(|at| drop(table.columns.remove(at))))?
            }
            TableAction::RenameColumn { column, to } => replaced(&table, |table| {
                position(column).map(|at| table.columns[at].name = self.fold(to).to_lowercase())
            })?,
            _ => return Err(Error::not_supported("this form of ALTER TABLE on an external table")),
        };
        Ok(place.action(TAG, step))
    }

    fn with_column(&self, table: &ExternalTable, name: &Ident, ty: &str) -> Result<ExternalStep> {
        replaced(table, |table| self.external_column(name, ty).map(|column| table.columns.push(column)))
    }

    /// In the order of the table's keys.
    fn partition_values(&self, table: &ExternalTable, spec: &PartitionSpec) -> Result<Vec<Value>> {
        if spec.len() != table.partition_keys.len() {
            let (name, keys) = (&table.name, table.partition_keys.len());
            bail!(SYNTAX_ERROR, "\"{name}\" has {keys} partition keys, and PARTITION gives {}", spec.len());
        }
        let values = table.partition_keys.iter().zip(table.key_types()?).map(|(key, ty)| {
            let Some((_, value)) = spec.iter().find(|(name, _)| self.fold(name).to_lowercase() == key.name) else {
                bail!(UNDEFINED_COLUMN, "PARTITION lacks a value for the key \"{}\"", key.name);
            };
            Partition::value(value, ty).map_err(|error| error.context(format_args!("partition key \"{}\"", key.name)))
        });
        values.collect()
    }
}
