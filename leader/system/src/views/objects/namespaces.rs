//! The databases, schemas and routines of the whole cluster.

use slipher_types::SqlType::Varchar;

use crate::State;
use crate::definition::{Definition, column, null};
use crate::model::{DatabaseRow, RoutineRow, SchemaRow};
use crate::views::columns::{of_database, of_routine, of_schema};
use crate::views::{NAME, TEXT, text};

pub(super) static DATABASES: Definition<DatabaseRow> = Definition {
    name: "svv_redshift_databases",
    doc: "The cluster's databases.",
    rows: |state| state.viewer().database_rows(),
    columns: &[
        of_database::OWN_NAME,
        of_database::OWNER,
        of_database::KIND,
        of_database::GRANTS,
        null("database_options", TEXT),
        of_database::ISOLATION,
    ],
};

pub(super) static ALL_SCHEMAS: Definition<SchemaRow> = Definition {
    name: "svv_all_schemas",
    doc: "The schemas of all databases.",
    rows: schemas,
    columns: &[
        of_schema::DATABASE,
        of_schema::OWN_NAME,
        of_schema::OWNER,
        of_schema::KIND,
        of_schema::GRANTS,
        null("source_database", NAME),
        null("schema_option", TEXT),
    ],
};

pub(super) static SCHEMAS: Definition<SchemaRow> = Definition {
    name: "svv_redshift_schemas",
    doc: "The same, without external ones.",
    rows: |state| schemas(state).into_iter().filter(|row| !row.is_external()).collect(),
    columns: &[
        of_schema::DATABASE,
        of_schema::OWN_NAME,
        of_schema::OWNER,
        of_schema::KIND,
        of_schema::GRANTS,
        null("schema_option", TEXT),
    ],
};

pub(super) static ROUTINES: Definition<RoutineRow> = Definition {
    name: "svv_redshift_functions",
    doc: "The functions and procedures of all databases.",
    rows: |state| state.viewer().everywhere().iter().flat_map(|viewer| viewer.routine_rows()).collect(),
    columns: &[
        of_routine::DATABASE,
        of_routine::SCHEMA,
        of_routine::OWN_NAME,
        column("function_type", Varchar(32), "REGULAR FUNCTION or STORED PROCEDURE.", |(_, it)| {
            text(if it.is_procedure { "STORED PROCEDURE" } else { "REGULAR FUNCTION" })
        }),
        of_routine::ARGUMENTS.named("argument_type"),
        of_routine::RESULT.named("result_type"),
    ],
};

fn schemas(state: &State) -> Vec<SchemaRow> {
    state.viewer().everywhere().iter().flat_map(|viewer| viewer.schema_rows()).collect()
}
