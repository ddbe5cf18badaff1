//! Functions and procedures.

use slipher_types::SqlType::Integer;

use super::{Focus, Listing};
use crate::State;
use crate::definition::{Column, column};
use crate::model::{Parameter, RoutineRow};
use crate::views::columns::{of_parameter, of_routine};
use crate::views::int;

const OF_SCHEMA: &str = " FROM SCHEMA [database.]schema [LIKE pattern] [LIMIT n]";
const OF_ROUTINE: &str = " [[database.]schema.]name([type [, ...]]) [LIKE pattern] [LIMIT n]";

pub(super) static FUNCTIONS: Listing<RoutineRow> = Listing {
    name: "SHOW FUNCTIONS",
    usage: OF_SCHEMA,
    doc: "A schema's functions.",
    rows: |_, focus| routines(focus, false),
    columns: &routine_columns("function_name"),
};

pub(super) static PROCEDURES: Listing<RoutineRow> = Listing {
    name: "SHOW PROCEDURES",
    usage: OF_SCHEMA,
    doc: "A schema's procedures.",
    rows: |_, focus| routines(focus, true),
    columns: &routine_columns("procedure_name"),
};

pub(super) static FUNCTION_PARAMETERS: Listing<Parameter> = Listing {
    name: "SHOW PARAMETERS OF FUNCTION",
    usage: OF_ROUTINE,
    doc: "A function's result, at position 0, and its arguments.",
    rows: parameters,
    columns: &parameter_columns("function_name"),
};

pub(super) static PROCEDURE_PARAMETERS: Listing<Parameter> = Listing {
    name: "SHOW PARAMETERS OF PROCEDURE",
    usage: OF_ROUTINE,
    doc: "A procedure's arguments.",
    rows: parameters,
    columns: &parameter_columns("procedure_name"),
};

const fn routine_columns(name: &'static str) -> [Column<RoutineRow>; 6] {
    use of_routine::*;
    let count: Column<RoutineRow> =
        column("number_of_arguments", Integer, "Its inputs.", |(_, it)| int(it.input_types().count() as u64));
    [DATABASE, SCHEMA, OWN_NAME.named(name), count, ARGUMENTS, RESULT]
}

const fn parameter_columns(name: &'static str) -> [Column<Parameter>; 10] {
    use of_parameter::*;
    [DATABASE, SCHEMA, ROUTINE.named(name), OWN_NAME, POSITION, MODE, TYPE, LENGTH, PRECISION, SCALE]
}

fn routines(focus: &Focus, are_procedures: bool) -> Vec<RoutineRow> {
    let mut rows = focus.viewer.routine_rows();
    let schema = focus.schema.as_ref().map(|schema| schema.id);
    rows.retain(|(_, routine)| routine.is_procedure == are_procedures && Some(routine.schema.id) == schema);
    rows
}

fn parameters(_: &State, focus: &Focus) -> Vec<Parameter> {
    focus.routine.iter().flat_map(|routine| routine.parameters(&focus.viewer)).collect()
}
