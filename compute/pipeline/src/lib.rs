//! The hot path: scans, filters, joins and aggregates as fused pipelines.
//!
//! A pipeline takes morsels from a source, pushes each through its steps (filters, projections, join probes) and ends
//! in a sink: the held side of a join, a table of groups, or the output. Several workers run one pipeline at once, each
//! with steps and a sink of its own, sharing only the source and finished join tables.
//!
//! Nothing is copied between steps. Rows are positions in cached columns, and a value is widened only when an
//! expression needs it. A join's held side is built before the other side is read, so its keys filter the scans there.

mod aggregate;
mod collect;
mod exec;
mod flatten;
mod grouping_sets;
mod held;
mod join;
mod keys;
mod node;
mod recursion;
mod run;
mod scan;
mod shared;
mod sink;
mod sort;
mod source;
mod spill;
mod step;
mod system_rows;
#[cfg(test)]
mod tests;
mod turns;
mod window;
mod worker;

pub use exec::{PipelineExec, Resources};
pub use shared::SharedTables;
pub use sort::ordering;
pub use turns::mark_background_thread;

/// The rows in a batch: few enough for its vectors to stay in the processor's nearest caches.
const BATCH_ROWS: usize = 2048;

/// The rows that a source hands out at once. Its first filter runs on these, on narrow columns.
const MORSEL_ROWS: usize = 16_384;
