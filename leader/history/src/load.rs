//! What is kept of a COPY. It is logged when the statement ends, whatever becomes of its transaction.

use serde::{Deserialize, Serialize};

use crate::Event;

/// What all of a load's events share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoadId {
    pub query: u64,
    pub transaction: u64,
    pub session: i32,
    pub user: u32,
    pub table: u32,
    /// 0 outside a copy job.
    pub job: u64,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoadRecord {
    pub id: LoadId,
    pub database: String,
    pub table: String,
    pub url: String,
    pub format: String,
    pub is_completed: bool,
    pub rows: u64,
    pub errors: u64,
    pub files: u64,
    pub bytes: u64,
}

/// The part of a file that one node loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadedFile {
    pub id: LoadId,
    pub url: String,
    pub format: String,
    pub slice: u32,
    pub rows: u64,
    pub errors: u64,
    pub offset: u64,
    pub is_partial: bool,
}

/// A row that did not load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadError {
    pub id: LoadId,
    pub database: String,
    pub url: String,
    pub slice: u32,
    pub line: u64,
    /// These three are empty where no column is at fault.
    pub column: String,
    pub column_type: String,
    pub column_length: String,
    pub position: u32,
    pub raw_line: String,
    pub raw_value: String,
    pub code: u16,
    pub reason: String,
    /// Of the piece of the file that held it.
    pub offset: u64,
    pub is_partial: bool,
}

impl Event for LoadRecord {
    const LOG: &'static str = "loads";
}

impl Event for LoadedFile {
    const LOG: &'static str = "loaded-files";
}

impl Event for LoadError {
    const LOG: &'static str = "load-errors";
}
