//! The operations on tables and their versions.

use std::collections::HashSet;

use regex::Regex;
use serde_json::{Value, json};
use slipher_catalog::{ExternalSchema, ExternalTable, Privilege};
use slipher_error::{Error, Result, bail, err};
use slipher_metastore::{DataCatalog, glue};

use super::{Answer, Call, error_detail, member, read_properties, refuse, with_properties};
use crate::access;

fn output(database: &str, table: &ExternalTable) -> Value {
    let known = json!({"Name": table.name, "TableType": "EXTERNAL_TABLE"});
    let mut output = with_properties(glue::table_input(&known, table), &table.properties);
    (output["DatabaseName"], output["VersionId"]) = (json!(database), json!(table.version.to_string()));
    output
}

fn version_output(database: &str, table: &ExternalTable) -> Value {
    json!({"Table": output(database, table), "VersionId": table.version.to_string()})
}

impl Call<'_> {
    /// The table in DatabaseName that `member` names, and the schema that gives the caller `privilege` on it.
    pub(super) async fn table(&self, privilege: Privilege, member: &str) -> Result<(ExternalSchema, ExternalTable)> {
        let schema = self.schema(privilege, &self.name("DatabaseName")?)?;
        let table = self.existing_table(&schema, &self.name(member)?).await?;
        Ok((schema, table))
    }

    async fn existing_table(&self, schema: &ExternalSchema, name: &str) -> Result<ExternalTable> {
        let table = self.data.table(&schema.database, name).await?;
        table.ok_or_else(|| err!(UNDEFINED_TABLE, "external table \"{name}\" does not exist"))
    }

    /// An empty location names nothing.
    pub(super) fn check_location(&self, schema: &ExternalSchema, location: &str) -> Result<()> {
        if location.is_empty() {
            Ok(())
        } else {
            access::location(&self.catalog, self.user, schema, location).map(drop)
        }
    }

    fn table_input(&self) -> Result<(ExternalSchema, ExternalTable)> {
        let (schema, input) = (self.schema(Privilege::Create, &self.name("DatabaseName")?)?, &self.input["TableInput"]);
        refuse(&self.input, &["OpenTableFormatInput", "UpdateOpenTableFormatInput", "TransactionId"])?;
        refuse(input, &["ViewOriginalText", "ViewDefinition", "TargetTable"])?;
        let name = member::<String>(input, "Name")?.to_lowercase();
        let table = ExternalTable { name, properties: read_properties(input)?, ..glue::read_table(input) };
        self.check_location(&schema, &table.storage.location)?;
        let mut names = HashSet::new();
        if let Some(column) = table.all_columns().find(|column| column.name.is_empty() || !names.insert(&column.name)) {
            bail!(DUPLICATE_COLUMN, "each column needs a name of its own, which \"{}\" is not", column.name);
        }
        Ok((schema, table))
    }

    pub(super) async fn create_table(&self) -> Answer {
        let (schema, table) = self.table_input()?;
        Ok(self.data.create_table(&schema.database, &table).await.map(|()| json!({}))?)
    }

    pub(super) async fn update_table(&self) -> Answer {
        let (schema, mut table) = self.table_input()?;
        let current = self.existing_table(&schema, &table.name).await?;
        table.version = self.version_id()?.unwrap_or(current.version);
        if current.partition_keys.len() != table.partition_keys.len()
            && !self.data.partitions(&schema.database, &table.name).await?.is_empty()
        {
            return Err(Error::not_supported("adding or removing the keys of a table that has partitions").into());
        }
        Ok(self.data.replace_table(&schema.database, &table).await.map(|()| json!({}))?)
    }

    fn version_id(&self) -> Result<Option<u64>> {
        let parsed = self.get::<Option<String>>("VersionId")?.map(|id| id.parse()).transpose();
        parsed.map_err(|_| err!(INVALID_PARAMETER_VALUE, "VersionId must be a whole number"))
    }

    pub(super) async fn get_table(&self) -> Answer {
        refuse(&self.input, &["QueryAsOfTime", "TransactionId"])?;
        let (schema, table) = self.table(Privilege::Usage, "Name").await?;
        Ok(json!({"Table": output(&schema.database, &table)}))
    }

    pub(super) async fn get_tables(&self) -> Answer {
        refuse(&self.input, &["QueryAsOfTime", "TransactionId"])?;
        let database = self.readable_database(&self.name("DatabaseName")?).await?.name;
        let mut all = self.data.tables(&database).await?;
        if let Some(written) = self.get::<Option<String>>("Expression")?.filter(|written| !written.is_empty()) {
            // As in Hive, a bare star stands for any text.
            let pattern = Regex::new(&format!("(?i)^(?:{})$", written.replace(".*", "*").replace('*', ".*")));
            let pattern = pattern.map_err(|_| err!(INVALID_PARAMETER_VALUE, "Expression is not a valid pattern"))?;
            all.retain(|table| pattern.is_match(&table.name));
        }
        self.page("TableList", all, |table| table.name.clone(), |table| Ok(output(&database, table)))
    }

    pub(super) async fn delete_table(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Create, "Name").await?;
        Ok(self.data.drop_table(&schema.database, &table.name).await.map(|()| json!({}))?)
    }

    pub(super) async fn batch_delete_table(&self) -> Answer {
        let (schema, mut errors) = (self.schema(Privilege::Create, &self.name("DatabaseName")?)?, Vec::new());
        for name in self.get::<Vec<String>>("TablesToDelete")? {
            if let Err(error) = self.data.drop_table(&schema.database, &name.to_lowercase()).await {
                errors.push(json!({"TableName": name, "ErrorDetail": error_detail(error)}));
            }
        }
        Ok(json!({"Errors": errors}))
    }

    pub(super) async fn get_table_version(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Usage, "TableName").await?;
        let id = self.version_id()?.unwrap_or(table.version);
        let versions = self.data.table_versions(&schema.database, &table.name).await?;
        let found = versions.iter().find(|table| table.version == id);
        let found = found.ok_or_else(|| err!(UNDEFINED_OBJECT, "version {id} of \"{}\" does not exist", table.name))?;
        Ok(json!({"TableVersion": version_output(&schema.database, found)}))
    }

    pub(super) async fn get_table_versions(&self) -> Answer {
        let (schema, table) = self.table(Privilege::Usage, "TableName").await?;
        let versions = self.data.table_versions(&schema.database, &table.name).await?;
        let newest_first = |table: &ExternalTable| format!("{:020}", u64::MAX - table.version);
        self.page("TableVersions", versions, newest_first, |table| Ok(version_output(&schema.database, table)))
    }
}
