//! ListDatabases, ListSchemas, ListTables and DescribeTable.

use serde::Deserialize;
use serde_json::{Value, json};
use slipher_aws_front::Fault;
use slipher_catalog::User;
use slipher_metadata::{self as metadata, Filter, Name};
use slipher_session::Session;

use crate::target::Target;
use crate::{Api, columns, next_token, page_size};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Listing {
    #[serde(flatten)]
    target: Target,
    connected_database: Option<String>,
    schema_pattern: Option<String>,
    table_pattern: Option<String>,
    schema: Option<String>,
    table: Option<String>,
    max_results: Option<usize>,
    next_token: Option<String>,
}

impl Api {
    pub(crate) async fn list_databases(&self, user: &User, input: Listing) -> Result<Value, Fault> {
        let names = metadata::databases(&self.connect(user, &input).await?).await?;
        input.page("Databases", &names, |name| json!(name))
    }

    pub(crate) async fn list_schemas(&self, user: &User, input: Listing) -> Result<Value, Fault> {
        let schemas = metadata::schemas(&self.connect(user, &input).await?, &input.filter()).await?;
        input.page("Schemas", &schemas, |schema| json!(schema.name))
    }

    pub(crate) async fn list_tables(&self, user: &User, input: Listing) -> Result<Value, Fault> {
        let tables = metadata::tables(&self.connect(user, &input).await?, &input.filter()).await?;
        input.page("Tables", &tables, |table| json!({ "name": table.name, "schema": table.schema, "type": table.kind }))
    }

    pub(crate) async fn describe_table(&self, user: &User, input: Listing) -> Result<Value, Fault> {
        let found = metadata::columns(&self.connect(user, &input).await?, &input.filter()).await?;
        let mut output = input.page("ColumnList", &found, columns::of_table)?;
        output["TableName"] = json!(input.table);
        Ok(output)
    }

    async fn connect(&self, user: &User, input: &Listing) -> Result<Session, Fault> {
        let database = input.connected_database.clone().or_else(|| input.target.database.clone());
        Ok(Target { database, ..input.target.clone() }.open(&self.sessions, user).await?.0)
    }
}

impl Listing {
    fn filter(&self) -> Filter<'_> {
        Filter {
            database: Name::Exactly(self.target.database_name()),
            schema: Name::exactly(self.schema.as_deref()).or(Name::like(self.schema_pattern.as_deref())),
            table: Name::exactly(self.table.as_deref()).or(Name::like(self.table_pattern.as_deref())),
        }
    }

    /// A token is the number of items before its page.
    fn page<T>(&self, member: &str, items: &[T], show: impl Fn(&T) -> Value) -> Result<Value, Fault> {
        let start: usize = next_token(self.next_token.as_deref())?.unwrap_or(0);
        let shown: Vec<_> = items.iter().skip(start).take(page_size(self.max_results, 1000)?).map(show).collect();
        let end = start + shown.len();
        Ok(json!({ member: shown, "NextToken": (end < items.len()).then(|| end.to_string()) }))
    }
}
