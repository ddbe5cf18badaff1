use slipher_history::LoadError;
use slipher_types::SqlType::{BigInt, Integer, Timestamp, Varchar};

use super::{fitted, visible};
use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

pub(super) static ERRORS: Definition<LoadError> = Definition {
    name: "stl_load_errors",
    doc: "The first 1,000 bad rows of each COPY of the last seven days, whether or not it failed.",
    rows: |state| visible(state, |error: &LoadError| &error.id),
    columns: &[
        column("userid", Integer, "Who ran it.", |error| int(error.id.user)),
        column("slice", Integer, "The task that read the row, from 0.", |error| int(error.slice)),
        column("tbl", Integer, "The table's id.", |error| int(error.id.table)),
        column("starttime", Timestamp, "When the COPY started.", |error| error.id.start.into()),
        column("session", Integer, "The session's `pg_backend_pid()`.", |error| int(error.id.session)),
        column("query", BigInt, "The COPY's `pg_last_copy_id()`.", |error| int(error.id.query)),
        column("filename", Varchar(1024), "The file's URL.", |error| fitted(&error.url, 1024)),
        column("line_number", BigInt, "Where the row starts, from 1, or 0 for the whole file.", |e| int(e.line)),
        column("colname", NAME, "The column, if one is at fault.", |error| text(&error.column)),
        column("type", Varchar(32), "Its type.", |error| text(&error.column_type)),
        column("col_length", Varchar(10), "Its length, or precision and scale.", |error| text(&error.column_length)),
        column("position", Integer, "Where in the row the value starts, from 0.", |error| int(error.position)),
        column("raw_line", Varchar(1024), "The row's start.", |error| text(&error.raw_line)),
        column("raw_field_value", Varchar(1024), "The value's start.", |error| text(&error.raw_value)),
        column("err_code", Integer, "Redshift's number for the kind of fault.", |error| int(error.code)),
        column("err_reason", Varchar(512), "The cause.", |error| fitted(&error.reason, 512)),
        column("is_partial", Integer, "1 if the file was split between tasks.", |error| int(error.is_partial)),
        column("start_offset", BigInt, "Where in the file the task's piece starts.", |error| int(error.offset)),
        column("copy_job_id", BigInt, "Its copy job, or 0.", |error| int(error.id.job)),
    ],
};

pub(super) static DETAIL: Definition<LoadError> = Definition {
    name: "sys_load_error_detail",
    doc: "The rows of `stl_load_errors`, under other names.",
    rows: ERRORS.rows,
    columns: &[
        column("user_id", Integer, "Who ran it.", |error| int(error.id.user)),
        column("query_id", BigInt, "The COPY's `pg_last_copy_id()`.", |error| int(error.id.query)),
        column("transaction_id", BigInt, "As in `sys_query_history`.", |error| int(error.id.transaction)),
        column("session_id", Integer, "The session's `pg_backend_pid()`.", |error| int(error.id.session)),
        column("database_name", NAME, "The session's database.", |error| text(&error.database)),
        column("table_id", Integer, "The table's id.", |error| int(error.id.table)),
        column("start_time", Timestamp, "When the COPY started.", |error| error.id.start.into()),
        column("file_name", Varchar(1024), "The file's URL.", |error| fitted(&error.url, 1024)),
        column("line_number", BigInt, "Where the row starts, from 1, or 0 for the whole file.", |e| int(e.line)),
        column("column_name", NAME, "The column, if one is at fault.", |error| text(&error.column)),
        column("column_type", Varchar(32), "Its type.", |error| text(&error.column_type)),
        column("column_length", Varchar(10), "Its length, or precision and scale.", |e| text(&e.column_length)),
        column("position", Integer, "Where in the row the value starts, from 0.", |error| int(error.position)),
        column("error_code", Integer, "Redshift's number for the kind of fault.", |error| int(error.code)),
        column("error_message", Varchar(512), "The cause.", |error| fitted(&error.reason, 512)),
    ],
};
