//! Functions and procedures.

use slipher_types::SqlType::Varchar;
use slipher_types::Value;

use crate::definition::{Definition, column};
use crate::model::{Parameter, RoutineRow};
use crate::views::columns::{of_parameter, of_routine};
use crate::views::{TEXT, text};

pub(super) static ROUTINES: Definition<RoutineRow> = Definition {
    name: "routines",
    doc: "The functions and procedures that users have made.",
    rows: |state| state.viewer().routine_rows(),
    columns: &[
        of_routine::DATABASE.named("specific_catalog"),
        of_routine::SCHEMA.named("specific_schema"),
        column("specific_name", Varchar(256), "Its name and its OID.", |(_, it)| Value::Text(it.specific_name())),
        of_routine::DATABASE.named("routine_catalog"),
        of_routine::SCHEMA.named("routine_schema"),
        of_routine::OWN_NAME.named("routine_name"),
        column("routine_type", Varchar(16), "FUNCTION or PROCEDURE.", |(_, it)| {
            text(if it.is_procedure { "PROCEDURE" } else { "FUNCTION" })
        }),
        of_routine::RESULT.named("data_type"),
        column("routine_definition", TEXT, "As `prosrc` in `pg_proc`.", |(_, it)| it.body.as_deref().into()),
        column("external_language", Varchar(16), "SQL or PLPGSQL.", |(_, it)| {
            text(if it.is_procedure { "PLPGSQL" } else { "SQL" })
        }),
        column("security_type", Varchar(8), "DEFINER or INVOKER.", |(_, it)| {
            text(if it.is_security_definer { "DEFINER" } else { "INVOKER" })
        }),
    ],
};

pub(super) static PARAMETERS: Definition<Parameter> = Definition {
    name: "parameters",
    doc: "Their arguments.",
    rows: |state| {
        let viewer = state.viewer();
        viewer.routines().iter().flat_map(|routine| routine.parameters(&viewer)).filter(|it| it.number > 0).collect()
    },
    columns: &[
        of_parameter::DATABASE.named("specific_catalog"),
        of_parameter::SCHEMA.named("specific_schema"),
        column("specific_name", Varchar(256), "As in `routines`.", |it| Value::Text(it.routine.specific_name())),
        of_parameter::POSITION,
        of_parameter::MODE.named("parameter_mode"),
        of_parameter::OWN_NAME,
        of_parameter::TYPE,
        of_parameter::LENGTH,
        of_parameter::PRECISION,
        of_parameter::SCALE,
    ],
};
