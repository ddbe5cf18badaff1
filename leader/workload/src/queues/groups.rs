//! When a scaling group should start or stop.

use super::Queues;
use crate::ScalingUsage;

/// A query that has waited less than this would not gain from a new group.
const PATIENCE_MICROS: i64 = 250_000;

#[derive(Clone, Copy)]
pub(crate) struct ScalingPolicy {
    pub max_groups: usize,
    pub idle_micros: i64,
}

pub(crate) struct Group {
    pub takes_work: bool,
    pub queries: u64,
    started: i64,
    /// When it was last seen in use, and its `queries` then.
    used: (i64, u64),
}

#[derive(Debug, PartialEq)]
pub(crate) enum GroupPlan {
    Start,
    /// It gets no more queries.
    Stop(u32, ScalingUsage),
}

impl Queues {
    /// Takes in the groups that exist, each with whether its nodes are up. Call it only while none is starting or stopping.
    pub fn plan_groups(&mut self, existing: &[(u32, bool)], policy: ScalingPolicy, now: i64) -> Option<GroupPlan> {
        self.groups.retain(|id, _| existing.iter().any(|(other, _)| other == id));
        for (at, &(id, is_up)) in existing.iter().enumerate() {
            let new = Group { takes_work: false, queries: 0, started: now, used: (now, 0) };
            let group = self.groups.entry(id).or_insert(new);
            group.takes_work = is_up && at < policy.max_groups;
            if group.queries > group.used.1 || self.running.values().any(|(_, grant)| grant.site == Some(id)) {
                group.used = (now, group.queries);
            }
        }
        let idle = self.groups.iter().find(|(_, group)| now - group.used.0 >= policy.idle_micros).map(|(id, _)| *id);
        if let Some((id, group)) = idle.and_then(|id| self.groups.remove_entry(&id)) {
            return Some(GroupPlan::Stop(id, ScalingUsage { start: group.started, end: now, queries: group.queries }));
        }
        let is_unused = |group: &Group| group.takes_work && group.queries == 0 && group.started == now;
        let is_wanted = self.waiting.values().any(|claim| self.scales(claim) && now - claim.entered >= PATIENCE_MICROS);
        (is_wanted && existing.len() < policy.max_groups && !self.groups.values().any(is_unused))
            .then_some(GroupPlan::Start)
    }
}
