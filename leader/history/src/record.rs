//! What is kept of a query.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub const TEXT_BYTES: u16 = 4000;
pub const ERROR_BYTES: u16 = 512;
pub const LABEL_BYTES: u16 = 320;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryRecord {
    /// Unique in the cluster.
    pub id: u64,
    /// The id of its transaction's first query.
    pub transaction: u64,
    pub session: i32,
    pub user_id: u32,
    pub user: Box<str>,
    pub database: Box<str>,
    pub label: Box<str>,
    /// SELECT, INSERT, COPY and so on.
    pub kind: Box<str>,
    /// Without passwords and keys.
    pub text: Box<str>,
    pub status: Status,
    /// Times are as [`now`] gives them.
    pub start: i64,
    pub planned: Option<i64>,
    pub end: Option<i64>,
    /// Returned or written.
    pub rows: u64,
    pub result_cache_hit: bool,
    pub error: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Running,
    Success,
    Failed,
    Canceled,
}

impl crate::Event for QueryRecord {
    const LOG: &'static str = "queries";
}

/// Microseconds since 1970 UTC.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

/// The whole characters of `text` that fit in `bytes`.
pub fn cut(text: &str, bytes: u16) -> Box<str> {
    text[..text.floor_char_boundary(bytes.into())].into()
}
