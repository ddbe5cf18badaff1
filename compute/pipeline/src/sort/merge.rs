//! The sort of rows that do not fit in memory: sorted runs on disk, merged a frame at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use slipher_error::Result;

use super::{Chunk, Columns, Shape, compare_rows, order};
use crate::spill::{Frame, Spill};

/// A merge holds a frame of each run, and up to three times that as it sorts them.
const FRAME_BYTES: usize = 256 << 10;
const MAX_RUNS: usize = 64;

/// Frames in order.
pub type SortedRun = VecDeque<Frame>;

/// There is at least one chunk.
pub fn write_run(chunks: Vec<Chunk>, shape: &Shape, spill: &Arc<Spill>) -> Result<SortedRun> {
    let columns = Columns::concat(chunks.into_iter().map(|chunk| chunk.unpack_all()).collect(), &shape.fields)?;
    order(&columns, &shape.keys).chunks(frame_rows(&columns)).map(|rows| spill.write(columns.take(rows))).collect()
}

fn frame_rows(columns: &Columns) -> usize {
    (FRAME_BYTES * columns.rows / columns.memory().max(1)).clamp(1, crate::MORSEL_ROWS)
}

/// The rows of several runs, in order.
pub struct Merge {
    shape: Arc<Shape>,
    inputs: Vec<Input>,
}

struct Input {
    rest: SortedRun,
    current: Columns,
    /// The rows of `current` that have been output.
    done: usize,
}

impl Merge {
    /// First merges runs into longer ones, until they are few enough to read at once.
    pub async fn new(runs: Vec<SortedRun>, shape: &Arc<Shape>, spill: &Arc<Spill>) -> Result<Self> {
        let (mut runs, most) = (VecDeque::from(runs), (spill.room() / (8 * FRAME_BYTES)).clamp(4, MAX_RUNS));
        while runs.len() > most {
            let count = most.min(runs.len() - most + 1);
            let (mut merge, mut merged) = (Self::of(runs.drain(..count), shape), SortedRun::new());
            while let Some(columns) = merge.next()? {
                let rows = frame_rows(&columns);
                for start in (0..columns.rows).step_by(rows) {
                    merged.push_back(spill.write(columns.slice(start..columns.rows.min(start + rows)))?);
                }
                tokio::task::yield_now().await;
            }
            runs.push_back(merged);
        }
        Ok(Self::of(runs, shape))
    }

    fn of(runs: impl IntoIterator<Item = SortedRun>, shape: &Arc<Shape>) -> Self {
        let input = |rest| Input { rest, current: Columns { rows: 0, vectors: Vec::new() }, done: 0 };
        Self { shape: Arc::clone(shape), inputs: runs.into_iter().map(input).collect() }
    }

    /// What it holds at most.
    pub fn memory(&self) -> usize {
        4 * FRAME_BYTES * self.inputs.len()
    }

    /// The rows up to the least of the current frames' last ones, as no row on disk can come before those.
    pub fn next(&mut self) -> Result<Option<Columns>> {
        for input in self.inputs.iter_mut().filter(|input| input.done == input.current.rows) {
            if let Some(frame) = input.rest.pop_front() {
                (input.current, input.done) = (frame.read()?, 0);
            }
        }
        self.inputs.retain(|input| input.done < input.current.rows);
        let keys = &self.shape.keys;
        let frames = self.inputs.iter().map(|input| &input.current);
        let Some(bound) = frames.min_by(|a, b| compare_rows(keys, a, a.rows - 1, b, b.rows - 1)) else {
            return Ok(None);
        };
        let bound = bound.slice(bound.rows - 1..bound.rows);
        let mut parts = Vec::new();
        for Input { current, done, .. } in &mut self.inputs {
            let (mut low, mut high) = (*done, current.rows);
            while low < high {
                let middle = low.midpoint(high);
                let is_within = compare_rows(keys, current, middle, &bound, 0).is_le();
                (low, high) = if is_within { (middle + 1, high) } else { (low, middle) };
            }
            parts.extend((low > *done).then(|| current.slice(*done..low)));
            *done = low;
        }
        let columns = Columns::concat(parts, &self.shape.fields)?;
        let all = 0..columns.rows;
        Ok(Some(columns.sorted(keys, all)))
    }
}
