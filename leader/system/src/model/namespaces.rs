//! Databases and schemas, as rows.

use std::sync::Arc;

use slipher_catalog::{Database, Object, Schema};
use slipher_types::Value;

use super::Viewer;

pub struct DatabaseRow {
    pub viewer: Arc<Viewer>,
    pub database: Arc<Database>,
}

pub struct SchemaRow {
    pub viewer: Arc<Viewer>,
    pub schema: Arc<Schema>,
}

impl Viewer {
    pub fn database_rows(self: &Arc<Self>) -> Vec<DatabaseRow> {
        self.databases().into_iter().map(|database| DatabaseRow { viewer: self.clone(), database }).collect()
    }

    pub fn schema_rows(self: &Arc<Self>) -> Vec<SchemaRow> {
        self.schemas().into_iter().map(|schema| SchemaRow { viewer: self.clone(), schema }).collect()
    }
}

impl SchemaRow {
    pub fn acl(&self) -> Value {
        self.viewer.acl(Object::Schema(self.schema.id))
    }

    pub fn is_external(&self) -> bool {
        self.viewer.catalog.is_external(self.schema.id)
    }
}
