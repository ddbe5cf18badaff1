//! The loop that moves rows from a source, through the steps, into a sink.

use std::sync::Arc;

use datafusion::common::runtime::JoinSet;
use slipher_error::Result;
use slipher_expression::Rows;
use slipher_plan::{Measured, Profile};

use crate::sink::Sink;
use crate::source::Source;
use crate::step::{RunningStep, Step, StepSpec};
use crate::turns::Turn;

/// A worker adds its counts to the profile after this many batches, so that monitoring rules see them while it runs.
const BATCHES_PER_REPORT: u32 = 256;

/// Runs one pipeline to its end, with as many of the sinks as the source has work for.
pub async fn pump<S: Sink>(
    source: Source,
    steps: &[StepSpec],
    sinks: &mut Vec<S>,
    profile: &Arc<Profile>,
) -> Result<()> {
    let count = source.parallelism().min(sinks.len());
    let source = Arc::new(source);
    // Only a scan's pipeline starts with a filter.
    let scan = if let [StepSpec { step: Step::Filter(..), .. }, scan, ..] = steps { scan.counts_for } else { None };
    let workers = sinks.drain(..count).map(|sink| {
        let rows_out = steps.iter().map(|spec| (spec.counts_for, 0)).collect();
        let steps = steps.iter().map(|spec| spec.step.start()).collect::<Result<Vec<_>>>()?;
        let (profile, turn) = (Arc::clone(profile), Turn::begin());
        Ok(Worker { steps, rows_out, scan, rows_read: 0, batches: 0, profile, turn, sink }.run(Arc::clone(&source)))
    });
    let workers = workers.collect::<Result<Vec<_>>>()?;
    for worker in in_parallel(workers, count > 1).await? {
        // Those with rows in them go first, so that small pipelines into the same sinks all use the same one.
        sinks.insert(0, worker.sink);
    }
    Ok(())
}

/// Gives the results in the order of `jobs`. The first error, or dropping this future, stops them all. Jobs that are
/// too small to pay for waking a thread run one after another.
pub async fn in_parallel<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
    worth_threads: bool,
) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(jobs.len());
    let mut tasks = JoinSet::new();
    for (index, job) in jobs.into_iter().enumerate() {
        if worth_threads {
            tasks.spawn(async move { job.await.map(|result| (index, result)) });
        } else {
            results.push((index, job.await?));
        }
    }
    while let Some(result) = tasks.join_next().await {
        results.push(result??);
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

struct Worker<S> {
    steps: Vec<RunningStep>,
    /// For each step, the operator whose output it counts, and the rows that the profile lacks.
    rows_out: Vec<(Option<u32>, u64)>,
    /// The source, if it is a scan, and its rows that the profile lacks.
    scan: Option<u32>,
    rows_read: u64,
    batches: u32,
    profile: Arc<Profile>,
    turn: Turn,
    sink: S,
}

impl<S: Sink> Worker<S> {
    async fn run(mut self, source: Arc<Source>) -> Result<Self> {
        while let Some(mut unit) = source.next_unit().await? {
            while let Some(rows) = unit.next_morsel().await? {
                self.push(rows).await?;
            }
            self.sink.end_unit()?;
        }
        self.report();
        Ok(self)
    }

    fn report(&mut self) {
        self.batches = 0;
        if let Some(id) = self.scan {
            self.profile.add(id, Measured { rows_read: std::mem::take(&mut self.rows_read), ..Measured::default() });
        }
        for (operator, rows) in &mut self.rows_out {
            if let Some(id) = operator {
                self.profile.add(*id, Measured { rows: std::mem::take(rows), ..Measured::default() });
            }
        }
    }

    /// Takes each batch as far as it goes before asking a step for its next, so a join that multiplies rows holds only
    /// one batch of them at a time.
    async fn push(&mut self, rows: Rows) -> Result<()> {
        self.rows_read += rows.count() as u64;
        self.steps[0].accept(rows)?;
        let mut depth = 0;
        loop {
            self.turn.offer().await;
            self.batches += 1;
            if self.batches == BATCHES_PER_REPORT {
                self.report();
            }
            let rows = match self.steps[depth].next_batch()? {
                Some(rows) if rows.count() == 0 => continue,
                Some(rows) => rows,
                None if depth == 0 => return Ok(()),
                None => {
                    depth -= 1;
                    continue;
                }
            };
            self.rows_out[depth].1 += rows.count() as u64;
            if depth + 1 == self.steps.len() {
                self.sink.push(rows).await?;
            } else {
                depth += 1;
                self.steps[depth].accept(rows)?;
            }
        }
    }
}
