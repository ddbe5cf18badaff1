//! Running a plan again when it loses a compute node.
//!
//! A plan names its segments, so a second run reads the same snapshot. A write's files count only once a commit names
//! them, so those of an abandoned run are merely collected later. Rows that a client has been given cannot be taken
//! back, so a result is held back until it ends or outgrows [`HELD_BYTES`].

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use slipher_error::{Error, Result, err};
use slipher_exchange::{Execution, Steering, is_node_loss};
use slipher_plan::{Operator, Placement, Plan, Profile};

use crate::ClusterHandle;
use crate::capacity::paused;

const HELD_BYTES: usize = 8 << 20;
/// A limit, as it may be the query itself that brings nodes down.
const MOST_RUNS: u32 = 10;
/// How long the second run waits for the placement to change. Each later one waits twice as long, up to the limit.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// How long a query waits while no compute node is up.
const NODE_PATIENCE: Duration = Duration::from_secs(15);

struct Runs {
    cluster: ClusterHandle,
    plan: Plan,
    query: u64,
    steering: Arc<Steering>,
    /// Gets the measurements of the last run alone.
    profile: Arc<Profile>,
}

/// A run that will not be repeated.
struct LastRun {
    held: Vec<RecordBatch>,
    /// `None` if it has ended.
    rest: Option<Execution>,
}

impl ClusterHandle {
    /// Like `Executor::run`, but outlives the loss of compute nodes, and waits briefly if none is up. An UNLOAD, or a result too
    /// large to hold back, fails with 40001 at a loss.
    pub fn run(&self, plan: Plan, placement: Arc<Placement>, query: u64) -> Execution {
        self.run_steered(plan, placement, query, Arc::default())
    }

    /// Like [`run`](Self::run), with every run under `steering`.
    pub fn run_steered(&self, plan: Plan, placement: Arc<Placement>, query: u64, steering: Arc<Steering>) -> Execution {
        let uses_tables = |node: &Plan| matches!(node.operator, Operator::Scan(_) | Operator::Write(_));
        if self.is_paused() && (is_distributed(&plan) || plan.nodes().any(uses_tables)) {
            return Execution::new(stream::iter([Err(paused())]).boxed(), Arc::default());
        }
        let executor = &self.config().executor;
        if !is_distributed(&plan) || executor.is_all_here(&placement) {
            return executor.run_steered(plan, placement, query, steering);
        }
        let profile = Arc::new(Profile::default());
        let runs = Runs { cluster: self.clone(), plan, query, steering, profile: Arc::clone(&profile) };
        let batches = stream::once(async move {
            let LastRun { held, rest } = runs.until_one_lasts(placement).await?;
            let rest = stream::try_unfold((rest, runs.profile), async |(rest, profile)| {
                let Some(mut run) = rest else { return Ok(None) };
                let next = run.try_next().await.map_err(retryable)?;
                if next.is_none() {
                    profile.absorb(&run.profile());
                }
                Ok(next.map(|batch| (batch, (Some(run), profile))))
            });
            Ok::<_, Error>(stream::iter(held).map(Ok).chain(rest))
        });
        Execution::new(batches.try_flatten().boxed(), profile)
    }
}

impl Runs {
    async fn until_one_lasts(&self, mut placement: Arc<Placement>) -> Result<LastRun> {
        let (cluster, mut runs, mut wait) = (&self.cluster, 0, FIRST_WAIT);
        // A second run would leave some of the first one's files beside its own.
        let writes_files = self.plan.nodes().any(|node| matches!(node.operator, Operator::WriteFiles(_)));
        loop {
            if placement.nodes.is_empty() {
                cluster.await_view(NODE_PATIENCE, |view| !view.main.nodes.is_empty() || cluster.is_paused()).await;
                placement = cluster.placement();
            }
            if cluster.is_paused() {
                return Err(paused());
            }
            runs += 1;
            match self.run_once(&placement).await {
                Err(error) if is_node_loss(&error) && runs < MOST_RUNS && !writes_files => {
                    tracing::info!(query = self.query, %error, "running a query again");
                }
                outcome => return outcome.map_err(retryable),
            }
            cluster.await_view(wait, |view| view.main != placement).await;
            (placement, wait) = (cluster.placement(), LONGEST_WAIT.min(2 * wait));
        }
    }

    async fn run_once(&self, placement: &Arc<Placement>) -> Result<LastRun> {
        let (executor, steering) = (&self.cluster.config().executor, Arc::clone(&self.steering));
        let mut run = executor.run_steered(self.plan.clone(), Arc::clone(placement), self.query, steering);
        let mut lost = std::pin::pin!(self.loss_of_any(placement));
        let (mut held, mut bytes) = (Vec::new(), 0);
        while bytes <= HELD_BYTES {
            let next = tokio::select! {
                biased;
                next = run.try_next() => next,
                error = &mut lost => Err(error),
            };
            match next {
                Ok(Some(batch)) => {
                    bytes += size_of_rows(&batch)?;
                    held.push(batch);
                }
                Err(error) if is_node_loss(&error) => return Err(error),
                ended => {
                    self.profile.absorb(&run.profile());
                    return ended.map(|_| LastRun { held, rest: None });
                }
            }
        }
        Ok(LastRun { held, rest: Some(run) })
    }

    /// A frozen node keeps its connections open, so only its silence tells.
    async fn loss_of_any(&self, placement: &Placement) -> Error {
        let mut view = self.cluster.view.clone();
        loop {
            let silent = placement.nodes.iter().find(|node| !view.borrow_and_update().hears(node.id));
            if let Some(node) = silent {
                return slipher_exchange::lost_node(&node.address);
            }
            if view.changed().await.is_err() {
                return err!(ADMIN_SHUTDOWN, "the leader is shutting down");
            }
        }
    }
}

fn is_distributed(plan: &Plan) -> bool {
    matches!(plan.operator, Operator::Exchange(_))
}

/// Not the size of its buffers, as the columns of a batch from the network all share one.
fn size_of_rows(batch: &RecordBatch) -> Result<usize> {
    batch.columns().iter().map(|column| Ok(column.to_data().get_slice_memory_size()?)).sum()
}

/// Clients take class 08 to mean that their own connection is lost, and know that 40001 is worth another try.
fn retryable(error: Error) -> Error {
    if !is_node_loss(&error) {
        return error;
    }
    err!(SERIALIZATION_FAILURE, "{}", error.message()).with_hint("Run the statement again.")
}
