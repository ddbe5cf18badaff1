//! Finds what a listing is of. What the user does not see does not exist.

use std::sync::Arc;

use slipher_binder::Subject;
use slipher_catalog::{Grantee, Object, Schema};
use slipher_error::{Result, bail, err};
use slipher_parser::Listed;

use crate::model::{Entry, Routine, Viewer};
use crate::{State, names};

/// An object, with those of its forms that apply.
pub(crate) struct Focus {
    /// In the object's database.
    pub viewer: Arc<Viewer>,
    pub object: Option<Object>,
    pub schema: Option<Arc<Schema>>,
    pub relation: Option<Arc<Entry>>,
    pub routine: Option<Arc<Routine>>,
    pub grantee: Option<Grantee>,
}

impl Focus {
    pub fn of(state: &State, Subject { kind, path, arguments, grantee }: &Subject) -> Result<Self> {
        let mut focus = Self {
            viewer: state.viewer(),
            object: None,
            schema: None,
            relation: None,
            routine: None,
            grantee: *grantee,
        };
        let Some(kind) = kind else { return Ok(focus) };
        let mut parts: Vec<&str> = path.iter().map(String::as_str).collect();
        let name = if matches!(kind, Listed::Database | Listed::Schema) { None } else { parts.pop() };
        let schema = if *kind == Listed::Database { None } else { parts.pop() };
        match parts[..] {
            [] => {}
            [database] => focus.enter_database(database)?,
            _ => bail!(SYNTAX_ERROR, "improper qualified name (too many dotted names)"),
        }
        schema.map(|schema| focus.enter_schema(schema)).transpose()?;
        match (kind, name) {
            (Listed::Relation, name) => focus.find_relation(state, name.unwrap_or_default())?,
            (_, Some(name)) => focus.find_routine(name, arguments, *kind == Listed::Procedure)?,
            _ => {}
        }
        Ok(focus)
    }

    fn enter_database(&mut self, name: &str) -> Result<()> {
        let database = self.viewer.catalog.database_named(name);
        let id = database.ok_or_else(|| err!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist"))?.id;
        (self.viewer, self.object) = (self.viewer.within(id), Some(Object::Database(id)));
        Ok(())
    }

    fn enter_schema(&mut self, name: &str) -> Result<()> {
        let schema = self.viewer.schemas().into_iter().find(|schema| schema.name == name);
        let schema = schema.ok_or_else(|| err!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"))?;
        (self.object, self.schema) = (Some(Object::Schema(schema.id)), Some(schema));
        Ok(())
    }

    fn find_relation(&mut self, state: &State, name: &str) -> Result<()> {
        let external =
            |schema| state.external_entries(&self.viewer, schema).into_iter().find(|table| table.name == name);
        let found = self.viewer.class_named(self.schema.as_ref().map(|schema| schema.name.as_str()), name);
        let found = found.or_else(|| self.schema.as_ref().and_then(external));
        let entry = found.ok_or_else(|| err!(UNDEFINED_TABLE, "relation \"{name}\" does not exist"))?;
        (self.object, self.relation) = (Some(Object::Relation(entry.relation.id())), Some(entry));
        Ok(())
    }

    fn find_routine(&mut self, name: &str, arguments: &[String], is_procedure: bool) -> Result<()> {
        let matches = |routine: &Arc<Routine>| {
            let in_schema = match &self.schema {
                Some(schema) => schema.id == routine.schema.id,
                None => self.viewer.is_on_path(routine.schema.id),
            };
            let types = arguments.iter().map(|ty| names::type_oid(ty));
            in_schema
                && routine.name == name
                && routine.is_procedure == is_procedure
                && routine.input_types().map(Some).eq(types)
        };
        let Some(routine) = self.viewer.routines().into_iter().find(matches) else {
            let kind = if is_procedure { "procedure" } else { "function" };
            bail!(UNDEFINED_FUNCTION, "{kind} {name}({}) does not exist", arguments.join(", "));
        };
        (self.object, self.routine) = (Some(Object::Routine(routine.oid)), Some(routine));
        Ok(())
    }
}
