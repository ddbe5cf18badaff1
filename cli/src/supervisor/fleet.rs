//! The compute nodes that run as children, as many as the leaders demand.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use slipher_server::Demand;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_local};
use tokio_util::sync::CancellationToken;

use super::keeper::{Keeper, News, Role};
use super::launcher::{Launcher, Slot};
use crate::budget::Budget;

pub struct Fleet {
    launcher: Launcher,
    leaders: Vec<String>,
    /// The main cluster's nodes below this index are not children.
    first: u16,
    /// The main cluster's size, by which a node that starts now gets its share.
    size: Rc<Cell<u16>>,
    shares: Rc<Shares>,
    slots: BTreeMap<Slot, Kept>,
    news: mpsc::UnboundedSender<News>,
    shutdown: CancellationToken,
}

struct Kept {
    dismissed: CancellationToken,
    keeper: JoinHandle<Result<()>>,
}

/// Divides the memory among all compute nodes, those of scaling groups and those that are draining included.
struct Shares {
    whole: Budget,
    nodes: Cell<usize>,
    bytes: watch::Sender<usize>,
}

impl Shares {
    fn count(&self, more: isize) {
        self.nodes.update(|nodes| nodes.saturating_add_signed(more));
        self.bytes.send_replace(self.whole.compute_share(self.nodes.get()));
    }
}

impl Fleet {
    pub fn new(launcher: Launcher, leaders: Vec<String>, first: u16, news: mpsc::UnboundedSender<News>) -> Self {
        let (size, slots, shutdown) = Default::default();
        let (whole, nodes) = (launcher.whole, usize::from(first));
        let bytes = watch::Sender::new(whole.compute_share(nodes));
        let shares = Rc::new(Shares { whole, nodes: Cell::new(nodes), bytes });
        Self { launcher, leaders, first, size, shares, slots, news, shutdown }
    }

    /// The memory that each compute node may use.
    pub fn shares(&self) -> watch::Receiver<usize> {
        self.shares.bytes.subscribe()
    }

    /// Starts the nodes that are missing, and has those with the highest indexes drain.
    pub fn meet(&mut self, demand: &Demand) {
        self.size.set(demand.compute);
        let main = (self.first..demand.compute).map(|index| (None, index));
        let scaling =
            demand.groups.iter().flat_map(|(&group, &nodes)| (0..nodes).map(move |index| (Some(group), index)));
        let wanted: Vec<Slot> = main.chain(scaling).collect();
        self.slots.iter().filter(|(slot, _)| !wanted.contains(slot)).for_each(|(_, kept)| kept.dismissed.cancel());
        for slot in wanted {
            if self.slots.get(&slot).is_none_or(|kept| kept.dismissed.is_cancelled()) {
                self.start(slot);
            }
        }
    }

    fn start(&mut self, slot: Slot) {
        let (launcher, leaders, size) = (self.launcher.clone(), self.leaders.clone(), Rc::clone(&self.size));
        let dismissed = self.shutdown.child_token();
        let keeper = Keeper {
            name: match slot {
                (None, index) => format!("compute node {index}"),
                (Some(group), index) => format!("node {index} of scaling group {}", group.0),
            },
            command: Box::new(move || launcher.compute(slot, size.get(), &leaders)),
            role: Role::Compute(self.shares()),
            news: self.news.clone(),
            dismissed: dismissed.clone(),
            shutdown: self.shutdown.clone(),
        };
        let (before, shares) = (self.slots.remove(&slot), Rc::clone(&self.shares));
        shares.count(1);
        let keeper = spawn_local(async move {
            // The slot's last node holds its folder until it has drained.
            if let Some(before) = before {
                before.keeper.await.ok();
            }
            let ended = keeper.run().await;
            shares.count(-1);
            ended
        });
        self.slots.insert(slot, Kept { dismissed, keeper });
    }

    pub async fn stop(self) -> Result<()> {
        self.shutdown.cancel();
        super::await_keepers(self.slots.into_values().map(|kept| kept.keeper)).await
    }
}
