//! Brings a data catalog in line with what a run has found, as far as the crawler's policy allows.

use std::collections::HashSet;

use slipher_catalog::{ExternalTable, Held, Partition, Storage};
use slipher_error::{Result, bail};
use slipher_metastore::crawler::{Crawl, Crawler, DeleteBehavior, UpdateBehavior};
use slipher_metastore::{DataCatalog, changes};

use super::{Definition, as_folder};

const UPDATED_BY: &str = "UPDATED_BY_CRAWLER";
const DEPRECATED_BY: &str = "DEPRECATED_BY_CRAWLER";
/// Leaves room for a prefix and a suffix.
const MAX_NAME_CHARACTERS: usize = 100;

pub struct Publisher<'a> {
    pub catalog: &'a dyn DataCatalog,
    pub crawler: &'a Held<Crawler>,
    pub record: &'a mut Crawl,
}

fn is_at(table: &ExternalTable, location: &str) -> bool {
    as_folder(&table.storage.location) == as_folder(location)
}

impl Publisher<'_> {
    /// `known` are the tables that the crawler could be writing, and `targets` its locations.
    pub async fn publish(
        mut self,
        definitions: Vec<Definition<'_>>,
        mut known: Vec<ExternalTable>,
        targets: &[String],
    ) -> Result<()> {
        let mut found = HashSet::new();
        for definition in &definitions {
            let name = self.name_for(&definition.location, &known)?;
            if found.insert(name.clone()) {
                let table = self.define(definition, &name, known.iter().find(|table| table.name == name)).await?;
                known.push(table);
            }
        }
        for table in known.iter().filter(|table| !found.contains(&table.name)) {
            let location = as_folder(&table.storage.location);
            if self.is_own(table) && targets.iter().any(|target| location.starts_with(&as_folder(target))) {
                self.retire(table).await?;
            }
        }
        Ok(())
    }

    fn is_own(&self, table: &ExternalTable) -> bool {
        table.properties.get(UPDATED_BY) == Some(&self.crawler.name)
    }

    /// Never that of someone else's table over other files.
    fn name_for(&self, location: &str, known: &[ExternalTable]) -> Result<String> {
        let elsewhere = |name: &str| known.iter().find(|table| table.name == name && !is_at(table, location));
        if let Some(name) = &self.crawler.table {
            if let Some(other) = elsewhere(name).filter(|other| !self.is_own(other)) {
                bail!(DUPLICATE_TABLE, "external table \"{name}\" already exists, at \"{}\"", other.storage.location);
            }
            return Ok(name.clone());
        }
        let folder = location.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
        let folder: String = folder.chars().take(MAX_NAME_CHARACTERS).map(plain).collect();
        let name = format!("{}{folder}", self.crawler.table_prefix).to_lowercase();
        let suffixed = format!("{name}_{:08x}", crc32c::crc32c(as_folder(location).as_bytes()));
        let is_suffixed = elsewhere(&name).is_some() || known.iter().any(|table| table.name == suffixed);
        Ok(if is_suffixed { suffixed } else { name })
    }

    async fn define(
        &mut self,
        definition: &Definition<'_>,
        name: &str,
        before: Option<&ExternalTable>,
    ) -> Result<ExternalTable> {
        let Crawler { database, policy, .. } = &self.crawler.value;
        let new = ExternalTable { name: name.to_owned(), ..ExternalTable::default() };
        let mut table = definition.table(before.unwrap_or(&new), policy.only_adds_columns)?;
        table.properties.insert(UPDATED_BY.into(), self.crawler.name.clone());
        table.properties.remove(DEPRECATED_BY);
        let changed = changes(before, &table);
        let keys = |table: &ExternalTable| Vec::from_iter(table.partition_keys.iter().map(|key| key.name.clone()));
        match before {
            None => self.catalog.create_table(database, &table).await?,
            Some(_) if changed.is_empty() => {}
            Some(before) if policy.update == UpdateBehavior::Log => {
                self.record.remarks.push(format!("{name} is left as it is, and would have {changed}"));
                if keys(before) == keys(&table) {
                    self.set_partitions(before, Some(definition)).await?;
                }
                return Ok(before.clone());
            }
            Some(before) => {
                if keys(before) != keys(&table) || !is_at(before, &definition.location) {
                    for partition in self.catalog.partitions(database, name).await? {
                        self.drop_partition(name, &partition).await?;
                    }
                }
                self.catalog.replace_table(database, &table).await?;
            }
        }
        self.record.remarks.extend((!changed.is_empty()).then(|| format!("{name}: {changed}")));
        self.set_partitions(&table, Some(definition)).await?;
        Ok(table)
    }

    /// Partitions that someone has added outside the table's folder are not the crawler's.
    async fn set_partitions(&mut self, table: &ExternalTable, found: Option<&Definition<'_>>) -> Result<()> {
        if table.partition_keys.is_empty() {
            return Ok(());
        }
        let Crawler { database, policy, .. } = &self.crawler.value;
        let (root, format) = (as_folder(&table.storage.location), &table.storage.format);
        let at = |values, location| Partition { values, storage: Storage { location, format: format.clone() } };
        let mut new = found.map(|found| found.partitions.clone()).unwrap_or_default();
        for held in self.catalog.partitions(database, &table.name).await? {
            match new.remove(&held.values).map(|location| at(held.values.clone(), location)) {
                Some(partition) if partition != held && policy.update != UpdateBehavior::Log => {
                    self.catalog.replace_partition(database, &table.name, &partition).await?;
                }
                None if policy.delete == DeleteBehavior::DeleteFromDatabase
                    && held.storage.location.starts_with(&root) =>
                {
                    self.drop_partition(&table.name, &held).await?;
                }
                _ => {}
            }
        }
        let new: Vec<_> = new.into_iter().map(|(values, location)| at(values, location)).collect();
        self.catalog.add_partitions(database, table, &new, true).await?;
        self.record.partitions_added += new.len() as u64;
        Ok(())
    }

    async fn drop_partition(&mut self, table: &str, partition: &Partition) -> Result<()> {
        self.catalog.drop_partition(&self.crawler.database, table, &partition.values).await?;
        self.record.partitions_dropped += 1;
        Ok(())
    }

    /// For a table whose files are all gone. One that a statement has named stays, as queries name it too.
    async fn retire(&mut self, table: &ExternalTable) -> Result<()> {
        let database = &self.crawler.database;
        let done = match self.crawler.policy.delete {
            _ if self.crawler.table.is_some() => return self.set_partitions(table, None).await,
            DeleteBehavior::DeleteFromDatabase => {
                self.catalog.drop_table(database, &table.name).await.map(|()| "dropped")?
            }
            DeleteBehavior::DeprecateInDatabase if !table.properties.contains_key(DEPRECATED_BY) => {
                let mut marked = table.clone();
                marked.properties.insert(DEPRECATED_BY.into(), (self.record.start / 1000).to_string());
                self.catalog.replace_table(database, &marked).await.map(|()| "deprecated")?
            }
            _ => "left as it is",
        };
        self.record.remarks.push(format!("{} has no files, and is {done}", table.name));
        Ok(())
    }
}
