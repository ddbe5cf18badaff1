//! What a leader knows of the compute nodes at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use slipher_catalog::NodeId;
use slipher_plan::Placement;

use crate::GroupId;

/// Every list is in order of id.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    /// Over `serving`, or over no node while the cluster is paused.
    pub main: Arc<Placement>,
    /// The scaling groups that have a node up.
    pub groups: BTreeMap<GroupId, Arc<Placement>>,
    pub paused: bool,
    /// All nodes whose heartbeats arrive.
    pub heard: Vec<NodeId>,
    /// The main cluster's nodes that are heard and not draining.
    pub serving: Vec<NodeId>,
    /// They finish their queries, and get no more.
    pub draining: Vec<NodeId>,
    /// They have drained and ended, and are still in the catalog.
    pub departed: Vec<NodeId>,
}

impl View {
    pub fn hears(&self, node: NodeId) -> bool {
        self.heard.binary_search(&node).is_ok()
    }
}
