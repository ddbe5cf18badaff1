//! The commits that this leader waits for. It learns each outcome by applying the entry itself.

use std::collections::BTreeMap;

use slipher_catalog::{Change, Command, Commit, CommitId};
use slipher_error::{Error, Result, bail, err};
use tokio::sync::oneshot;

use super::{Attempt, Replica, TIMEOUT_TICKS, no_majority};

#[derive(Default)]
pub(super) struct Commits {
    submitted: u64,
    /// By sequence number.
    waiting: BTreeMap<u64, Waiting>,
}

struct Waiting {
    changes: Vec<Change>,
    term: Option<u64>,
    reply: oneshot::Sender<Result<u64>>,
    deadline: u64,
    /// The lease that it was first proposed under, which is part of its id from then on.
    lease: Option<u64>,
    attempt: Option<Attempt>,
}

pub(crate) fn outcome_unknown(cause: &str) -> Error {
    err!(TRANSACTION_RESOLUTION_UNKNOWN, "the transaction may or may not have committed: {cause}")
        .with_hint("Check whether its changes are there before running it again.")
}

impl Commits {
    /// The sequence number below which no commit is waited for.
    pub fn floor(&self) -> u64 {
        self.waiting.keys().next().copied().unwrap_or(self.submitted)
    }

    pub fn settle(&mut self, id: CommitId, outcome: Result<u64>) {
        if self.waiting.get(&id.sequence).is_some_and(|waiting| waiting.lease == Some(id.lease))
            && let Some(waiting) = self.waiting.remove(&id.sequence)
        {
            waiting.reply.send(outcome).ok();
        }
    }

    pub fn time_out(&mut self, now: u64) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.get().deadline <= now) {
            let Waiting { reply, lease, .. } = first.remove();
            let error = if lease.is_some() { outcome_unknown(no_majority().message()) } else { no_majority() };
            reply.send(Err(error)).ok();
        }
    }

    fn proposed(&self) -> Vec<CommitId> {
        let id = |(&sequence, waiting): (&u64, &Waiting)| Some(CommitId { lease: waiting.lease?, sequence });
        self.waiting.iter().filter_map(id).collect()
    }
}

impl Replica {
    /// Replies with the version that the commit made.
    pub fn commit(&mut self, changes: Vec<Change>, term: Option<u64>, reply: oneshot::Sender<Result<u64>>) {
        let is_rows =
            |change: &Change| matches!(change, Change::Append { .. } | Change::Rewrite { .. } | Change::Delete { .. });
        // What is left of the log's reserve is for staying up, and for the statements that free space.
        if changes.iter().any(is_rows) && !self.node.mut_store().has_room() {
            reply.send(Err(err!(DISK_FULL, "could not commit: the leader's disk is full"))).ok();
            return;
        }
        let waiting = Waiting { changes, term, reply, deadline: self.now + TIMEOUT_TICKS, lease: None, attempt: None };
        self.commits.waiting.insert(self.commits.submitted, waiting);
        self.commits.submitted += 1;
    }

    pub(super) fn propose_commits(&mut self) {
        let Some(held) = self.own_lease() else { return };
        let due = self.commits.waiting.iter().filter(|(_, waiting)| self.is_due(waiting.attempt));
        let attempt = self.attempt();
        for sequence in due.map(|(sequence, _)| *sequence).collect::<Vec<_>>() {
            let Some(waiting) = self.commits.waiting.get_mut(&sequence) else { continue };
            let id = CommitId { lease: *waiting.lease.get_or_insert(held.number), sequence };
            waiting.attempt = Some(attempt);
            let commit = Commit { id, term: waiting.term, changes: waiting.changes.clone() };
            self.propose(&Command::Commit(commit));
        }
    }

    /// After a snapshot, which may have taken the place of the entries that this leader waits for.
    pub(super) fn settle_skipped_commits(&mut self) {
        for id in self.commits.proposed() {
            if let Some(outcome) = self.skipped_outcome(id).transpose() {
                self.commits.settle(id, outcome);
            }
        }
    }

    fn skipped_outcome(&self, id: CommitId) -> Result<Option<u64>> {
        match self.catalog().outcome(id) {
            Some(Some(version)) => Ok(Some(version)),
            Some(None) => bail!(SERIALIZATION_FAILURE, "could not commit: it conflicts with a concurrent transaction"),
            None if self.catalog().lease(id.lease).is_some() => Ok(None),
            None => Err(outcome_unknown("this leader lost touch with the others")),
        }
    }
}
