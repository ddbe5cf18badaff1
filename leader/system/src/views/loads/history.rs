use slipher_history::{LoadRecord, LoadedFile};
use slipher_types::SqlType::{BigInt, Integer, Timestamp, Varchar};

use super::{fitted, visible};
use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

pub(super) static HISTORY: Definition<LoadRecord> = Definition {
    name: "sys_load_history",
    doc: "Each COPY that has ended in the last seven days, whether or not its transaction committed.",
    rows: |state| visible(state, |load: &LoadRecord| &load.id),
    columns: &[
        column("user_id", Integer, "Who ran it.", |load| int(load.id.user)),
        column("query_id", BigInt, "Its `pg_last_copy_id()`.", |load| int(load.id.query)),
        column("transaction_id", BigInt, "As in `sys_query_history`.", |load| int(load.id.transaction)),
        column("session_id", Integer, "The session's `pg_backend_pid()`.", |load| int(load.id.session)),
        column("database_name", NAME, "The session's database.", |load| text(&load.database)),
        column("status", Varchar(10), "completed or aborted.", |load| {
            text(if load.is_completed { "completed" } else { "aborted" })
        }),
        column("table_name", NAME, "The table's name at the time.", |load| text(&load.table)),
        column("start_time", Timestamp, "When it started.", |load| load.id.start.into()),
        column("end_time", Timestamp, "When it ended.", |load| load.id.end.into()),
        column("duration", BigInt, "Microseconds from start to end.", |load| int(load.id.end - load.id.start)),
        column("data_source", Varchar(1024), "The URL after FROM.", |load| fitted(&load.url, 1024)),
        column("file_format", Varchar(16), "Text, Csv, Json, Avro, Parquet or Orc.", |load| text(&load.format)),
        column("loaded_rows", BigInt, "The rows that it added.", |load| int(load.rows)),
        column("loaded_bytes", BigInt, "The size of its files, if it added rows.", |load| {
            int(if load.rows > 0 { load.bytes } else { 0 })
        }),
        column("source_file_count", Integer, "The files that it found.", |load| int(load.files)),
        column("source_file_bytes", BigInt, "Their size.", |load| int(load.bytes)),
        column("file_count_scanned", Integer, "The files that it read, if it completed.", |load| {
            int(if load.is_completed { load.files } else { 0 })
        }),
        column("file_bytes_scanned", BigInt, "Their size.", |load| int(if load.is_completed { load.bytes } else { 0 })),
        column("error_count", BigInt, "Its bad rows.", |load| int(load.errors)),
        column("copy_job_id", BigInt, "Its copy job, or 0.", |load| int(load.id.job)),
    ],
};

pub(super) static COMMITS: Definition<LoadedFile> = Definition {
    name: "stl_load_commits",
    doc: "Each file, or piece of one, that a completed COPY has loaded in the last seven days, whether or not its \
          transaction committed.",
    rows: |state| visible(state, |file: &LoadedFile| &file.id),
    columns: &[
        column("userid", Integer, "Who ran it.", |file| int(file.id.user)),
        column("query", BigInt, "The COPY's `pg_last_copy_id()`.", |file| int(file.id.query)),
        column("slice", Integer, "The task that read it, from 0.", |file| int(file.slice)),
        column("name", Varchar(1024), "The file's URL.", |file| fitted(&file.url, 1024)),
        column("filename", Varchar(1024), "The same.", |file| fitted(&file.url, 1024)),
        column("byte_offset", BigInt, "The same as `start_offset`.", |file| int(file.offset)),
        column("lines_scanned", BigInt, "Its rows, good and bad.", |file| int(file.rows + file.errors)),
        column("errors", Integer, "Its bad rows.", |file| int(file.errors)),
        column("curtime", Timestamp, "When the COPY ended.", |file| file.id.end.into()),
        column("status", Integer, "1, for loaded.", |_| int(1)),
        column("file_format", Varchar(16), "Text, Csv, Json, Avro, Parquet or Orc.", |file| text(&file.format)),
        column("is_partial", Integer, "1 if the file was split.", |file| int(file.is_partial)),
        column("start_offset", BigInt, "Where in the file the piece starts.", |file| int(file.offset)),
        column("copy_job_id", BigInt, "Its copy job, or 0.", |file| int(file.id.job)),
    ],
};
