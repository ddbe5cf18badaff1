//! `--resize-command`: the operator's way to start and stop compute nodes on several hosts.

use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use slipher_error::{Result, bail, err};
use slipher_server::{Demand, Provisioner};
use tokio::process::Command;

const TIME_LIMIT: Duration = Duration::from_secs(600);

pub fn provisioner(script: String) -> Provisioner {
    let provide = move |demand, _| run(script.clone(), demand).boxed();
    Provisioner { provide: Box::new(provide), launched: None, most_nodes: u16::MAX }
}

/// What it writes goes to the leader's log, and to no client.
async fn run(script: String, demand: Demand) -> Result<()> {
    let groups: Vec<_> = demand.groups.iter().map(|(group, nodes)| format!("{}:{nodes}", group.0)).collect();
    tracing::info!(compute = demand.compute, ?groups, "running the resize command");
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script).stdin(Stdio::null()).kill_on_drop(true);
    command.env("COMPUTE_NODES", demand.compute.to_string()).env("SCALING_GROUPS", groups.join(" "));
    let status = tokio::time::timeout(TIME_LIMIT, command.status()).await;
    let status =
        status.map_err(|_| err!(INSUFFICIENT_RESOURCES, "the resize command did not end in {TIME_LIMIT:?}"))??;
    if !status.success() {
        bail!(INSUFFICIENT_RESOURCES, "the resize command failed ({status}); the Raft leader's log has its output");
    }
    Ok(())
}
