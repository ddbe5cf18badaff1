//! Stages, and how a plan is cut into them.
//!
//! datafusion-distributed shuffles by a hash of its own, so we use only its plainest boundary, `NetworkCoalesceExec`,
//! which offers every partition of every producing task. A [`StageExec`] has one partition for each consuming task, and
//! routes rows to them itself; a consumer reads its own partition of each producer.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use datafusion_distributed::{NetworkBoundary, NetworkCoalesceExec, RouteTasksEvent, RouteTasksEventResponse};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use slipher_error::{Error, Result};
use slipher_plan::{Operator, PlacedNode, Placement, Plan, Routing, Share};
use uuid::Uuid;

use crate::channel::node_url;
use crate::pace::Pace;
use crate::task::Task;

/// The work below one exchange, down to the next ones.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Stage {
    /// The `Plan::id` of the exchange above it, which also numbers the stage.
    pub id: u32,
    pub routing: Routing,
    /// Each of its exchanges has an empty input of the right fields, in place of the stage below.
    pub plan: Plan,
    pub placement: Arc<Placement>,
    pub tasks: usize,
    /// Tasks `0..consumers` of the stage above get its rows.
    pub consumers: usize,
    pub feeds_leader: bool,
    pub pace: Pace,
}

impl Stage {
    pub fn nodes(&self) -> &[PlacedNode] {
        &self.placement.nodes[..self.tasks]
    }

    pub fn share(&self, task: usize) -> Share {
        match self.tasks {
            1 => Share::whole(),
            tasks => Share { task, tasks, buckets: self.placement.nodes[task].buckets.clone() },
        }
    }

    /// In the order of its [`StageExec`]'s children.
    pub fn exchanges(&self) -> impl Iterator<Item = &Plan> {
        self.plan.nodes().filter(|plan| matches!(plan.operator, Operator::Exchange(_)))
    }
}

/// Cuts one run of a query into stages.
pub(crate) struct Cutter {
    pub run: Uuid,
    pub pace: Pace,
    pub placement: Arc<Placement>,
}

impl Cutter {
    /// Takes the input out of `exchange`, and returns the boundary through which it is read by a stage of
    /// `tasks_above` tasks, or else by the leader.
    pub fn cut(&self, exchange: &mut Plan, tasks_above: Option<usize>) -> Result<Arc<dyn ExecutionPlan>> {
        let stage = self.stage(exchange, tasks_above)?;
        let tasks = stage.stage.tasks;
        let boundary = NetworkCoalesceExec::try_new(Arc::new(stage), tasks, 1)?;
        let mut numbered = boundary.input_stage().clone();
        if let datafusion_distributed::Stage::Local(local) = &mut numbered {
            (local.query_id, local.num) = (self.run, exchange.id as usize);
        }
        Ok(boundary.with_input_stage(numbered)?)
    }

    /// Like [`cut`](Self::cut), without the boundary.
    pub fn stage(&self, exchange: &mut Plan, tasks_above: Option<usize>) -> Result<StageExec> {
        let (Operator::Exchange(options), [input]) = (&exchange.operator, exchange.inputs.as_mut_slice()) else {
            return Err(Error::internal("a stage starts at an exchange with one input"));
        };
        let stand_in = Plan::new(Operator::Values { fields: input.fields(), rows: Vec::new() }, []);
        let mut plan = std::mem::replace(input, stand_in);
        let tasks = if options.single_source { 1 } else { self.placement.nodes.len() };
        let mut inputs = Vec::new();
        self.cut_below(&mut plan, tasks, &mut inputs)?;

        let stage = Stage {
            id: exchange.id,
            routing: options.routing.clone(),
            plan,
            placement: Arc::clone(&self.placement),
            tasks,
            consumers: if matches!(options.routing, Routing::Gather { .. }) { 1 } else { tasks_above.unwrap_or(1) },
            feeds_leader: tasks_above.is_none(),
            pace: self.pace,
        };
        Ok(StageExec::new(Arc::new(stage), inputs))
    }

    #[recursive::recursive]
    fn cut_below(&self, plan: &mut Plan, tasks: usize, boundaries: &mut Vec<Arc<dyn ExecutionPlan>>) -> Result<()> {
        if matches!(plan.operator, Operator::Exchange(_)) {
            boundaries.push(self.cut(plan, Some(tasks))?);
            return Ok(());
        }
        plan.inputs.iter_mut().try_for_each(|input| self.cut_below(input, tasks, boundaries))
    }
}

/// Task `i` runs on the placement's node `i`.
pub(crate) fn route_tasks(event: RouteTasksEvent) -> Option<DataFusionResult<RouteTasksEventResponse>> {
    let nodes = event.plan.downcast_ref::<StageExec>()?.stage.nodes();
    let urls: Result<Vec<_>> = nodes.iter().map(|node| node_url(&node.address)).collect();
    Some(urls.map(RouteTasksEventResponse::new).map_err(Into::into))
}

/// A stage as datafusion-distributed sees it: its children are the boundaries of the stages below.
#[derive(Clone)]
pub(crate) struct StageExec {
    pub stage: Arc<Stage>,
    pub inputs: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
    /// Set by the node that runs it.
    task: Option<Arc<Task>>,
}

impl StageExec {
    pub fn new(stage: Arc<Stage>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Self {
        let schema: SchemaRef = slipher_fragment::output_schema(&stage.plan);
        Self { properties: slipher_fragment::properties(schema, stage.consumers), stage, inputs, task: None }
    }

    /// What a worker keeps for `task`. It may outlive the task, and so holds none of its inputs.
    pub fn run_by(&self, task: Arc<Task>) -> Self {
        Self { inputs: Vec::new(), task: Some(task), ..self.clone() }
    }
}

impl fmt::Debug for StageExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StageExec: exchange={}, tasks={}", self.stage.id, self.stage.tasks)
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { inputs, ..Self::clone(&self) }))
    }

    /// A boundary executes all partitions and polls only its own, so nothing happens before the first poll.
    fn execute(&self, consumer: usize, context: Arc<TaskContext>) -> DataFusionResult<SendableRecordBatchStream> {
        let task = self.task.clone().ok_or_else(|| Error::internal("a stage runs only as a task"))?;
        let batches = futures::stream::once(async move { task.open(consumer, context) }).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(Into::into))))
    }
}
