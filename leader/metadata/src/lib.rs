//! Lists of databases, schemas, tables, columns and keys, for the APIs that have calls for them.
//!
//! Each is a query of the system views in the caller's session, so it shows what SQL would show that user.

mod keys;
mod types;

pub use keys::{ForeignKeyColumn, KeyColumn, foreign_keys, primary_keys};
use slipher_error::Result;
use slipher_parser::quote_literal;
use slipher_session::Session;
use slipher_types::{SqlType, Value};
pub use types::{TYPES, precision, scale, type_name};

/// The values of [`Table::kind`].
pub const TABLE_KINDS: [&str; 4] = ["EXTERNAL TABLE", "SYSTEM TABLE", "TABLE", "VIEW"];

#[derive(Clone, Copy, Default)]
pub enum Name<'a> {
    #[default]
    Any,
    Exactly(&'a str),
    /// A pattern of LIKE.
    Like(&'a str),
    /// The session's own database.
    Current,
}

#[derive(Default)]
pub struct Filter<'a> {
    pub database: Name<'a>,
    pub schema: Name<'a>,
    pub table: Name<'a>,
}

pub struct Schema {
    pub database: String,
    pub name: String,
}

pub struct Table {
    pub database: String,
    pub schema: String,
    pub name: String,
    pub kind: String,
}

pub struct Column {
    pub schema: String,
    pub table: String,
    pub name: String,
    pub ty: SqlType,
    pub nullable: bool,
    pub default: Option<String>,
    pub comment: Option<String>,
}

impl<'a> Name<'a> {
    pub fn exactly(name: Option<&'a str>) -> Self {
        name.map_or(Self::Any, Self::Exactly)
    }

    pub fn like(pattern: Option<&'a str>) -> Self {
        pattern.map_or(Self::Any, Self::Like)
    }

    pub fn or(self, other: Self) -> Self {
        if let Self::Any = self { other } else { self }
    }

    fn condition(self, column: &str) -> String {
        match self {
            Self::Any => "true".into(),
            Self::Exactly(name) => format!("{column} = {}", quote_literal(name)),
            Self::Like(pattern) => format!("{column} like {}", quote_literal(pattern)),
            Self::Current => format!("{column} = current_database()"),
        }
    }
}

impl Filter<'_> {
    fn condition(&self, [database, schema, table]: [&str; 3]) -> String {
        [self.database.condition(database), self.schema.condition(schema), self.table.condition(table)].join(" and ")
    }
}

const NAMES: [&str; 3] = ["database_name", "schema_name", "table_name"];

pub async fn databases(session: &Session) -> Result<Vec<String>> {
    rows(session, "select database_name from pg_catalog.svv_redshift_databases order by 1", |row| row.text()).await
}

/// The first of the search path that exists.
pub async fn current_schema(session: &Session) -> Result<String> {
    let schema = rows(session, "select current_schema()", Row::optional_text).await?.pop().flatten();
    schema.ok_or_else(|| slipher_error::err!(INVALID_SCHEMA_NAME, "no schema of the search path exists"))
}

pub async fn schemas(session: &Session, filter: &Filter<'_>) -> Result<Vec<Schema>> {
    let condition = Filter { table: Name::Any, ..*filter }.condition(NAMES);
    let sql =
        format!("select database_name, schema_name from pg_catalog.svv_all_schemas where {condition} order by 1, 2");
    rows(session, &sql, |row| Schema { database: row.text(), name: row.text() }).await
}

pub async fn tables(session: &Session, filter: &Filter<'_>) -> Result<Vec<Table>> {
    let sql = format!(
        "select database_name, schema_name, table_name, \
        case when schema_name in ('pg_catalog', 'information_schema') then 'SYSTEM TABLE' else table_type end \
        from pg_catalog.svv_all_tables where {} order by 1, 2, 3",
        filter.condition(NAMES)
    );
    rows(session, &sql, |row| Table { database: row.text(), schema: row.text(), name: row.text(), kind: row.text() })
        .await
}

/// By schema, table and position.
pub async fn columns(session: &Session, filter: &Filter<'_>) -> Result<Vec<Column>> {
    let sql = format!(
        "select schema_name, table_name, column_name, data_type, nvl(character_maximum_length, numeric_precision), \
        numeric_scale, is_nullable, column_default, remarks \
        from pg_catalog.svv_all_columns where {} order by 1, 2, ordinal_position",
        filter.condition(NAMES)
    );
    let column = |row: &mut Row| Column {
        schema: row.text(),
        table: row.text(),
        name: row.text(),
        ty: types::named(&row.text(), row.number(), row.number()),
        nullable: row.text() != "NO",
        default: row.optional_text(),
        comment: row.optional_text(),
    };
    rows(session, &sql, column).await
}

async fn rows<T>(session: &Session, sql: &str, read: fn(&mut Row) -> T) -> Result<Vec<T>> {
    Ok(session.run(sql, Vec::new()).await?.rows.into_iter().map(|row| read(&mut Row(row.into_iter()))).collect())
}

/// Gives a row's values from left to right.
struct Row(std::vec::IntoIter<Value>);

impl Row {
    fn optional_text(&mut self) -> Option<String> {
        if let Some(Value::Text(text)) = self.0.next() { Some(text) } else { None }
    }

    fn text(&mut self) -> String {
        self.optional_text().unwrap_or_default()
    }

    fn number(&mut self) -> i32 {
        if let Some(Value::Int(number)) = self.0.next() { number as i32 } else { 0 }
    }
}
