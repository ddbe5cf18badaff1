//! Queries in their queues.

use slipher_history::{QueryRecord, Visit, now};
use slipher_plan::Priority;
use slipher_types::SqlType::{BigInt, Integer, Timestamp, Varchar};
use slipher_workload::waiting_order;

use crate::State;
use crate::definition::{Column, Definition, column};
use crate::views::{NAME, int, text};

#[derive(Clone)]
pub(super) struct Row {
    user: u32,
    transaction: u64,
    query: u64,
    visit: Visit,
    /// When it left the queue, or else now.
    until: i64,
    /// Among those that wait in its queue, from 0.
    position: u32,
}

impl Row {
    fn new(query: &QueryRecord, visit: &Visit) -> Self {
        let until = visit.left.or(query.end).unwrap_or_else(now);
        Self {
            user: query.user_id,
            transaction: query.transaction,
            query: query.id,
            visit: visit.clone(),
            until,
            position: 0,
        }
    }

    fn waited(&self) -> i64 {
        self.visit.waited(self.until)
    }

    fn ran(&self) -> i64 {
        self.visit.started.map_or(0, |started| self.until - started)
    }
}

/// In the order in which those that wait will be served.
fn present(state: &State) -> Vec<Row> {
    let visits = state.activity().queries.iter().filter_map(|query| Some(Row::new(query, query.visits.last()?)));
    let mut rows: Vec<_> = visits.filter(|row| row.visit.left.is_none()).collect();
    rows.sort_by_key(|Row { visit, .. }| {
        let priority = visit.priority.as_deref().and_then(Priority::named).unwrap_or_default();
        (visit.class, visit.started.is_some(), waiting_order(priority, visit.entered))
    });
    for queue in rows.chunk_by_mut(|a, b| a.visit.class == b.visit.class) {
        queue.iter_mut().zip(0..).for_each(|(row, position)| row.position = position);
    }
    rows.retain(|row| state.sees(row.user));
    rows
}

const XID: Column<Row> = column("xid", BigInt, "Its transaction.", |row| int(row.transaction));
const TASK: Column<Row> = column("task", BigInt, "The same as `query`.", |row| int(row.query));
const QUERY: Column<Row> = column("query", BigInt, "Its id.", |row| int(row.query));
const CLASS: Column<Row> = column("service_class", Integer, "Its queue.", |row| int(row.visit.class));
const SLOTS: Column<Row> = column("slot_count", Integer, "The slots that it takes.", |row| int(row.visit.slots));
const QUEUE_TIME: Column<Row> = column("queue_time", BigInt, "Microseconds of waiting.", |row| int(row.waited()));
const EXEC_TIME: Column<Row> = column("exec_time", BigInt, "Microseconds of running.", |row| int(row.ran()));
const PRIORITY: Column<Row> = column("query_priority", Varchar(20), "Such as Normal. n/a in a manual queue.", |row| {
    text(row.visit.priority.as_deref().unwrap_or("n/a"))
});

pub(super) static STATE: Definition<Row> = Definition {
    name: "stv_wlm_query_state",
    doc: "The queries that wait or run, on any leader. Superusers see all rows, and others their own.",
    rows: present,
    columns: &[
        XID,
        TASK,
        QUERY,
        CLASS,
        SLOTS,
        column("wlm_start_time", Timestamp, "When it entered the queue.", |row| row.visit.entered.into()),
        column("state", Varchar(16), "QueuedWaiting, Running, or Returning while nobody reads its rows.", |row| {
            text(match row.visit.started {
                None => "QueuedWaiting",
                Some(_) if row.visit.is_unread => "Returning",
                Some(_) => "Running",
            })
        }),
        QUEUE_TIME,
        EXEC_TIME,
        PRIORITY,
    ],
};

pub(super) static WAITING: Definition<Row> = Definition {
    name: "stv_wlm_query_queue_state",
    doc: "Those of them that wait.",
    rows: |state| present(state).into_iter().filter(|row| row.visit.started.is_none()).collect(),
    columns: &[
        CLASS,
        column("position", Integer, "0 for the next to run.", |row| int(row.position)),
        TASK,
        QUERY,
        SLOTS,
        column("start_time", Timestamp, "When it entered the queue.", |row| row.visit.entered.into()),
        QUEUE_TIME,
    ],
};

pub(super) static RUNNING: Definition<Row> = Definition {
    name: "stv_wlm_query_task_state",
    doc: "Those of them that run.",
    rows: |state| present(state).into_iter().filter(|row| row.visit.started.is_some()).collect(),
    columns: &[
        CLASS,
        TASK,
        QUERY,
        SLOTS,
        column("start_time", Timestamp, "When it started to run.", |row| row.visit.started.into()),
        EXEC_TIME,
    ],
};

pub(super) static FINISHED: Definition<Row> = Definition {
    name: "stl_wlm_query",
    doc: "A row for each queue that each finished query was in. Superusers see all rows, and others their own.",
    rows: |state| {
        let queries = state.history().iter().filter(|query| query.end.is_some() && state.sees(query.user_id));
        queries.flat_map(|query| query.visits.iter().map(|visit| Row::new(query, visit))).collect()
    },
    columns: &[
        column("userid", Integer, "Who ran it.", |row| int(row.user)),
        XID,
        TASK,
        QUERY,
        CLASS,
        SLOTS,
        column("service_class_start_time", Timestamp, "When it entered the queue.", |row| row.visit.entered.into()),
        column("queue_start_time", Timestamp, "The same.", |row| row.visit.entered.into()),
        column("queue_end_time", Timestamp, "When its wait ended.", |row| (row.visit.entered + row.waited()).into()),
        column("total_queue_time", BigInt, "Microseconds of waiting.", |row| int(row.waited())),
        column("exec_start_time", Timestamp, "When it started to run, if it did.", |row| row.visit.started.into()),
        column("exec_end_time", Timestamp, "When it stopped.", |row| row.visit.started.map(|_| row.until).into()),
        column("total_exec_time", BigInt, "Microseconds of running.", |row| int(row.ran())),
        column("service_class_end_time", Timestamp, "When it left the queue.", |row| row.until.into()),
        column("final_state", Varchar(16), "Completed, or Evicted if it went to another queue.", |row| {
            text(if row.visit.was_evicted { "Evicted" } else { "Completed" })
        }),
        column("est_peak_mem", BigInt, "The bytes that it was expected to need.", |row| {
            int(row.visit.estimated_bytes.min(i64::MAX as u64))
        }),
        PRIORITY,
        column("service_class_name", NAME, "The queue's name.", |row| text(&row.visit.queue)),
    ],
};
