//! The first few rows of an order, found without holding the others.
//!
//! Once any worker has enough rows, their last one's leading key is a cutoff for all. Later rows are tested against it
//! before their other columns are read, and scans skip the blocks whose zones lie beyond it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use datafusion::execution::memory_pool::MemoryReservation;
use slipher_catalog::Zone;
use slipher_error::Result;
use slipher_expression::Rows;
use slipher_plan::Field;
use slipher_types::Value;
use slipher_vector::{Bounds, Vector, positions};

use super::key::Key;
use super::merge::{SortedRun, write_run};
use super::{Chunk, Columns, Merge, Shape};
use crate::node::Node;
use crate::run::{Demand, Run};
use crate::sink::Sink;
use crate::spill::Spill;

/// No row is wanted whose leading key has a greater prefix than this. It only ever falls.
pub struct Cutoff {
    key: Key,
    field: Field,
    prefix: AtomicI64,
    skipped: AtomicU64,
}

impl Cutoff {
    /// The least prefix that a row of the zone can have.
    pub fn best_in(&self, zone: Option<&Zone>) -> i64 {
        let Some(zone) = zone else { return i64::MIN };
        let ends = zone.bounds.iter().flat_map(|(min, max)| [min, max]).chain((zone.nulls > 0).then_some(&Value::Null));
        self.key.prefixes(&Vector::from_values(ends, self.field.ty)).into_iter().min().unwrap_or(i64::MAX)
    }

    /// Whether no row of the zone is wanted, in which case its `rows` count as skipped.
    pub fn skips(&self, zone: Option<&Zone>, rows: usize) -> bool {
        let skips = self.best_in(zone) > self.get();
        self.skipped.fetch_add(if skips { rows as u64 } else { 0 }, Ordering::Relaxed);
        skips
    }

    pub fn take_skipped(&self) -> u64 {
        self.skipped.swap(0, Ordering::Relaxed)
    }

    fn get(&self) -> i64 {
        self.prefix.load(Ordering::Relaxed)
    }

    fn lower(&self, prefix: i64) {
        self.prefix.fetch_min(prefix, Ordering::Relaxed);
    }

    /// The rows that are not beyond it.
    fn test(&self, rows: &mut Rows) -> Vec<u32> {
        let cutoff = self.get();
        let wanted = match self.key.descending {
            true => Bounds { min: !cutoff, max: i64::MAX },
            false => Bounds { min: i64::MIN, max: cutoff },
        };
        let packed = rows.packed(self.field.slot).filter(|(column, rows)| column.gather_nulls(rows).is_none());
        positions(&packed.and_then(|(column, rows)| column.within(wanted, rows)).unwrap_or_else(|| {
            self.key.prefixes(&rows.column(self.field.slot)).iter().map(|&prefix| prefix <= cutoff).collect()
        }))
    }
}

pub enum First {
    Rows(Columns, MemoryReservation),
    /// They did not fit, and other rows may follow them.
    Spilled(Merge),
}

/// The first `count` rows in order. There is at least one key, and `count` is not zero.
pub async fn first(run: &Run, input: &Node, shape: &Arc<Shape>, count: usize, spill: &Arc<Spill>) -> Result<First> {
    let (key, field) = (shape.keys[0], shape.fields[shape.keys[0].column]);
    let cutoff = Arc::new(Cutoff { key, field, prefix: AtomicI64::new(i64::MAX), skipped: AtomicU64::new(0) });
    let demand = Demand { cutoff: Some((field.slot, Arc::clone(&cutoff))), ..Demand::default() };
    let top = || Top {
        shape: Arc::clone(shape),
        count,
        cutoff: Arc::clone(&cutoff),
        candidates: Vec::new(),
        rows: 0,
        last: None,
        memory: run.reservation(),
        runs: Vec::new(),
        spill: Arc::clone(spill),
        threads: run.resources.threads,
    };
    let mut all = top();
    let mut workers = run.drain(input, demand, || Ok(top())).await?;
    if spill.has_begun() {
        workers.iter_mut().try_for_each(Top::write_run)?;
        let runs = workers.into_iter().flat_map(|worker| worker.runs).collect();
        return Merge::new(runs, shape, spill).await.map(First::Spilled);
    }
    all.candidates = workers.iter_mut().flat_map(|worker| worker.candidates.drain(..)).collect();
    drop(workers);
    all.compact()?;
    Ok(First::Rows(all.candidates.remove(0), all.memory))
}

