//! What the planner knows of a table's values.
//!
//! Each segment carries a sketch of every column and a random sample of its rows, made as it was written. Both merge,
//! so a table's statistics are always current, except that they cover deleted rows until those are rewritten away.

mod cache;
mod sketch;
mod summary;

pub use cache::StatisticsCache;
use serde::{Deserialize, Serialize};
pub(crate) use sketch::Sketch;
use slipher_catalog::ColumnId;
use slipher_vector::Vector;

use crate::segment::chunk::Chunk;

pub(crate) const SAMPLE_ROWS: usize = 2048;
/// A segment's sample ends at the row that takes it past this size.
pub(crate) const SAMPLE_BYTES: usize = 4 << 20;

/// In a segment, with an item for each of its columns.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredStatistics {
    pub sketches: Vec<Sketch>,
    /// In random order.
    pub sample: Vec<Chunk>,
}

#[derive(Clone, Debug, Default)]
pub struct TableStatistics {
    pub rows: u64,
    /// The length of each column's sample: all rows of a small table, and otherwise about two thousand.
    pub sample_rows: usize,
    columns: Vec<ColumnStatistics>,
}

#[derive(Clone, Debug)]
struct ColumnStatistics {
    id: ColumnId,
    distinct: f64,
    sample: Option<Vector>,
}

impl TableStatistics {
    /// For a table without segments. Each column has its number of different values, and perhaps a sample.
    pub fn estimated(rows: u64, sample_rows: usize, columns: Vec<(ColumnId, f64, Option<Vector>)>) -> Self {
        let columns = columns.into_iter().map(|(id, distinct, sample)| ColumnStatistics { id, distinct, sample });
        Self { rows, sample_rows, columns: columns.collect() }
    }

    /// The number of different values other than NULL, with a standard error of 1.6%.
    pub fn distinct(&self, column: ColumnId) -> Option<f64> {
        self.column(column).map(|column| column.distinct)
    }

    /// The same rows in every column. Each row of the table is equally likely to be among them.
    pub fn sample(&self, column: ColumnId) -> Option<&Vector> {
        self.column(column)?.sample.as_ref()
    }

    fn column(&self, id: ColumnId) -> Option<&ColumnStatistics> {
        self.columns.iter().find(|column| column.id == id)
    }
}
