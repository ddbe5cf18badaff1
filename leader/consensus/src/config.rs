use std::path::PathBuf;

use slipher_rpc::Channels;

#[derive(Clone, Debug)]
pub struct CatalogConfig {
    /// This leader's own folder. It is created if missing, and locked against other processes.
    pub dir: PathBuf,
    /// The `host:port` at which other nodes reach this leader's internal port. It may change at each start.
    pub address: String,
    pub zone: String,
    pub group: Group,
    pub channels: Channels,
}

/// How a leader finds the others.
#[derive(Clone, Debug)]
pub enum Group {
    /// It founds the cluster by itself. Others may join later.
    Alone,
    /// It is number `index`, from 0, of up to three that found the cluster together and now have these addresses.
    Fixed { index: usize, addresses: Vec<String> },
    /// It joins the cluster of the leader at this address.
    Join(String),
}
