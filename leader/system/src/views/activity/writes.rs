use serde::{Deserialize, Serialize};
use slipher_history::Event;
use slipher_types::SqlType::{BigInt, Integer, Timestamp, Varchar};

use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

/// A statement has added rows to a table, or deleted some.
#[derive(Serialize, Deserialize)]
pub struct WriteStep {
    pub user: u32,
    pub query: u64,
    pub table: u32,
    pub table_name: String,
    pub deletes: bool,
    pub rows: u64,
    pub start: i64,
    pub end: i64,
}

impl Event for WriteStep {
    const LOG: &'static str = "write-steps";
}

pub(super) static DETAIL: Definition<WriteStep> = Definition {
    name: "sys_query_detail",
    doc: "The steps of recent statements that changed rows, whether or not they committed. An UPDATE has both kinds.\n\
          Superusers see all rows, and others their own.",
    rows: |state| {
        let sees_all = state.is_superuser();
        state.events::<WriteStep>().into_iter().filter(|step| sees_all || step.user == state.user.0).collect()
    },
    columns: &[
        column("user_id", Integer, "Who ran the statement.", |step| int(step.user)),
        column("query_id", BigInt, "As in `sys_query_history`.", |step| int(step.query)),
        column("step_name", Varchar(16), "insert or delete.", |step| {
            text(if step.deletes { "delete" } else { "insert" })
        }),
        column("table_id", Integer, "The table.", |step| int(step.table)),
        column("table_name", NAME, "Its name at the time.", |step| text(&step.table_name)),
        column("start_time", Timestamp, "When the statement started.", |step| step.start.into()),
        column("end_time", Timestamp, "When its rows were written.", |step| step.end.into()),
        column("duration", BigInt, "Microseconds between the two.", |step| (step.end - step.start).into()),
        column("output_rows", BigInt, "The rows added or deleted.", |step| int(step.rows)),
    ],
};
