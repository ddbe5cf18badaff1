//! Workload management: which queries run now, where, and for how long. Also the cluster's sessions, to list and to stop.
//!
//! ```text
//! session ─▶ Governor ─▶ Seat ───────▶ Keeper ─▶ Queues        on the Raft leader, for one term
//!            one for     a call, or       ▲      no clock, no socket
//!            each query  gRPC             │
//!                                   Workload actor ─▶ starts and stops scaling groups
//! ```
//!
//! The queues cost no log entry. After an election, each query tells the new keeper what it holds or waits for.
//! A query reaches the keeper through a lock rather than a mailbox, and under automatic WLM a light one not at all.

mod actor;
mod events;
mod governor;
mod keeper;
mod orders;
mod queues;
mod registry;
mod seat;
mod service;

use std::sync::Arc;

use actix::Actor;
use arrow::array::RecordBatch;
pub use events::{RuleAction, ScalingUsage, SessionRecord};
use futures::stream::BoxStream;
pub use governor::{Launch, QueryKind, Request};
pub use orders::{Authority, Stop, no_session};
use parking_lot::Mutex;
pub use queues::waiting_order;
pub use registry::{Activity, Registration, Stoppable};
use slipher_cluster::ClusterHandle;
use slipher_consensus::CatalogHandle;
use slipher_error::Result;
use slipher_exchange::Steering;
use slipher_history::History;
use slipher_parameters::wlm::Configuration;
use slipher_parameters::{AnyParameter, WLM};
use slipher_plan::Plan;
use slipher_proto::workload::workload_server::WorkloadServer;
use slipher_rpc::{Channels, Routes};

use crate::actor::Workload;
use crate::keeper::Keeper;
use crate::registry::Registry;

pub struct WorkloadConfig {
    pub catalog: CatalogHandle,
    pub cluster: ClusterHandle,
    pub channels: Channels,
    pub history: History,
}

/// One leader's workload management. Clones share it.
#[derive(Clone)]
pub struct WorkloadHandle(Arc<Shared>);

struct Shared {
    catalog: CatalogHandle,
    cluster: ClusterHandle,
    channels: Channels,
    history: History,
    keeper: Keeper,
    registry: Mutex<Registry>,
    /// The last text that was parsed, and the result.
    configuration: Mutex<Option<(String, Arc<Configuration>)>>,
}

impl WorkloadHandle {
    /// Starts the actor on the current arbiter.
    pub fn start(WorkloadConfig { catalog, cluster, channels, history }: WorkloadConfig) -> Self {
        let (keeper, registry, configuration) = Default::default();
        let shared = Arc::new(Shared { catalog, cluster, channels, history, keeper, registry, configuration });
        Workload::new(&shared).start();
        Self(shared)
    }

    /// Adds its service to those of the leader's internal port.
    pub fn add_service(&self, routes: Routes) -> Routes {
        routes.add_service(WorkloadServer::new(self.clone()))
    }

    /// The rows of `plan`, which `launch` starts when its queue admits it, and again if it has to start over in another.
    /// Call it on the CPU runtime. Dropping the result stops the query, or takes it out of its queue.
    pub fn run(
        &self,
        request: Request,
        plan: &Plan,
        steering: Arc<Steering>,
        launch: impl Launch,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        governor::start(&self.0, request, plan, steering, launch)
    }
}

impl Shared {
    /// As of the catalog that this leader has now.
    fn configuration(&self) -> Result<Arc<Configuration>> {
        let text = WLM.text(&self.catalog.current())?;
        let mut known = self.configuration.lock();
        if let Some((_, configuration)) = known.as_ref().filter(|(parsed, _)| *parsed == text) {
            return Ok(Arc::clone(configuration));
        }
        let configuration = Arc::new(Configuration::parse(&text)?);
        *known = Some((text, Arc::clone(&configuration)));
        Ok(configuration)
    }
}
