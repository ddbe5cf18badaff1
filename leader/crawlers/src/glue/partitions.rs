//! The operations on partitions, which always have their table's columns.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};
use slipher_catalog::{ExternalSchema, ExternalTable, Partition, Privilege};
use slipher_error::{Error, Result, bail, err};
use slipher_metastore::{DataCatalog, glue};

use super::filter::Filter;
use super::{Answer, Call, error_detail, member, refuse};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Named {
    values: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Segment {
    segment_number: u32,
    total_segments: std::num::NonZeroU32,
}

fn key(partition: &Partition) -> String {
    json!(partition.values).to_string()
}

impl Call<'_> {
    /// Gives the function that writes a table's partitions.
    fn partition_output(&self, schema: &ExternalSchema, table: &ExternalTable) -> impl Fn(&Partition) -> Value + use<> {
        let has_columns = self.input["ExcludeColumnSchema"] != true;
        let columns = json!({"Columns": has_columns.then(|| glue::columns(&Value::Null, &table.columns))});
        let names = (json!(schema.database), json!(table.name));
        move |partition| {
            let mut output = glue::partition_input(&columns, partition);
            (output["DatabaseName"], output["TableName"]) = names.clone();
            output
        }
    }

    /// Refuses values that are not of the keys' types, as they would fail every query.
    fn partition_input(&self, schema: &ExternalSchema, table: &ExternalTable, input: &Value) -> Result<Partition> {
        let mut partition =
            Partition { values: member(input, "Values")?, storage: glue::read_storage(&input["StorageDescriptor"]) };
        if table.partition_keys.is_empty() {
            bail!(INVALID_PARAMETER_VALUE, "external table \"{}\" has no partition keys", table.name);
        }
        if partition.storage.location.is_empty() {
            partition.storage.location = table.partition_location(&partition.values);
        }
        partition.typed_values(&table.key_types()?)?;
        self.check_location(schema, &partition.storage.location).map(|()| partition)
    }

    pub(super) async fn create_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Create, "TableName").await?;
        let partition = self.partition_input(&schema, &table, &self.input["PartitionInput"])?;
        Ok(self.data.add_partitions(&schema.database, &table, &[partition], false).await.map(|()| json!({}))?)
    }

    pub(super) async fn batch_create_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Create, "TableName").await?;
        let inputs: Vec<Value> = self.get("PartitionInputList")?;
        let read = inputs.iter().map(|input| self.partition_input(&schema, &table, input));
        let (partitions, mut errors) = (read.collect::<Result<Vec<_>>>()?, Vec::new());
        if self.data.add_partitions(&schema.database, &table, &partitions, false).await.is_err() {
            // None was added. One at a time, each has an outcome of its own.
            for one in partitions.chunks(1) {
                if let Err(error) = self.data.add_partitions(&schema.database, &table, one, false).await {
                    errors.push(json!({"PartitionValues": one[0].values, "ErrorDetail": error_detail(error)}));
                }
            }
        }
        Ok(json!({"Errors": errors}))
    }

    pub(super) async fn get_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Usage, "TableName").await?;
        let values: Vec<String> = self.get("PartitionValues")?;
        let all = self.data.partitions(&schema.database, &table.name).await?;
        let found = all.iter().find(|partition| partition.values == values);
        let found = found.ok_or_else(|| err!(UNDEFINED_OBJECT, "partition {values:?} does not exist"))?;
        Ok(json!({"Partition": self.partition_output(&schema, &table)(found)}))
    }

    pub(super) async fn batch_get_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Usage, "TableName").await?;
        let wanted: HashSet<_> = self.get::<Vec<Named>>("PartitionsToGet")?.into_iter().map(|it| it.values).collect();
        let all = self.data.partitions(&schema.database, &table.name).await?;
        let found = all.iter().filter(|partition| wanted.contains(&partition.values));
        Ok(
            json!({"Partitions": Value::from_iter(found.map(self.partition_output(&schema, &table))), "UnprocessedKeys": []}),
        )
    }

    pub(super) async fn get_partitions(&self) -> Answer {
        refuse(&self.input, &["QueryAsOfTime", "TransactionId"])?;
        let (schema, table) = self.table(Privilege::Usage, "TableName").await?;
        let mut all = self.data.partitions(&schema.database, &table.name).await?;
        if let Some(written) = self.get::<Option<String>>("Expression")?.filter(|written| !written.trim().is_empty()) {
            let filter = Filter::parse(&written, &table)?;
            all.retain(|partition| filter.passes(&partition.values));
        }
        if let Some(Segment { segment_number, total_segments }) = self.get("Segment")? {
            all.retain(|partition| crc32c::crc32c(key(partition).as_bytes()) % total_segments == segment_number);
        }
        let output = self.partition_output(&schema, &table);
        self.page("Partitions", all, key, |partition| Ok(output(partition)))
    }

    pub(super) async fn update_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Create, "TableName").await?;
        let partition = self.partition_input(&schema, &table, &self.input["PartitionInput"])?;
        if partition.values != self.get::<Vec<String>>("PartitionValueList")? {
            return Err(Error::not_supported("changing a partition's values").into());
        }
        Ok(self.data.replace_partition(&schema.database, &table.name, &partition).await.map(|()| json!({}))?)
    }

    pub(super) async fn delete_partition(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Create, "TableName").await?;
        let values: Vec<String> = self.get("PartitionValues")?;
        Ok(self.data.drop_partition(&schema.database, &table.name, &values).await.map(|()| json!({}))?)
    }

    pub(super) async fn batch_delete_partition(&self) -> Answer {
        let ((schema, table), mut errors) = (self.table(Privilege::Create, "TableName").await?, Vec::new());
        for Named { values } in self.get::<Vec<Named>>("PartitionsToDelete")? {
            if let Err(error) = self.data.drop_partition(&schema.database, &table.name, &values).await {
                errors.push(json!({"PartitionValues": values, "ErrorDetail": error_detail(error)}));
            }
        }
        Ok(json!({"Errors": errors}))
    }
}
