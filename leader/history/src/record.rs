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
    /// The queues that it has been in. There are none if it needed no compute node.
    pub visits: Vec<Visit>,
}

/// A query's time in one queue of workload management.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visit {
    pub class: u16,
    pub queue: Box<str>,
    pub slots: u32,
    /// `None` in a manual queue.
    pub priority: Option<Box<str>>,
    pub estimated_bytes: u64,
    pub entered: i64,
    pub started: Option<i64>,
    /// `None` while it is there, and if the query was cancelled.
    pub left: Option<i64>,
    pub was_evicted: bool,
    pub scaling_group: Option<u32>,
    /// Whether it has given up its slots for now, because nobody reads its rows.
    pub is_unread: bool,
}

impl Visit {
    /// In microseconds, for a query that had ended by `until` or is looked at then.
    pub fn waited(&self, until: i64) -> i64 {
        self.started.or(self.left).unwrap_or(until) - self.entered
    }
}

impl QueryRecord {
    pub fn is_queued(&self) -> bool {
        self.end.is_none() && self.visits.last().is_some_and(|visit| visit.started.or(visit.left).is_none())
    }

    /// In microseconds.
    pub fn queue_time(&self) -> i64 {
        self.visits.iter().map(|visit| visit.waited(self.end.unwrap_or_else(now))).sum()
    }

    pub fn was_scaled(&self) -> bool {
        self.visits.last().is_some_and(|visit| visit.scaling_group.is_some())
    }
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
