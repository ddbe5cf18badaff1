//! A supervised node's side. It lives only while its standard input is open.
//!
//! A leader writes [`Report`]s and reads its [`Orders`], each as a line of JSON. A compute node reads its share of memory
//! whenever that changes, as a line with the number of bytes.

use std::io::{self, Write};

use anyhow::{Context, Result};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use slipher_server::{ClientAddresses, Demand, Group, Provisioner};
use tokio::sync::mpsc;

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Its internal address, which comes first.
    Bound(String),
    Ready(ClientAddresses),
    /// From the Raft leader, with the version of the catalog, as one that has been deposed may write late.
    Demand(Demand, u64),
}

/// Given once all leaders are bound.
#[derive(Clone, Serialize, Deserialize)]
pub struct Orders {
    /// Their internal addresses.
    pub leaders: Vec<String>,
    pub compute: u16,
    pub most_compute: u16,
}

pub struct Lifeline {
    lines: mpsc::UnboundedReceiver<String>,
}

impl Lifeline {
    /// The pipe closes however the supervisor ends. Leaving at once frees the ports and folders for its successor.
    pub fn hold() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).for_each(|line| drop(sender.send(line)));
            std::process::exit(1);
        });
        Self { lines }
    }

    pub async fn follow_shares(mut self, set: impl Fn(usize)) {
        while let Some(Ok(bytes)) = self.lines.recv().await.map(|line| line.parse()) {
            set(bytes);
        }
    }

    /// Trades this leader's internal address for its group, and for the means to ask for compute nodes.
    pub async fn meet_leaders(mut self, own: &str, has_run: bool) -> Result<(Group, Provisioner)> {
        report(&Report::Bound(own.to_owned()))?;
        let orders = self.lines.recv().await.context("the supervisor has ended")?;
        let Orders { leaders: addresses, compute, most_compute } = serde_json::from_str(&orders)?;
        let index = addresses.iter().position(|address| address == own).context("this leader is not in the group")?;
        let provide = |demand, version| async move { Ok(report(&Report::Demand(demand, version))?) }.boxed();
        let provisioner = Provisioner { provide: Box::new(provide), launched: Some(compute), most_nodes: most_compute };
        let group = if has_run { Group::Returning { index, addresses } } else { Group::Fixed { index, addresses } };
        Ok((group, provisioner))
    }
}

pub fn report(report: &Report) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(report)?)
}
