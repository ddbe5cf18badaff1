//! Scaling groups: extra sets of compute nodes over the same store, which run only the queries that are sent to them.
//!
//! Any leader may start, use or stop any group. One whose starter has lost its lease is stopped by the Raft leader.

use std::sync::Arc;

use slipher_error::{Result, bail, err};
use slipher_plan::Placement;

use crate::ClusterHandle;
use crate::capacity::{Capacity, GroupId, ScalingGroup, paused};

impl ClusterHandle {
    /// Whether anything can start nodes for this cluster: `slipher start`, or an operator's command.
    pub fn can_start_groups(&self) -> bool {
        self.config().provisioner.is_some()
    }

    /// Starts a group with as many nodes as the main cluster, and returns once this leader sees them all up.
    pub async fn start_group(&self) -> Result<GroupId> {
        if !self.can_start_groups() {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "a scaling group needs the leaders' --resize-command");
        }
        let (mut id, mut size) = (GroupId(0), 0);
        let add = |capacity: &mut Capacity, lease| {
            if capacity.paused {
                return Err(paused());
            }
            size = self.pin_size(capacity).max(1);
            let free = (1..).map(GroupId).find(|id| !capacity.groups.contains_key(id));
            id = free.ok_or_else(|| err!(PROGRAM_LIMIT_EXCEEDED, "there are too many scaling groups"))?;
            capacity.groups.insert(id, ScalingGroup { nodes: size, lease });
            Ok(())
        };
        self.change_capacity(add).await?;
        let is_up = |view: &crate::View| view.groups.get(&id).is_some_and(|group| group.nodes.len() >= size.into());
        let started = async {
            self.provide().await?;
            self.await_nodes(is_up, |capacity| capacity.groups.contains_key(&id)).await
        };
        if let Err(error) = started.await {
            self.stop_group(id).await?;
            return Err(error);
        }
        Ok(id)
    }

    /// The groups that have been started and not stopped, by any leader. Their nodes may not be up yet.
    pub fn groups(&self) -> Vec<GroupId> {
        self.capacity().groups.into_keys().collect()
    }

    /// Over those of the group's nodes that are up, or `None` if none is. A query that loses one of them is run again on
    /// the main cluster.
    pub fn group_placement(&self, id: GroupId) -> Option<Arc<Placement>> {
        self.view.borrow().groups.get(&id).cloned()
    }

    /// Returns at once. The group's nodes end when their running queries have.
    pub async fn stop_group(&self, id: GroupId) -> Result<()> {
        let remove = |capacity: &mut Capacity, _| {
            capacity.groups.remove(&id);
            Ok(())
        };
        self.change_capacity(remove).await.map(drop)
    }
}
