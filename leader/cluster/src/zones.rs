//! Whether the cluster would outlive a zone. Tables are in the store and any node can own any bucket, so it does if a
//! majority of the leaders and one compute node lie outside that zone.

use itertools::Itertools;
use slipher_catalog::Role;

use crate::NodeStatus;

/// The zones whose loss would stop the cluster, given the nodes that are up now.
pub(crate) fn critical_zones(nodes: &[NodeStatus]) -> Vec<String> {
    let leaders = nodes.iter().filter(|node| node.role == Role::Leader).count();
    let is_critical = |zone: &&str| {
        let outside =
            |role| nodes.iter().filter(|node| node.is_up() && node.role == role && node.zone != *zone).count();
        outside(Role::Leader) * 2 <= leaders || outside(Role::Compute) == 0
    };
    nodes.iter().map(|node| node.zone.as_str()).unique().filter(is_critical).map(str::to_owned).collect()
}
