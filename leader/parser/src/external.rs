//! The statements about external schemas and tables.

use sqlparser::ast::{Ident, ObjectName, Query};

use crate::DropObjects;

/// Names and values, as in `('numRows' = '170000')`.
pub type Pairs = Vec<(String, String)>;

/// A partition, by the value of each key.
pub type PartitionSpec = Vec<(Ident, String)>;

pub enum ExternalStatement {
    CreateSchema(CreateExternalSchema),
    /// DROP SCHEMA with DROP EXTERNAL DATABASE.
    DropSchemas(DropObjects),
    CreateTable(CreateExternalTable),
    /// The forms that no other table has.
    AlterTable(ObjectName, ExternalAlteration),
    ShowTable(ObjectName),
}

pub struct CreateExternalSchema {
    pub name: Ident,
    pub if_not_exists: bool,
    /// What follows FROM, such as `HIVE METASTORE`.
    pub source: &'static str,
    /// Such as `DATABASE` and `URI`, each at most once.
    pub options: Vec<(&'static str, String)>,
    pub creates_database: bool,
}

pub struct CreateExternalTable {
    pub name: ObjectName,
    pub if_not_exists: bool,
    pub content: ExternalContent,
    pub format: ExternalFormat,
    pub location: String,
    pub properties: Pairs,
}

pub enum ExternalContent {
    /// Each with the text of its type.
    Columns {
        columns: Vec<(Ident, String)>,
        partition_keys: Vec<(Ident, String)>,
    },
    Query {
        query: Box<Query>,
        partition_keys: Vec<Ident>,
    },
}

pub struct ExternalFormat {
    pub stored_as: StoredAs,
    pub serde: Option<String>,
    /// ROW FORMAT DELIMITED's clauses are here too, under Hive's names.
    pub serde_properties: Pairs,
}

pub enum StoredAs {
    Named(&'static str),
    Classes { input: String, output: String },
}

pub enum ExternalAlteration {
    AddPartitions { partitions: Vec<(PartitionSpec, Option<String>)>, if_not_exists: bool },
    DropPartition { partition: PartitionSpec, if_exists: bool },
    SetLocation { partition: Option<PartitionSpec>, location: String },
    SetFileFormat(&'static str),
    SetProperties(Pairs),
    AddColumn(Ident, String),
}
