//! Messages between nodes, and the records that the catalog stores.

/// The catalog's records and the commands that change it.
pub mod catalog {
    tonic::include_proto!("slipher.catalog");
}

/// The leaders' log, and their messages to each other.
pub mod raft {
    tonic::include_proto!("slipher.raft");
}

/// Between leaders and compute nodes.
pub mod node {
    tonic::include_proto!("slipher.node");
}

/// Between leaders, about queries and sessions.
pub mod workload {
    tonic::include_proto!("slipher.workload");
}
