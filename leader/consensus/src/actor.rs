//! The actor that gives a [`Replica`] its clock and its network. It has a thread of its own, as it waits for the disk.

use std::time::Duration;

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message, System};
use slipher_catalog::{Change, NodeId};
use slipher_error::{Error, Result};
use slipher_proto::raft::Leader;
use tokio::sync::{oneshot, watch};

use crate::replica::Replica;
use crate::transport::Transport;
use crate::{Leadership, Snapshot};

pub(crate) const TICK: Duration = Duration::from_millis(50);

#[derive(Message)]
#[rtype(result = "()")]
pub(crate) enum Request {
    Commit { changes: Vec<Change>, term: Option<u64>, reply: oneshot::Sender<Result<u64>> },
    Read(oneshot::Sender<Result<Snapshot>>),
    Deliver { sender: Leader, messages: Vec<raft::eraftpb::Message> },
    Stop,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Flush;

pub(crate) struct Catalog {
    replica: Replica,
    transport: Transport,
    flush_is_queued: bool,
    leadership: watch::Sender<Leadership>,
    members: watch::Sender<Vec<NodeId>>,
    /// Last, so that it closes only when the replica has let go of its folder.
    failure: watch::Sender<Option<Error>>,
}

/// The ways to reach and to watch a running actor.
pub(crate) struct Link {
    pub address: Addr<Catalog>,
    pub leadership: watch::Receiver<Leadership>,
    /// The Raft group's voters and learners.
    pub members: watch::Receiver<Vec<NodeId>>,
    /// Closes when the actor has stopped.
    pub failure: watch::Receiver<Option<Error>>,
}

impl Catalog {
    pub async fn spawn(replica: Replica, transport: Transport) -> Result<Link> {
        let (leadership, leadership_watch) = watch::channel(Leadership::default());
        let (members, members_watch) = watch::channel(replica.member_ids().collect());
        let (failure, failure_watch) = watch::channel(None);
        let (started, address) = oneshot::channel();
        let mut running = failure_watch.clone();
        std::thread::Builder::new().name("catalog".to_owned()).spawn(move || {
            System::new().block_on(async {
                started
                    .send(Self { replica, transport, flush_is_queued: false, leadership, members, failure }.start())
                    .ok();
                while running.changed().await.is_ok() {}
            });
        })?;
        let address = address.await.map_err(Error::internal)?;
        Ok(Link { address, leadership: leadership_watch, members: members_watch, failure: failure_watch })
    }

    /// Each tick is timed from the last, so that a stall is not made up for with a burst that starts an election.
    fn tick_later(context: &mut Context<Self>) {
        context.run_later(TICK, |actor, context| {
            actor.replica.tick();
            actor.queue_flush(context);
            Self::tick_later(context);
        });
    }

    /// The flush runs when the mailbox is empty, so all that has arrived by then is committed as a group.
    fn queue_flush(&mut self, context: &mut Context<Self>) {
        if !std::mem::replace(&mut self.flush_is_queued, true) {
            context.notify(Flush);
        }
    }
}

impl Actor for Catalog {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.queue_flush(context);
        Self::tick_later(context);
    }
}

impl Handler<Request> for Catalog {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Commit { changes, term, reply } => self.replica.commit(changes, term, reply),
            Request::Read(reply) => self.replica.read(reply),
            Request::Deliver { sender, messages } => {
                self.transport.learn(sender);
                messages.into_iter().for_each(|message| self.replica.step(message));
            }
            Request::Stop => return context.stop(),
        }
        self.queue_flush(context);
    }
}

impl Handler<Flush> for Catalog {
    type Result = ();

    fn handle(&mut self, _: Flush, context: &mut Context<Self>) {
        let catalog = self.replica.holdings().current();
        if let Err(error) = self.replica.flush(&mut |message| self.transport.send(&message, &catalog)) {
            tracing::error!(%error, "the catalog has stopped");
            self.failure.send_replace(Some(error));
            // `flush_is_queued` stays set, so nothing more is written.
            return context.stop();
        }
        if !self.replica.member_ids().eq(self.members.borrow().iter().copied()) {
            self.members.send_replace(self.replica.member_ids().collect());
        }
        if self.replica.has_left() || self.transport.is_turned_away() {
            self.failure.send_replace(Some(self.replica.id().retired()));
            return context.stop();
        }
        self.flush_is_queued = false;
        let now = self.replica.leadership();
        if self.leadership.send_if_modified(|known| std::mem::replace(known, now) != now) {
            tracing::info!(term = now.term, leader = now.leader.map(|id| id.0), "the Raft leader has changed");
        }
    }
}
