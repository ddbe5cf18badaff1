//! Which compute nodes are up, as one leader sees it. Time passes only by [`Liveness::tick`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use slipher_catalog::{BucketMap, NodeId};
use slipher_plan::{PlacedNode, Placement};

use crate::buckets::rebalance;
use crate::{GroupId, View};

/// A node is down after this many ticks with no heartbeat. One whose process dies is down at once, as its stream ends.
const SILENT_TICKS: u32 = 16;
/// The shares are worth storing once the same nodes have been up for this many ticks.
const SETTLED_TICKS: u32 = 40;

/// Numbers a stream of heartbeats. A later stream has a greater number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attendance(pub u64);

/// What a heartbeat tells of its node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Standing {
    pub address: String,
    /// `None` in the main cluster.
    pub group: Option<GroupId>,
    pub draining: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Liveness {
    up: BTreeMap<NodeId, Present>,
    departed: BTreeSet<NodeId>,
    ticks_unchanged: u32,
}

#[derive(Debug)]
struct Present {
    attendance: Attendance,
    standing: Standing,
    silent_ticks: u32,
}

/// Each event returns whether it changed the view.
impl Liveness {
    pub fn heard(&mut self, attendance: Attendance, node: NodeId, standing: Standing) -> bool {
        let known = self.up.get(&node);
        if known.is_some_and(|known| known.attendance > attendance) {
            return false;
        }
        let changed = known.is_none_or(|known| known.standing != standing);
        self.departed.remove(&node);
        self.up.insert(node, Present { attendance, standing, silent_ticks: 0 });
        self.note(changed)
    }

    pub fn ended(&mut self, attendance: Attendance) -> bool {
        self.keep(|present| present.attendance != attendance)
    }

    pub fn tick(&mut self, is_member: impl Fn(NodeId) -> bool) -> bool {
        self.ticks_unchanged = self.ticks_unchanged.saturating_add(1);
        self.up.values_mut().for_each(|present| present.silent_ticks += 1);
        let forgotten = self.departed.extract_if(.., |node| !is_member(*node)).count();
        self.keep(|present| present.silent_ticks < SILENT_TICKS) || forgotten > 0
    }

    /// The main cluster's nodes get the `stored` shares, changed as little as they need.
    pub fn view(&self, stored: &BucketMap, paused: bool) -> View {
        let groups = self.up.values().filter_map(|present| present.standing.group).unique();
        let groups = groups.map(|group| (group, self.placement(Some(group), &BucketMap::default())));
        View {
            main: if paused { Arc::default() } else { self.placement(None, stored) },
            groups: groups.filter(|(_, placement)| !placement.nodes.is_empty()).collect(),
            paused,
            heard: self.up.keys().copied().collect(),
            serving: self.serving(None),
            draining: self.up.iter().filter(|(_, present)| present.standing.draining).map(|(id, _)| *id).collect(),
            departed: self.departed.iter().copied().collect(),
        }
    }

    /// The map to store in place of `stored`, if there is one. Waiting keeps nodes that start together, or one that
    /// restarts, from cutting the ranges into pieces.
    pub fn settled_shares(&self, stored: &BucketMap) -> Option<BucketMap> {
        let serving = self.serving(None);
        let owners = || stored.owners.iter().map(|(_, owner)| *owner).sorted().dedup().collect_vec();
        let is_due = self.ticks_unchanged >= SETTLED_TICKS && !serving.is_empty() && owners() != serving;
        is_due.then(|| rebalance(stored, &serving))
    }

    fn serving(&self, group: Option<GroupId>) -> Vec<NodeId> {
        let serves = |standing: &Standing| standing.group == group && !standing.draining;
        self.up.iter().filter(|(_, present)| serves(&present.standing)).map(|(id, _)| *id).collect()
    }

    fn placement(&self, group: Option<GroupId>, stored: &BucketMap) -> Arc<Placement> {
        let nodes = self.serving(group);
        let map = rebalance(stored, &nodes);
        let place = |id: NodeId| {
            let buckets = map.owners.iter().filter(|(_, owner)| *owner == id).map(|(range, _)| *range).collect();
            PlacedNode { id, address: self.up[&id].standing.address.clone(), buckets }
        };
        Arc::new(Placement { nodes: nodes.into_iter().map(place).collect() })
    }

    fn keep(&mut self, stays: impl Fn(&Present) -> bool) -> bool {
        let gone = self.up.extract_if(.., |_, present| !stays(present)).collect_vec();
        self.departed.extend(gone.iter().filter(|(_, present)| present.standing.draining).map(|(id, _)| *id));
        self.note(!gone.is_empty())
    }

    fn note(&mut self, changed: bool) -> bool {
        if changed {
            self.ticks_unchanged = 0;
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> Standing {
        Standing { address: address.into(), ..Standing::default() }
    }

    fn view(liveness: &Liveness) -> View {
        liveness.view(&BucketMap::default(), false)
    }

    fn addresses(liveness: &Liveness) -> Vec<String> {
        view(liveness).main.nodes.iter().map(|node| node.address.clone()).collect()
    }

    #[test]
    fn a_node_is_down_when_its_stream_ends_or_falls_silent() {
        let mut liveness = Liveness::default();
        for (id, address) in [(1, "a:1"), (2, "b:1"), (3, "c:1")] {
            assert!(liveness.heard(Attendance(id), NodeId(id), at(address)));
        }
        assert!(liveness.ended(Attendance(2)));
        for tick in 1..=SILENT_TICKS {
            assert!(!liveness.heard(Attendance(1), NodeId(1), at("a:1")));
            assert_eq!(liveness.tick(|_| true), tick == SILENT_TICKS);
        }
        assert_eq!(addresses(&liveness), ["a:1"]);
        assert!(liveness.heard(Attendance(3), NodeId(3), at("c:1")));
    }

    #[test]
    fn the_old_stream_of_a_restarted_node_no_longer_counts() {
        let mut liveness = Liveness::default();
        liveness.heard(Attendance(1), NodeId(9), at("a:1"));
        assert!(liveness.heard(Attendance(2), NodeId(9), at("a:2")));
        assert!(!liveness.heard(Attendance(1), NodeId(9), at("a:1")));
        assert!(!liveness.ended(Attendance(1)));
        assert_eq!(addresses(&liveness), ["a:2"]);
    }

    #[test]
    fn draining_and_scaling_nodes_get_none_of_the_main_clusters_queries() {
        let mut liveness = Liveness::default();
        liveness.heard(Attendance(1), NodeId(1), at("a:1"));
        liveness.heard(Attendance(2), NodeId(2), Standing { draining: true, ..at("b:1") });
        liveness.heard(Attendance(3), NodeId(3), Standing { group: Some(GroupId(1)), ..at("c:1") });
        assert_eq!(addresses(&liveness), ["a:1"]);
        assert!(view(&liveness).hears(NodeId(2)));
        assert_eq!(view(&liveness).groups[&GroupId(1)].nodes[0].address, "c:1");
        liveness.ended(Attendance(1));
        liveness.ended(Attendance(2));
        assert_eq!(view(&liveness).departed, [NodeId(2)]);
    }

    #[test]
    fn shares_are_stored_once_the_nodes_have_settled() {
        let (mut liveness, empty) = (Liveness::default(), BucketMap::default());
        for _ in 0..SETTLED_TICKS {
            liveness.heard(Attendance(1), NodeId(1), at("a:1"));
            assert_eq!(liveness.settled_shares(&empty), None);
            liveness.tick(|_| true);
        }
        let stored = liveness.settled_shares(&empty).unwrap();
        assert_eq!(liveness.settled_shares(&stored), None);
    }
}
