//! The Raft leader's duty to bring the running nodes in line with the capacity. Only it calls the provisioner, one call
//! at a time, so demands arrive in order.

use std::time::Duration;

use slipher_catalog::{Catalog, Change, Node, Role};
use slipher_error::{Error, Result, SqlState, bail, err};
use slipher_proto::node::ProvideRequest;
use slipher_proto::node::membership_client::MembershipClient;
use tokio::time::{Instant, sleep};

use crate::capacity::{Capacity, Demand, GroupId};
use crate::service::Service;
use crate::{ClusterHandle, View};

const ROUND: Duration = Duration::from_millis(500);
/// How long a failure is left before the next try.
const REST: Duration = Duration::from_secs(5);
/// How long a statement looks for a Raft leader that answers.
const LEADER_PATIENCE: Duration = Duration::from_secs(15);
/// How long nodes have to come or go.
const NODE_PATIENCE: Duration = Duration::from_secs(300);

/// The last demand that the provisioner took, and the Raft term in which it did.
pub(crate) type Provided = Option<(Demand, u64)>;

impl Service {
    /// On the Raft leader.
    pub async fn provide_here(&self) -> Result<()> {
        let Some(provisioner) = &self.config.provisioner else { return Ok(()) };
        let mut provided = self.provided.lock().await;
        let snapshot = self.config.catalog.snapshot().await?;
        let (version, capacity) = (snapshot.catalog().version(), Capacity::of(snapshot.catalog(), Some(provisioner)));
        drop(snapshot);
        let term = self.config.catalog.leading_term();
        let term = term.ok_or_else(|| err!(CANNOT_CONNECT_NOW, "the Raft leader has changed"))?;
        if let Some(demand) = capacity.demand().filter(|demand| *provided != Some((demand.clone(), term))) {
            *provided = None;
            (provisioner.provide)(demand.clone(), version).await?;
            *provided = Some((demand, term));
        }
        Ok(())
    }
}

impl ClusterHandle {
    /// Has the Raft leader pass the capacity on now, and gives the provisioner's error.
    pub(crate) async fn provide(&self) -> Result<()> {
        let (config, deadline) = (self.config(), Instant::now() + LEADER_PATIENCE);
        let passing = [SqlState::CONNECTION_FAILURE, SqlState::CANNOT_CONNECT_NOW, SqlState::ADMIN_SHUTDOWN];
        loop {
            let mut leadership = config.catalog.leadership();
            leadership.mark_unchanged();
            let outcome = tokio::select! {
                outcome = self.ask_raft_leader() => outcome,
                Ok(()) = leadership.changed() => continue,
            };
            match outcome {
                Err(error) if passing.contains(&error.state()) && Instant::now() < deadline => sleep(ROUND / 5).await,
                outcome => return outcome,
            }
        }
    }

    async fn ask_raft_leader(&self) -> Result<()> {
        let (config, catalog) = (self.config(), self.config().catalog.current());
        let leader = config.catalog.raft_leader().and_then(|id| catalog.node(id));
        let leader = leader.ok_or_else(|| err!(CANNOT_CONNECT_NOW, "there is no Raft leader"))?;
        let mut client = MembershipClient::new(config.channels.get(&leader.address)?);
        client.provide(ProvideRequest {}).await.map(drop).map_err(Error::from)
    }

    /// Waits until the nodes are as `is_met` wants them, for as long as the capacity `is_wanted` still.
    pub(crate) async fn await_nodes(
        &self,
        is_met: impl Fn(&View) -> bool,
        is_wanted: impl Fn(&Capacity) -> bool,
    ) -> Result<()> {
        let deadline = Instant::now() + NODE_PATIENCE;
        while self.await_view(ROUND, &is_met).await.is_none() {
            if !is_wanted(&self.capacity()) {
                bail!(OBJECT_IN_USE, "another statement has changed the cluster's size meanwhile");
            }
            if Instant::now() > deadline {
                let error =
                    err!(INSUFFICIENT_RESOURCES, "the compute nodes have not come or gone in {NODE_PATIENCE:?}");
                return Err(error.with_hint("They are still asked for. See sys_nodes, and the nodes' logs."));
            }
        }
        Ok(())
    }

    /// Runs for as long as the leader does.
    pub(crate) async fn keep_in_line(self) {
        loop {
            sleep(ROUND).await;
            let catalog = &self.config().catalog;
            if catalog.leading_term().is_none() || catalog.current().cluster_id().is_none() {
                continue;
            }
            if let Err(error) = self.service.provide_here().await.and(self.tidy().await) {
                if error.state() == SqlState::ADMIN_SHUTDOWN {
                    return;
                }
                tracing::warn!(%error, "could not bring the compute nodes in line, and will try again");
                sleep(REST).await;
            }
        }
    }

    /// Forgets nodes that will not return, and groups and sizes that no longer hold. A node that was only out of touch
    /// joins again.
    pub(crate) async fn tidy(&self) -> Result<()> {
        let (catalog, view) = (self.config().catalog.current(), self.view.borrow().clone());
        let capacity = Capacity::of(&catalog, self.config().provisioner.as_ref());
        let mut changes: Vec<_> =
            gone(&catalog, &view, capacity.demand()).map(|node| Change::RemoveNode(node.id)).collect();
        changes.extend((capacity != Capacity::stored(&catalog)).then(|| capacity.store(&catalog)));
        if changes.is_empty() {
            return Ok(());
        }
        match self.config().catalog.commit(changes).await {
            Err(error) if error.state() != SqlState::SERIALIZATION_FAILURE => Err(error),
            _ => Ok(()),
        }
    }
}

/// Those that have drained, and those that are down where the demand is met without them.
fn gone<'a>(catalog: &'a Catalog, view: &'a View, demand: Option<Demand>) -> impl Iterator<Item = &'a Node> {
    let is_spare = move |role| match (role, &demand) {
        (Role::Compute, Some(demand)) => view.serving.len() >= demand.compute.into(),
        (Role::Scaling(group), demand) => {
            demand.as_ref().is_none_or(|demand| !demand.groups.contains_key(&GroupId(group)))
        }
        _ => false,
    };
    catalog.nodes().filter(move |node| view.departed.contains(&node.id) || !view.hears(node.id) && is_spare(node.role))
}
