//! Changes to a data catalog. None touches a file.

use std::sync::Arc;

use slipher_binder::ExternalStep;
use slipher_catalog::{ExternalSchema, ExternalTable, Partition, Storage};
use slipher_error::{Error, Result, bail, err};
use slipher_lake::Files;
use slipher_metastore::{DataCatalog, Database};
use slipher_plan::External;
use slipher_types::Value;

use crate::reachable;

/// Carries out any step but a write.
pub async fn define(catalog: &dyn DataCatalog, schema: &ExternalSchema, step: ExternalStep) -> Result<()> {
    let database = &schema.database;
    check(schema, &step)?;
    match step {
        ExternalStep::CreateDatabase => {
            catalog.create_database(&Database { name: database.clone(), ..Database::default() }).await.map(drop)
        }
        ExternalStep::DropDatabase { cascade } => {
            if !cascade && let Some(table) = catalog.tables(database).await?.first() {
                bail!(DEPENDENT_OBJECTS_STILL_EXIST, "external database \"{database}\" still has \"{}\"", table.name);
            }
            catalog.drop_database(database).await
        }
        ExternalStep::CreateTable(table) => catalog.create_table(database, &table).await,
        ExternalStep::ReplaceTable(table) => catalog.replace_table(database, &table).await,
        ExternalStep::DropTable(table) => catalog.drop_table(database, &table).await,
        ExternalStep::AddPartitions { table, partitions, if_not_exists } => {
            catalog.add_partitions(database, &table, &partitions, if_not_exists).await
        }
        ExternalStep::DropPartition { table, values, if_exists } => {
            match find_partition(catalog, database, &table, &values).await? {
                Ok(partition) => catalog.drop_partition(database, &table.name, &partition.values).await,
                Err(_) if if_exists => Ok(()),
                Err(missing) => Err(missing),
            }
        }
        ExternalStep::MovePartition { table, values, location } => {
            let partition = find_partition(catalog, database, &table, &values).await??;
            let moved = Partition { values: partition.values, storage: Storage { location, ..partition.storage } };
            catalog.replace_partition(database, &table.name, &moved).await
        }
        ExternalStep::Write { .. } => Err(Error::internal("a write was taken for a definition")),
    }
}

/// Refuses a definition that no query could read.
fn check(schema: &ExternalSchema, step: &ExternalStep) -> Result<()> {
    match step {
        ExternalStep::CreateTable(table) | ExternalStep::ReplaceTable(table) => check_table(schema, table),
        ExternalStep::AddPartitions { partitions, .. } => {
            partitions.iter().try_for_each(|partition| reachable(schema, &partition.storage.location).map(drop))
        }
        ExternalStep::MovePartition { location, .. } => reachable(schema, location).map(drop),
        _ => Ok(()),
    }
}

pub(crate) fn check_table(schema: &ExternalSchema, table: &Arc<ExternalTable>) -> Result<()> {
    reachable(schema, &table.storage.location)?;
    Files::new(&External { schema: schema.clone(), table: Arc::clone(table), listing: Default::default() }).map(drop)
}

/// By value, as the catalog may spell the month 1 as `01`. The inner error says that there is none.
async fn find_partition(
    catalog: &dyn DataCatalog,
    database: &str,
    table: &ExternalTable,
    values: &[Value],
) -> Result<Result<Partition>> {
    let (keys, spelt) = (table.key_types()?, table.spell_partition(values)?);
    let mut all = catalog.partitions(database, &table.name).await?.into_iter();
    let found = all.find(|partition| partition.typed_values(&keys).is_ok_and(|own| own == values));
    Ok(found.ok_or_else(|| err!(UNDEFINED_OBJECT, "partition {spelt:?} does not exist")))
}
