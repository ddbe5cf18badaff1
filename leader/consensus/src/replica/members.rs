//! Who is in the Raft group. It follows the catalog's list of leaders.

use raft::StateRole;
use raft::eraftpb::{ConfChange, ConfChangeType, ConfState};
use slipher_catalog::{NodeId, Role};

use super::{ELECTION_TICKS, Replica};

/// A learner that is no further behind than this many entries gets a vote.
const CAUGHT_UP: u64 = 64;

impl Replica {
    fn members(&self) -> &ConfState {
        self.node.store().applied.position.get_conf_state()
    }

    pub fn member_ids(&self) -> impl Iterator<Item = NodeId> {
        self.members().voters.iter().chain(&self.members().learners).copied().map(NodeId)
    }

    pub fn has_left(&self) -> bool {
        self.catalog().is_retired(self.id()) && self.member_ids().all(|member| member != self.id())
    }

    pub(super) fn is_voter(&self) -> bool {
        self.members().voters.contains(&self.id().0)
    }

    pub(super) fn is_alone(&self) -> bool {
        self.members().voters == [self.id().0] && self.members().learners.is_empty()
    }

    /// Spares a starting cluster the election timeout. Pre-votes make it harmless where there is a Raft leader.
    pub(super) fn campaign_early(&mut self) {
        let is_first = self.members().voters.iter().min() == Some(&self.id().0);
        let is_idle = self.leadership().leader.is_none() && self.node.raft.state != StateRole::Candidate;
        if is_first
            && is_idle
            && self.now < ELECTION_TICKS as u64
            && let Err(error) = self.node.campaign()
        {
            tracing::debug!(%error, "could not start an election");
        }
    }

    /// One at a time. A new leader starts as a learner, so that one that never catches up cannot cost the group its
    /// majority. A retired Raft leader hands over, and its successor removes it.
    pub(super) fn change_members(&mut self) {
        if !self.is_leading() || self.node.raft.has_pending_conf() {
            return;
        }
        if self.catalog().is_retired(self.id()) {
            self.hand_over();
        }
        let retired = self.member_ids().find(|&member| member != self.id() && self.catalog().is_retired(member));
        let removal =
            |NodeId(node_id)| ConfChange { change_type: ConfChangeType::RemoveNode, node_id, ..ConfChange::default() };
        let leaders = self.catalog().nodes().filter(|node| node.role == Role::Leader);
        let next = retired.map(removal).or_else(|| leaders.map(|leader| leader.id.0).find_map(|id| self.next_step(id)));
        if let Some(change) = next
            && let Err(error) = self.node.propose_conf_change(Vec::new(), change)
        {
            tracing::debug!(%error, "a change of members was dropped");
        }
    }

    fn hand_over(&mut self) {
        let heirs = self.members().voters.iter().filter(|&&voter| !self.catalog().is_retired(NodeId(voter)));
        let matched = |voter: &u64| self.node.raft.prs().get(*voter).map(|progress| progress.matched);
        if let Some(heir) = heirs.copied().max_by_key(matched) {
            self.node.transfer_leader(heir);
        }
    }

    fn next_step(&self, node_id: u64) -> Option<ConfChange> {
        let raft = &self.node.raft;
        let is_learner = self.members().learners.contains(&node_id);
        let change_type = match raft.prs().get(node_id).map(|progress| progress.matched) {
            None => ConfChangeType::AddLearnerNode,
            Some(matched @ 1..) if is_learner && matched + CAUGHT_UP >= raft.raft_log.committed => {
                ConfChangeType::AddNode
            }
            Some(_) => return None,
        };
        Some(ConfChange { change_type, node_id, ..ConfChange::default() })
    }
}
