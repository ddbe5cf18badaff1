//! A compute node's side of a query: the tasks that it holds for leaders.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_distributed::{
    DistributedCodec, DistributedExt, ExecuteTaskRequest, MaybeEncoded, ProducerHead, SetPlanRequest, TaskKey,
    WorkerQueryContext,
};
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use parking_lot::Mutex;
use slipher_error::{Error, Result};
use slipher_fragment::Batches;
use slipher_plan::{Priority, Profile};
use slipher_proto::node::tasks_server::{Tasks, TasksServer};
use slipher_proto::node::{RunTask, TaskReport, Usage};
use slipher_rpc::{MAX_MESSAGE_BYTES, Routes};
use tokio::sync::mpsc;
use tokio_stream::wrappers::{UnboundedReceiverStream, WatchStream};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::channel::{Reports, Resolver, from_task_id, node_url};
use crate::engine::session_config;
use crate::outbox::stopped;
use crate::stage::StageExec;
use crate::steering::PROGRESS_INTERVAL;
use crate::task::Task;
use crate::{Engine, Progress};

/// datafusion-distributed forgets a task that nobody asks about for ten minutes, as a join may not while it builds.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// Runs tasks for leaders, and serves their rows. Clones share everything.
#[derive(Clone)]
pub struct Worker(Arc<Shared>);

struct Shared {
    engine: Arc<Engine>,
    address: String,
    frame: datafusion_distributed::Worker,
    context: Arc<TaskContext>,
    tasks: Mutex<HashMap<TaskKey, Arc<Task>>>,
    closing: CancellationToken,
}

/// How a resolver finds the worker in its own process, if there is one. It does not keep the worker alive.
#[derive(Clone, Default)]
pub(crate) struct Neighbour(Arc<Mutex<Weak<Shared>>>);

impl Neighbour {
    pub fn set(&self, worker: &Worker) {
        *self.0.lock() = Arc::downgrade(&worker.0);
    }

    pub fn at(&self, address: &str) -> Option<Worker> {
        self.0.lock().upgrade().filter(|shared| shared.address == address).map(Worker)
    }
}

/// Stops a task however its control stream ends.
struct Registration {
    worker: Worker,
    key: TaskKey,
    task: Arc<Task>,
    /// Has datafusion-distributed forget it.
    forget: CancellationToken,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.worker.0.tasks.lock().remove(&self.key);
        self.task.stop();
        self.forget.cancel();
    }
}

impl Worker {
    /// `address` is the `host:port` under which placements name this node.
    pub fn new(engine: Arc<Engine>, address: String) -> Self {
        let itself = Neighbour::default();
        let config = session_config()
            .with_distributed_channel_resolver(Resolver { engine: Arc::clone(&engine), neighbour: itself.clone() });
        // Each task gets a copy of this, so it holds none of DataFusion's functions and rules.
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(Arc::clone(&engine.runtime_env))
            .with_optimizer_rules(Vec::new())
            .with_physical_optimizer_rules(Vec::new())
            .build();
        let context = state.task_ctx();
        let session = move |_: WorkerQueryContext| std::future::ready(Ok(state.clone()));
        let worker = Self(Arc::new(Shared {
            frame: datafusion_distributed::Worker::from_session_builder(session),
            engine,
            address,
            context,
            tasks: Mutex::default(),
            closing: CancellationToken::new(),
        }));
        itself.set(&worker);
        worker
    }

