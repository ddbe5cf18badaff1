//! What the binder asks of the system views and the catalog functions, which lie above it.

use std::sync::Arc;

use slipher_catalog::{ExternalTable, Grantee, SchemaId};
use slipher_error::Result;
use slipher_plan::{Cells, Lookup};
use slipher_types::SqlType;

use crate::ResultColumn;

/// Each answer is as the session's user sees things now. The defaults are for a catalog that has none of these.
pub trait SystemViews {
    /// A name without a schema is first looked for in `pg_catalog`.
    fn read(&self, _schema: &str, _name: &str) -> Result<Option<SystemView>> {
        Ok(None)
    }

    /// The rows of a SHOW statement, such as `SHOW TABLES`, or of a function that gives a table.
    fn list(&self, _name: &str, _subject: &Subject) -> Result<Option<SystemView>> {
        Ok(None)
    }

    fn function(&self, _name: &str, _arguments: usize) -> Option<SystemFunction> {
        None
    }

    /// A table of an external schema's data catalog.
    fn external_table(&self, _: SchemaId, _: &str) -> Option<Arc<ExternalTable>> {
        None
    }

    /// The schemas of the system views.
    fn schemas(&self) -> Vec<SystemSchema> {
        Vec::new()
    }
}

impl SystemViews for () {}

pub struct SystemView {
    pub rows: usize,
    pub columns: Vec<(ResultColumn, Cells)>,
}

/// What a listing is of.
#[derive(Default)]
pub struct Subject {
    pub kind: Option<slipher_parser::Listed>,
    /// The parts of its name.
    pub path: Vec<String>,
    /// The names of a routine's types.
    pub arguments: Vec<String>,
    /// Whose grants are asked for.
    pub grantee: Option<Grantee>,
}

pub struct SystemFunction {
    pub parameters: &'static [SystemParameter],
    pub returns: SqlType,
    pub lookup: Lookup,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SystemParameter {
    Integer,
    Text,
    /// An OID, or a name as `regclass` reads it.
    Relation,
    /// A BOOLEAN that asks for a pretty layout. There is only one layout, so the function does not get it.
    Pretty,
}

pub struct SystemSchema {
    pub name: String,
    pub oid: u32,
    /// With their OIDs.
    pub views: Vec<(String, u32)>,
}
