//! Session options: `catalog`, `schema`, and every setting. The library has no types for their messages.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use slipher_error::{Result, SqlState};
use slipher_parser::{quote_identifier, quote_literal};
use slipher_session::{Session, check_default};
use slipher_types::Value;

use crate::client::Client;

const INVALID_NAME: i32 = 1;
const INVALID_VALUE: i32 = 2;

/// Both a SetSessionOptionsRequest and a GetSessionOptionsResult.
#[derive(Message)]
pub struct Options {
    #[prost(btree_map = "string, message", tag = "1")]
    options: BTreeMap<String, OptionValue>,
}

#[derive(Clone, PartialEq, Message)]
struct OptionValue {
    /// `None` resets the option.
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5")]
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Boolean(bool),
    #[prost(sfixed64, tag = "3")]
    Integer(i64),
    #[prost(double, tag = "4")]
    Double(f64),
    #[prost(message, tag = "5")]
    List(List),
}

#[derive(Clone, PartialEq, Message)]
struct List {
    #[prost(string, repeated, tag = "1")]
    values: Vec<String>,
}

/// A SetSessionOptionsResult.
#[derive(Message)]
pub struct Refusals {
    #[prost(btree_map = "string, message", tag = "1")]
    errors: BTreeMap<String, Refusal>,
}

#[derive(Clone, PartialEq, Message)]
struct Refusal {
    #[prost(int32, tag = "1")]
    reason: i32,
}

pub async fn set(client: &Client, request: Options) -> Result<Refusals> {
    let mut refusals = Refusals::default();
    for (name, value) in request.options {
        let value = value.kind.map(Kind::into_text);
        match statement(client, &name, value.as_deref()).await? {
            Ok(sql) => client.set_option(&name, sql).await?,
            Err(reason) => drop(refusals.errors.insert(name, Refusal { reason })),
        }
    }
    Ok(refusals)
}

/// The statement that sets an option, or why not. It is checked first, as an error would fail an open transaction.
async fn statement(client: &Client, name: &str, value: Option<&str>) -> Result<Result<String, i32>> {
    let schema = value.map(quote_identifier);
    let (name, value) = match (name, value) {
        ("catalog", None) => return Ok(Ok("reset use".into())),
        ("catalog", Some(database)) => {
            let databases = client.with_session(async |session| slipher_metadata::databases(session).await).await?;
            let sql = format!("use {}", quote_identifier(database));
            return Ok(databases.iter().any(|known| known == database).then_some(sql).ok_or(INVALID_VALUE));
        }
        ("schema", _) => ("search_path", schema.as_deref()),
        setting => setting,
    };
    let parts: Vec<_> = name.split('.').map(quote_identifier).collect();
    Ok(match (check_default(name, value), value) {
        (Ok(()), Some(value)) => {
            Ok(format!("select set_config({}, {}, false)", quote_literal(name), quote_literal(value)))
        }
        (Ok(()), None) => Ok(format!("reset {}", parts.join("."))),
        (Err(error), _) => Err(if error.state() == SqlState::UNDEFINED_OBJECT { INVALID_NAME } else { INVALID_VALUE }),
    })
}

pub async fn get(session: &Session) -> Result<Options> {
    let mut rows = session.run("show all", Vec::new()).await?.rows;
    let own = "select 'catalog', current_database() union all select 'schema', current_schema()";
    rows.extend(session.run(own, Vec::new()).await?.rows);
    let option = |row: Vec<Value>| match <[Value; 2]>::try_from(row) {
        Ok([Value::Text(name), Value::Text(value)]) => Some((name, OptionValue { kind: Some(Kind::Text(value)) })),
        _ => None,
    };
    Ok(Options { options: rows.into_iter().filter_map(option).collect() })
}

impl Kind {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Double(value) => value.to_string(),
            Self::List(list) => list.values.join(", "),
        }
    }
}