struct Top {
    shape: Arc<Shape>,
    count: usize,
    cutoff: Arc<Cutoff>,
    candidates: Vec<Columns>,
    rows: usize,
    /// The last of `count` rows that this worker holds.
    last: Option<Columns>,
    memory: MemoryReservation,
    runs: Vec<SortedRun>,
    spill: Arc<Spill>,
    threads: usize,
}

impl Top {
    /// Leaves one piece, in order, with no more rows than are wanted.
    fn compact(&mut self) -> Result<()> {
        let all = Columns::concat(std::mem::take(&mut self.candidates), &self.shape.fields)?;
        self.rows = all.rows.min(self.count);
        let best = all.sorted(&self.shape.keys, 0..self.rows).with_own_strings();
        if best.rows == self.count {
            let (key, last) = (self.cutoff.key, best.slice(best.rows - 1..best.rows));
            self.cutoff.lower(key.prefixes(&last.vectors[key.column])[0]);
            self.last = Some(last);
        }
        self.memory.resize(best.memory());
        self.candidates.push(best);
        Ok(())
    }

    /// Moves its candidates to disk.
    fn write_run(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) > 0 {
            let chunks = self.candidates.drain(..).map(Chunk::whole).collect();
            self.runs.push(write_run(chunks, &self.shape, &self.spill)?);
        }
        self.memory.free();
        Ok(())
    }

    /// The rows that come before `last`. This settles the ties that a prefix leaves.
    fn before(&self, last: &Columns, rows: &mut Rows) -> Vec<u32> {
        let (mut before, mut tied): (Vec<u32>, Vec<u32>) = (Vec::new(), (0..rows.count() as u32).collect());
        for key in &self.shape.keys {
            let values = rows.column(self.shape.fields[key.column].slot);
            tied.retain(|&row| {
                let order = key.compare(&values, row as usize, &last.vectors[key.column], 0);
                before.extend(order.is_lt().then_some(row));
                order.is_eq()
            });
            if tied.is_empty() {
                break;
            }
        }
        before
    }
}

impl Sink for Top {
    async fn push(&mut self, mut rows: Rows) -> Result<()> {
        let mut kept = self.cutoff.test(&mut rows);
        if kept.len() > self.count {
            // When rows come best last, every batch passes, and only its own best few need be gathered.
            let mut prefixes = self.cutoff.key.prefixes(&rows.column(self.cutoff.field.slot));
            self.cutoff.lower(*prefixes.select_nth_unstable(self.count - 1).1);
            kept = self.cutoff.test(&mut rows);
        }
        if let Some(last) = self.last.as_ref().filter(|_| !kept.is_empty()) {
            kept = self.before(last, &mut rows.take(&kept)).into_iter().map(|at| kept[at as usize]).collect();
        }
        if kept.is_empty() {
            return Ok(());
        }
        let candidates = Columns::gather(rows.take(&kept), &self.shape.fields).with_own_strings();
        self.memory.grow(candidates.memory());
        self.rows += candidates.rows;
        self.candidates.push(candidates);
        if self.rows >= 2 * self.count {
            self.compact()?;
        }
        // All workers may copy their candidates at once.
        let held = self.memory.size();
        let is_full = held > self.spill.least_room() && self.spill.is_short(2 * self.threads * held);
        if is_full { self.write_run() } else { Ok(()) }
    }
}
