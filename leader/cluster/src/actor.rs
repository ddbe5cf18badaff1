//! The `Cluster` actor: gives [`Liveness`] its events and its clock, and publishes its view.

use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use slipher_catalog::{BucketMap, Change, NodeId};
use slipher_consensus::CatalogHandle;
use tokio::sync::watch;

use crate::View;
use crate::capacity::Capacity;
use crate::liveness::{Attendance, Liveness, Standing};

const TICK: Duration = Duration::from_millis(250);

pub(crate) struct Cluster {
    id: NodeId,
    catalog: CatalogHandle,
    liveness: Liveness,
    /// The catalog's shares, from which the published view was derived.
    stored: BucketMap,
    storing: bool,
    view: watch::Sender<View>,
}

#[derive(Message)]
#[rtype(result = "()")]
pub(crate) enum Event {
    Heard { attendance: Attendance, node: NodeId, standing: Standing },
    Ended(Attendance),
}

impl Cluster {
    pub fn new(id: NodeId, catalog: CatalogHandle, view: watch::Sender<View>) -> Self {
        Self { id, catalog, liveness: Liveness::default(), stored: BucketMap::default(), storing: false, view }
    }

    fn publish(&mut self, nodes_changed: bool) {
        let catalog = self.catalog.current();
        let paused = Capacity::stored(&catalog).paused;
        if nodes_changed || paused != self.view.borrow().paused || *catalog.bucket_map() != self.stored {
            self.stored = catalog.bucket_map().clone();
            let view = self.liveness.view(&self.stored, paused);
            tracing::debug!(nodes = ?view.serving, "new placement");
            self.view.send_replace(view);
        }
    }

    /// Not an interval, which would make up for a stall of this process with a burst that took every node for dead.
    fn schedule_tick(&self, context: &mut Context<Self>) {
        context.run_later(TICK, |cluster, context| {
            cluster.tick(context);
            cluster.schedule_tick(context);
        });
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        let members = self.catalog.current();
        let nodes_changed = self.liveness.tick(|node| members.node(node).is_some());
        self.publish(nodes_changed);
        if self.storing || self.catalog.raft_leader() != Some(self.id) {
            return;
        }
        let Some(shares) = self.liveness.settled_shares(&self.stored) else { return };
        self.storing = true;
        let catalog = self.catalog.clone();
        let commit = async move { catalog.commit(vec![Change::SetBucketMap(shares)]).await };
        context.spawn(commit.into_actor(self).map(|outcome, cluster, _| {
            cluster.storing = false;
            if let Err(error) = outcome {
                tracing::warn!(%error, "the buckets' owners could not be stored, and will be again");
            }
        }));
    }
}

impl Actor for Cluster {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.schedule_tick(context);
    }
}

impl Handler<Event> for Cluster {
    type Result = ();

    fn handle(&mut self, event: Event, _: &mut Context<Self>) {
        let nodes_changed = match event {
            Event::Heard { attendance, node, standing } => self.liveness.heard(attendance, node, standing),
            Event::Ended(attendance) => self.liveness.ended(attendance),
        };
        self.publish(nodes_changed);
    }
}
