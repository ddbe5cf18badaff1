//! The SQL standard's `information_schema`, of the current database.

mod constraints;
mod privileges;
pub(super) mod relations;
mod routines;

use crate::definition::Family;
use crate::model::built_in::STANDARD_SCHEMA;

pub(super) static FAMILY: Family = Family {
    schema: STANDARD_SCHEMA,
    ..Family::new(
        "In `information_schema`",
        &[
            &relations::SCHEMAS,
            &relations::TABLES,
            &relations::VIEWS,
            &relations::VIEW_USES,
            &relations::COLUMNS,
            &constraints::KEYS,
            &constraints::KEY_COLUMNS,
            &constraints::USED_COLUMNS,
            &constraints::REFERENCES,
            &privileges::TABLES,
            &privileges::ROLE_TABLES,
            &privileges::COLUMNS,
            &routines::ROUTINES,
            &routines::PARAMETERS,
        ],
    )
    .read_committed()
};
