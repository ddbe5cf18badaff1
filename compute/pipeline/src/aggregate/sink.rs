//! One worker's share of an aggregation.

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryReservation;
use slipher_error::Result;
use slipher_expression::{Evaluator, Filter, Rows};
use slipher_plan::{Aggregate, Expr};

use super::partitions::{Partitioned, SpilledRows, Ungrouped};
use super::table::{GroupTable, Partial};
use crate::BATCH_ROWS;
use crate::sink::Sink;
use crate::spill::Spill;

/// A hash table of more groups is emptied into partitions.
const MANY_GROUPS: usize = 1 << 18;
/// Where many groups are expected anyway, a table of this many shows whether it is worth keeping one.
const TRIAL_GROUPS: usize = 1 << 15;
/// Rows are partitioned so many at a time.
const PARTITIONED_ROWS: usize = 1 << 16;
/// Groups that have been divided so often, and still do not fit, are an error.
const LAST_DEPTH: u8 = 3;

/// What the workers of an aggregation share.
pub struct Setup {
    pub spec: Arc<Aggregate>,
    /// Groups that fail these are of no use.
    pub having: Option<Arc<[Expr]>>,
    pub spill: Arc<Spill>,
    pub threads: usize,
    /// How often the rows have been divided on disk.
    pub depth: u8,
}

impl Setup {
    pub fn table(&self, expected_groups: usize) -> GroupTable {
        GroupTable::new(&self.spec, expected_groups, self.spill.room() / (4 * self.threads))
    }
}

pub struct Aggregator {
    setup: Arc<Setup>,
    expected_groups: usize,
    keys: Vec<Evaluator>,
    args: Vec<Option<Evaluator>>,
    /// For the groups of each unit, until it turns out to keep most of them.
    having: Option<Filter>,
    table: GroupTable,
    rows_in_table: usize,
    mode: Mode,
    /// Results that share no group with any others.
    pub finished: Vec<Partial>,
    pub partitioned: Vec<Partitioned>,
    /// The bytes of those two.
    put_by: usize,
    /// With the number of each one's partition.
    pub spilled: Vec<(usize, SpilledRows)>,
    memory: MemoryReservation,
}

enum Mode {
    /// Each of the source's units gets a table of its own.
    ByUnit,
    Table,
    /// A table merged too few rows to pay for itself, so they go to the partitions as they are.
    Bypass(Vec<Ungrouped>, usize),
}

impl Aggregator {
    pub fn new(setup: &Arc<Setup>, expected_groups: usize, by_unit: bool, memory: MemoryReservation) -> Result<Self> {
        let spec = &setup.spec;
        let args = spec.calls.iter().map(|(_, call)| call.args.first().map(Evaluator::new).transpose());
        Ok(Self {
            setup: Arc::clone(setup),
            expected_groups,
            keys: spec.groups.iter().map(|(_, expr)| Evaluator::new(expr)).collect::<Result<_>>()?,
            args: args.collect::<Result<_>>()?,
            having: setup.having.as_ref().filter(|_| by_unit).map(|having| Filter::new(having, &[])).transpose()?,
            table: setup.table(expected_groups),
            rows_in_table: 0,
            mode: if by_unit { Mode::ByUnit } else { Mode::Table },
            finished: Vec::new(),
            partitioned: Vec::new(),
            put_by: 0,
            spilled: Vec::new(),
            memory,
        })
    }

    pub fn groups(&self) -> usize {
        self.table.groups()
    }

    pub fn is_by_unit(&self) -> bool {
        matches!(self.mode, Mode::ByUnit)
    }

    pub fn take_table(&mut self) -> GroupTable {
        self.rows_in_table = 0;
        std::mem::replace(&mut self.table, self.setup.table(self.expected_groups))
    }

    /// Moves all that it holds into its partitions.
    pub fn empty_into_partitions(&mut self) -> Result<()> {
        let rows = match &mut self.mode {
            Mode::Bypass(batches, rows) => {
                *rows = 0;
                Ungrouped::concat(&std::mem::take(batches), &self.setup.spec)?
            }
            _ => self.take_table().into_partial().into(),
        };
        if rows.rows > 0 {
            let partitioned = rows.partition(self.setup.depth);
            self.put_by += partitioned.ordered.memory();
            self.partitioned.push(partitioned);
        }
        Ok(())
    }

