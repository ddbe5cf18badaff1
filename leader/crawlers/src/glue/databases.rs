//! The operations on databases.

use serde_json::{Value, json};
use slipher_catalog::Privilege;
use slipher_error::{Error, Result, err};
use slipher_metastore::{DataCatalog, Database};

use super::{Answer, Call, member, read_properties, refuse, with_properties};
use crate::access::has_whole_catalog;

fn output(database: &Database) -> Value {
    with_properties(json!({"Name": database.name, "LocationUri": database.location}), &database.properties)
}

impl Call<'_> {
    fn database_input(&self) -> Result<Database> {
        let input = &self.input["DatabaseInput"];
        refuse(input, &["TargetDatabase", "FederatedDatabase"])?;
        let name = member::<String>(input, "Name")?.to_lowercase();
        Ok(Database { name, location: member(input, "LocationUri")?, properties: read_properties(input)? })
    }

    pub(super) async fn readable_database(&self, name: &str) -> Result<Database> {
        self.schema(Privilege::Usage, name)?;
        let found = self.data.databases().await?.into_iter().find(|database| database.name == name);
        found.ok_or_else(|| err!(INVALID_CATALOG_NAME, "external database \"{name}\" does not exist"))
    }

    pub(super) async fn create_database(&self) -> Answer {
        let database = self.database_input()?;
        if !has_whole_catalog(&self.catalog, self.user) {
            return Err(err!(INSUFFICIENT_PRIVILEGE, "permission denied to create an external database").into());
        }
        match self.data.create_database(&database).await? {
            true => Ok(json!({})),
            false => Err(err!(DUPLICATE_OBJECT, "external database \"{}\" already exists", database.name).into()),
        }
    }

    pub(super) async fn get_database(&self) -> Answer {
        Ok(json!({"Database": output(&self.readable_database(&self.name("Name")?).await?)}))
    }

    pub(super) async fn get_databases(&self) -> Answer {
        let mut all = self.data.databases().await?;
        all.retain(|database| self.schema(Privilege::Usage, &database.name).is_ok());
        self.page("DatabaseList", all, |database| database.name.clone(), |database| Ok(output(database)))
    }

    pub(super) async fn update_database(&self) -> Answer {
        let database = self.database_input()?;
        if database.name != self.name("Name")? {
            return Err(Error::not_supported("renaming an external database").into());
        }
        self.schema(Privilege::Own, &database.name)?;
        Ok(self.data.replace_database(&database).await.map(|()| json!({}))?)
    }

    pub(super) async fn delete_database(&self) -> Answer {
        let name = self.name("Name")?;
        self.schema(Privilege::Own, &name)?;
        Ok(self.data.drop_database(&name).await.map(|()| json!({}))?)
    }
}
