//! Statements that another leader runs, or ran.
//!
//! Leaders talk through the store. One with active statements leaves a [`Beat`] there, and looks for requests to cancel.

use serde::{Deserialize, Serialize};
use slipher_catalog::{NodeId, Role};
use slipher_error::Result;
use slipher_history::now;

use crate::record::{Record, Status};
use crate::{Api, SECOND};

/// A leader that has been silent for this long is taken to have stopped.
const SILENCE: i64 = 20 * SECOND;
const LOST: &str = "ERROR: the leader that ran the statement stopped before it could record the outcome. \
    Each transaction of the statement was either committed whole or not at all";

/// One leader, from a start to the next stop.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leader {
    node: NodeId,
    started: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Beat {
    started: i64,
    time: i64,
}

impl Leader {
    pub fn starting(node: NodeId) -> Self {
        Self { node, started: now() }
    }
}

impl Api {
    pub(crate) async fn meet_other_leaders(&self) -> Result<()> {
        let Some(oldest) = self.active.lock().keys().min().copied() else { return Ok(()) };
        let catalog = self.sessions.services().catalog.current();
        if catalog.nodes().filter(|node| node.role == Role::Leader).count() == 1 {
            return Ok(());
        }
        self.archive.put_beat(self.leader.node, &Beat { started: self.leader.started, time: now() }).await?;
        for id in self.archive.cancel_requests(oldest.created(), now()).await? {
            self.active.lock().get(&id).inspect(|active| active.cancel.cancel());
        }
        Ok(())
    }

    /// A stored record as it stands now: failed, if it had not ended when its leader stopped.
    pub(crate) async fn unless_lost(&self, mut record: Record) -> Result<Record> {
        if !record.progress.has_ended() && self.has_stopped(record.leader, record.id.created()).await? {
            // It may have ended since it was read, after which its leader is silent too.
            record = self.archive.record(record.owner, record.id).await?.unwrap_or(record);
            if !record.progress.has_ended() {
                record.end(Status::Failed, Some(LOST.into()), record.progress.updated);
            }
        }
        Ok(record)
    }

    async fn has_stopped(&self, leader: Leader, submitted: i64) -> Result<bool> {
        if leader.node == self.leader.node {
            return Ok(leader != self.leader);
        }
        let beat = self.archive.beat(leader.node).await?.filter(|beat| beat.started == leader.started);
        Ok(now() - beat.map_or(submitted, |beat| beat.time.max(submitted)) > SILENCE)
    }
}