    /// Moves all that it holds to disk.
    pub fn spill(&mut self) -> Result<()> {
        self.empty_into_partitions()?;
        let Setup { spill, depth, .. } = &*self.setup;
        let finished = self.finished.drain(..).map(|partial| Ungrouped::from(partial).partition(*depth));
        for partitioned in self.partitioned.drain(..).chain(finished) {
            self.spilled.extend(partitioned.write(spill)?);
        }
        self.put_by = 0;
        self.memory.free();
        Ok(())
    }

    pub async fn absorb(&mut self, spilled: &SpilledRows) -> Result<()> {
        let rows = spilled.read(&self.setup.spec)?;
        for start in (0..rows.rows).step_by(BATCH_ROWS) {
            tokio::task::consume_budget().await;
            self.add(rows.slice(start..rows.rows.min(start + BATCH_ROWS)))?;
            self.keep_within_memory()?;
        }
        Ok(())
    }

    fn keep_within_memory(&mut self) -> Result<()> {
        let bytes = self.put_by + self.table.memory();
        let Setup { spec, spill, threads, depth, .. } = &*self.setup;
        // In steps, so that a small table never visits the pool.
        if bytes.abs_diff(self.memory.size()) < spill.least_room() / 8 {
            return Ok(());
        }
        if spec.groups.is_empty() || *depth == LAST_DEPTH {
            return Ok(self.memory.try_resize(bytes)?);
        }
        self.memory.resize(bytes);
        // All tables may double at once, or be copied into partitions.
        if bytes > spill.least_room() && spill.is_short(2 * threads * bytes) { self.spill() } else { Ok(()) }
    }

    fn add(&mut self, batch: Ungrouped) -> Result<()> {
        if let Mode::Bypass(batches, rows) = &mut self.mode {
            *rows += batch.rows;
            batches.push(batch);
            return if *rows >= PARTITIONED_ROWS { self.empty_into_partitions() } else { Ok(()) };
        }
        self.table.add(&batch)?;
        self.rows_in_table += batch.rows;
        let (groups, merges_few) = (self.table.groups(), self.rows_in_table < 2 * self.table.groups());
        let limit = if merges_few && self.expected_groups > MANY_GROUPS { TRIAL_GROUPS } else { MANY_GROUPS };
        if groups > limit && matches!(self.mode, Mode::Table) && self.table.hashes() {
            self.empty_into_partitions()?;
            if merges_few {
                self.mode = Mode::Bypass(Vec::new(), 0);
            }
        }
        Ok(())
    }
}

impl Sink for Aggregator {
    async fn push(&mut self, mut rows: Rows) -> Result<()> {
        let keys = self.keys.iter_mut().map(|key| key.evaluate(&mut rows)).collect::<Result<_>>()?;
        let values = self.args.iter_mut().map(|arg| arg.as_mut().map(|arg| arg.evaluate(&mut rows)).transpose());
        let values = values.collect::<Result<_>>()?;
        self.add(Ungrouped { rows: rows.count(), keys, values, are_results: false })?;
        self.keep_within_memory()
    }

    fn end_unit(&mut self) -> Result<()> {
        if matches!(self.mode, Mode::ByUnit) && self.table.groups() > 0 {
            self.expected_groups = self.table.groups();
            let mut partial = self.take_table().into_partial();
            // After a spill, some of a group's rows may be on disk.
            if let Some(having) = self.having.as_mut().filter(|_| self.spilled.is_empty()) {
                partial = partial.passing(having, &self.setup.spec)?;
                self.having.take_if(|_| partial.rows() * 2 > self.expected_groups);
            }
            self.put_by += partial.memory();
            self.finished.push(partial);
        }
        Ok(())
    }

    fn forget_units(&mut self) {
        self.mode = Mode::Table;
    }
}
