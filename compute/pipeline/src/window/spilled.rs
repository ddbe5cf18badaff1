//! Cuts the output of a sort on disk into runs of whole partitions, and sends back to disk one that is too long to hold.

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryReservation;
use slipher_error::Result;

use super::WindowSpec;
use super::blocks::LongPartition;
use crate::sort::{Columns, Merge, compare_rows};
use crate::source::Source;
use crate::spill::Spill;

pub struct Spilled {
    sorted: Merge,
    spill: Arc<Spill>,
    /// Rows that were read past the end of a partition.
    ahead: Option<Columns>,
}

impl Spilled {
    pub fn new(sorted: Merge, spill: Arc<Spill>) -> Self {
        Self { sorted, spill, ahead: None }
    }

    pub async fn next(&mut self, spec: &Arc<WindowSpec>, memory: &MemoryReservation) -> Result<Option<Source>> {
        memory.resize(self.sorted.memory());
        let Some(first) = self.read()? else { return Ok(None) };
        let differs = |row: &usize| compare_rows(spec.partition_by(), &first, row - 1, &first, *row).is_ne();
        if let Some(last) = (1..first.rows).rfind(differs) {
            self.ahead = Some(first.slice(last..first.rows));
            return Ok(Some(Source::rows([spec.evaluate(first.slice(0..last))?])));
        }

        let (key, mut held, mut long) = (first.slice(0..1), Vec::new(), None::<LongPartition>);
        let mut next = Some(first);
        while let Some(batch) = next {
            if let Some(long) = &mut long {
                long.add(batch)?;
            } else if spec.has_blocks() && self.spill.is_short(memory.size() - self.sorted.memory().min(memory.size()))
            {
                let long = long.insert(LongPartition::new(spec, &self.spill));
                held.drain(..).chain([batch]).try_for_each(|batch| long.add(batch))?;
                memory.resize(self.sorted.memory());
            } else {
                let bytes = batch.memory() + spec.working_bytes(batch.rows);
                if spec.has_blocks() {
                    memory.grow(bytes)
                } else {
                    memory.try_grow(bytes)?
                }
                held.push(batch);
            }
            tokio::task::consume_budget().await;
            next = self.more_of(&key, spec)?;
        }
        Ok(Some(match long {
            Some(long) => long.into_source()?,
            None => Source::rows([spec.evaluate(Columns::concat(held, &spec.shape.fields)?)?]),
        }))
    }

    fn read(&mut self) -> Result<Option<Columns>> {
        self.ahead.take().map_or_else(|| self.sorted.next(), |ahead| Ok(Some(ahead)))
    }

    /// The next rows of the partition that `key` is in.
    fn more_of(&mut self, key: &Columns, spec: &WindowSpec) -> Result<Option<Columns>> {
        let Some(batch) = self.read()? else { return Ok(None) };
        let differs = |row: &usize| compare_rows(spec.partition_by(), key, 0, &batch, *row).is_ne();
        if !differs(&(batch.rows - 1)) {
            return Ok(Some(batch));
        }
        let end = (0..batch.rows).find(differs).unwrap_or_default();
        self.ahead = Some(batch.slice(end..batch.rows));
        Ok((end > 0).then(|| batch.slice(0..end)))
    }
}