    /// Its services for the node's internal port: control streams, and Flight.
    pub fn routes(&self) -> Routes {
        Routes::new(TasksServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(arrow_flight::flight_service_server::FlightServiceServer::new(self.clone()))
    }

    pub fn address(&self) -> &str {
        &self.0.address
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub fn usage(&self) -> Usage {
        self.0.engine.usage(self.0.tasks.lock().len())
    }

    /// Fails every task, now and from now on.
    pub fn close(&self) {
        self.0.closing.cancel();
    }

    /// Holds a task until the changes of its priority end, and then returns its measurements. Returns early if the task fails.
    pub(crate) async fn host(
        &self,
        key: TaskKey,
        plan: MaybeEncoded<Arc<dyn ExecutionPlan>>,
        priorities: impl Stream<Item = Priority>,
        report: impl Fn(Progress) + Sync,
    ) -> Result<Arc<Profile>> {
        let plan = self.decode(plan)?;
        let exec = plan.downcast_ref::<StageExec>().ok_or_else(|| Error::internal("a task's plan is no stage"))?;
        let (task, failed) = Task::new(Arc::clone(&self.0.engine), exec, key.task_number, Arc::default());
        let _registration = self.register(key, exec, &task).await?;
        let reminders = async {
            loop {
                tokio::time::sleep(REMINDER_INTERVAL).await;
                self.partitions(key, 0..0).await?;
            }
        };
        tokio::select! {
            biased;
            ended = self.supervise(key, &task, failed, priorities, report) => ended.map(|()| Arc::clone(&task.profile)),
            forgotten = reminders => forgotten,
        }
    }

    /// The rows of a query's only task, for the leader in this process. With no node to route to, datafusion-distributed
    /// would add nothing but its own time, which is most of a small query's.
    pub(crate) fn run_alone(&self, key: TaskKey, exec: &StageExec, reports: Arc<Reports>) -> Result<Batches> {
        let (task, failed) = Task::new(Arc::clone(&self.0.engine), exec, 0, Arc::clone(&reports.profile));
        let (registration, worker) = (self.enlist(key, &task), self.clone());
        let rows = task.open(0, Arc::clone(&self.0.context))?.boxed();
        let steering = Arc::clone(&reports.steering);
        let report = move |progress| steering.note(0, key.stage_id, progress);
        let last_report = report.clone();
        let supervised = async move {
            let priorities = WatchStream::from_changes(reports.priority.clone()).chain(stream::pending());
            worker.supervise(key, &task, failed, priorities, report).await
        };
        let state = (rows, Box::pin(supervised), registration, last_report);
        let watched = stream::try_unfold(state, async |(mut rows, mut supervised, registration, report)| {
            let next = tokio::select! {
                biased;
                Err(error) = &mut supervised => Err(error),
                next = rows.try_next() => next,
            };
            if !matches!(next, Ok(Some(_))) {
                report(registration.task.progress());
            }
            Ok(next?.map(|batch| (batch, (rows, supervised, registration, report))))
        });
        Ok(watched.boxed())
    }

    /// Passes on a task's priorities and reports its progress, until the priorities end or it fails.
    async fn supervise(
        &self,
        key: TaskKey,
        task: &Task,
        mut failed: mpsc::Receiver<Error>,
        priorities: impl Stream<Item = Priority>,
        report: impl Fn(Progress) + Sync,
    ) -> Result<()> {
        let finished = async {
            priorities.map(|priority| task.meter.prioritise(priority)).count().await;
            report(task.progress());
        };
        let progress = async {
            loop {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                report(task.progress());
            }
        };
        tokio::select! {
            biased;
            () = self.0.closing.cancelled() => Err(stopped()),
            () = finished => Ok(()),
            Some(error) = failed.recv() => {
                tracing::debug!(query = key.query_id.as_u64_pair().0, stage = key.stage_id, ?error, "a task failed");
                Err(error)
            }
            never = progress => never,
        }
    }

    /// The rows of a task for these consumers. Waits for the task, whose plan may still be on its way.
    pub(crate) async fn partitions(
        &self,
        task_key: TaskKey,
        consumers: std::ops::Range<usize>,
    ) -> Result<Vec<SendableRecordBatchStream>> {
        let request = ExecuteTaskRequest {
            task_key,
            target_partition_start: consumers.start,
            target_partition_end: consumers.end,
            producer_head: ProducerHead::None,
        };
        let found = self.0.frame.execute_task(request).await;
        found.map(|(streams, _)| streams).map_err(|cause| stopped().with_detail(cause.to_string()))
    }

    pub(crate) fn task(&self, key: &TaskKey) -> Result<Arc<Task>> {
        self.0.tasks.lock().get(key).cloned().ok_or_else(stopped)
    }

    fn decode(&self, plan: MaybeEncoded<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        match plan {
            MaybeEncoded::Decoded(plan) => Ok(plan),
            MaybeEncoded::Encoded(bytes) => {
                let codec = DistributedCodec::new_combined_with_user(self.0.context.session_config());
                Ok(physical_plan_from_bytes_with_extension_codec(&bytes, &self.0.context, &codec)?)
            }
        }
    }

    fn enlist(&self, key: TaskKey, task: &Arc<Task>) -> Registration {
        self.0.tasks.lock().insert(key, Arc::clone(task));
        Registration { worker: self.clone(), key, task: Arc::clone(task), forget: CancellationToken::new() }
    }

    async fn register(&self, key: TaskKey, exec: &StageExec, task: &Arc<Task>) -> Result<Registration> {
        let registration = self.enlist(key, task);
        let until_forgotten = stream::pending().take_until(registration.forget.clone().cancelled_owned()).boxed();
        let request = SetPlanRequest {
            task_key: key,
            task_count: exec.stage.tasks,
            plan: MaybeEncoded::Decoded(Arc::new(exec.run_by(Arc::clone(task)))),
            work_unit_feed_declarations: Vec::new(),
            target_worker_url: node_url(self.address())?,
            query_start_time_ns: 0,
        };
        // What it would answer are DataFusion's metrics, in place of which we have the task's profile.
        drop(self.0.frame.coordinator_channel(HeaderMap::new(), request, until_forgotten).await?);
        Ok(registration)
    }
}

#[tonic::async_trait]
impl Tasks for Worker {
    type RunStream = BoxStream<'static, Result<TaskReport, Status>>;

    async fn run(&self, request: Request<Streaming<RunTask>>) -> Result<Response<Self::RunStream>, Status> {
        let (worker, mut control) = (self.clone(), request.into_inner());
        let (reports, outgoing) = mpsc::unbounded_channel();
        let tell = reports.clone();
        let tell = move |progress: Progress| {
            let progress = bincode::serialize(&progress).ok().map(Into::into);
            tell.send(Ok(TaskReport { progress, ..TaskReport::default() })).ok();
        };
        let report = async move {
            let RunTask { task, stage, .. } = control.message().await?.ok_or_else(stopped)?;
            let priorities = control.scan((), |(), order| {
                std::future::ready(order.ok().and_then(|order| Priority::ALL.get(order.priority as usize).copied()))
            });
            let profile =
                worker.host(from_task_id(task)?, MaybeEncoded::Encoded(stage.into()), priorities, tell).await?;
            Ok(TaskReport {
                progress: None,
                profile: bincode::serialize(&(profile.operators(), profile.take_load()))
                    .map_err(Error::internal)?
                    .into(),
            })
        };
        // The last report goes the same way as the others, so that it overtakes none.
        let hosting =
            stream::once(report).filter_map(move |last| std::future::ready(reports.send(last).ok().and(None)));
        let all = stream::select(UnboundedReceiverStream::new(outgoing), hosting);
        Ok(Response::new(self.0.engine.cpu.drive(all).err_into().boxed()))
    }
}
