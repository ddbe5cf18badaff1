//! Glue's API, over the crawlers and the built-in data catalog. Each operation takes the rights that its statement would.

mod crawlers;
mod databases;
mod filter;
mod partitions;
mod settings;
mod tables;

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slipher_aws_front::{Fault, Request, Response, Service};
use slipher_catalog::{Catalog, ExternalSchema, Privilege, Properties, UserId};
use slipher_error::{Error, Result, SqlState, err};
use slipher_metastore::BuiltIn;
use slipher_session::Sessions;

use crate::access;

const MAX_PAGE: usize = 1000;
/// The property in which Hive keeps a description.
const COMMENT: &str = "comment";

pub struct Glue(pub Sessions);

/// One request.
struct Call<'a> {
    sessions: &'a Sessions,
    catalog: Arc<Catalog>,
    data: BuiltIn,
    user: UserId,
    input: Value,
}

struct Refusal(Fault);

type Answer = Result<Value, Refusal>;

impl Refusal {
    fn new(code: &'static str, message: impl std::fmt::Display) -> Self {
        Self(Fault::new(code, message))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error.state() {
            SqlState::INVALID_CATALOG_NAME | SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_OBJECT => {
                "EntityNotFoundException"
            }
            SqlState::DUPLICATE_TABLE | SqlState::DUPLICATE_OBJECT => "AlreadyExistsException",
            SqlState::SERIALIZATION_FAILURE => "ConcurrentModificationException",
            _ => {
                let fault = Fault::from(error);
                let code = match fault.code {
                    "ValidationException" => "InvalidInputException",
                    "InternalServerException" => "InternalServiceException",
                    code => code,
                };
                return Self(Fault { code, ..fault });
            }
        };
        Self::new(code, error.message())
    }
}

#[async_trait]
impl Service for Glue {
    fn name(&self) -> &'static str {
        "glue"
    }

    async fn answer(&self, request: Request) -> Result<Response, Fault> {
        use slipher_aws_front::json::{input, operation, output};
        let handle = &self.0.services().catalog;
        let call = Call {
            sessions: &self.0,
            catalog: handle.current(),
            data: BuiltIn::new(handle.clone()),
            user: request.user.id,
            input: Value::Object(input(&request)?),
        };
        call.answer(operation(&request, "AWSGlue")?).await.map(output).map_err(|Refusal(fault)| fault)
    }
}

impl Call<'_> {
    async fn answer(&self, operation: &str) -> Answer {
        match operation {
            "CreateCrawler" => self.create_crawler().await,
            "GetCrawler" => self.get_crawler(),
            "GetCrawlers" => self.get_crawlers(),
            "BatchGetCrawlers" => self.batch_get_crawlers(),
            "ListCrawlers" => self.list_crawlers(),
            "UpdateCrawler" | "UpdateCrawlerSchedule" => {
                self.update_crawler(operation == "UpdateCrawlerSchedule").await
            }
            "StartCrawler" => self.start_crawler().await,
            "StopCrawler" => self.stop_crawler().await,
            "DeleteCrawler" => self.delete_crawler().await,
            "StartCrawlerSchedule" => self.pause_schedule(false).await,
            "StopCrawlerSchedule" => self.pause_schedule(true).await,
            "CreateDatabase" => self.create_database().await,
            "GetDatabase" => self.get_database().await,
            "GetDatabases" => self.get_databases().await,
            "UpdateDatabase" => self.update_database().await,
            "DeleteDatabase" => self.delete_database().await,
            "CreateTable" => self.create_table().await,
            "GetTable" => self.get_table().await,
            "GetTables" => self.get_tables().await,
            "UpdateTable" => self.update_table().await,
            "DeleteTable" => self.delete_table().await,
            "BatchDeleteTable" => self.batch_delete_table().await,
            "GetTableVersion" => self.get_table_version().await,
            "GetTableVersions" => self.get_table_versions().await,
            "CreatePartition" => self.create_partition().await,
            "BatchCreatePartition" => self.batch_create_partition().await,
            "GetPartition" => self.get_partition().await,
            "GetPartitions" => self.get_partitions().await,
            "BatchGetPartition" => self.batch_get_partition().await,
            "UpdatePartition" => self.update_partition().await,
            "DeletePartition" => self.delete_partition().await,
            "BatchDeletePartition" => self.batch_delete_partition().await,
            other => Err(Refusal(Fault::unknown_operation(format_args!("the operation \"{other}\"")))),
        }
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        member(&self.input, name)
    }

    /// The data catalog's names are in lower case.
    fn name(&self, member: &str) -> Result<String> {
        self.get::<String>(member).map(|name| name.to_lowercase())
    }

    fn schema(&self, privilege: Privilege, database: &str) -> Result<ExternalSchema> {
        let schema = access::built_in_schema(&self.catalog, self.user, privilege, database)?;
        if privilege != Privilege::Usage {
            BuiltIn::through(&schema, self.sessions.services().catalog.clone())
                .require_change(&self.catalog, database)?;
        }
        Ok(schema)
    }

    /// A page of `all`, under `member`. A token is the key of the last item given, so changes meanwhile skip no other.
    fn page<T>(
        &self,
        member: &str,
        all: Vec<T>,
        key: impl Fn(&T) -> String,
        output: impl Fn(&T) -> Result<Value>,
    ) -> Answer {
        let size = self.get::<Option<usize>>("MaxResults")?.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
        let after = self.get::<Option<String>>("NextToken")?.unwrap_or_default();
        let mut rest: Vec<_> = all.iter().map(|item| (key(item), item)).filter(|(key, _)| *key > after).collect();
        rest.sort_by(|(one, _), (other, _)| one.cmp(other));
        let items = rest.iter().take(size).map(|(_, item)| output(item)).collect::<Result<Vec<_>>>()?;
        Ok(json!({member: items, "NextToken": (rest.len() > size).then(|| &rest[size - 1].0)}))
    }
}

/// One that may be left out is read as an `Option`.
fn member<T: DeserializeOwned>(input: &Value, name: &str) -> Result<T> {
    T::deserialize(&input[name]).map_err(|cause| match input[name] {
        Value::Null => err!(INVALID_PARAMETER_VALUE, "{name} is required"),
        _ => err!(INVALID_PARAMETER_VALUE, "{name} is not valid: {cause}"),
    })
}

/// Refuses members that would change what a request means.
fn refuse(input: &Value, members: &[&str]) -> Result<()> {
    let is_given = |member: &&&str| ![Value::Null, json!([]), json!({}), json!("")].contains(&input[**member]);
    members.iter().find(is_given).map_or(Ok(()), |member| Err(Error::not_supported(member)))
}

fn read_properties(input: &Value) -> Result<Properties> {
    let mut properties = member::<Option<Properties>>(input, "Parameters")?.unwrap_or_default();
    properties.extend(member::<Option<String>>(input, "Description")?.map(|text| (COMMENT.to_owned(), text)));
    Ok(properties)
}

fn with_properties(mut output: Value, properties: &Properties) -> Value {
    let mut properties = properties.clone();
    output["Description"] = json!(properties.remove(COMMENT));
    output["Parameters"] = json!(properties);
    output
}

/// For one item of a batch.
fn error_detail(error: Error) -> Value {
    let Refusal(fault) = error.into();
    json!({"ErrorCode": fault.code, "ErrorMessage": fault.message})
}
