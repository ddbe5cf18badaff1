//! The `Node` actor, which keeps a stream of heartbeats open to every leader.

use std::collections::HashMap;
use std::time::Duration;

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use slipher_catalog::NodeId;
use slipher_error::{Result, SqlState, err};
use slipher_exchange::Worker;
use slipher_proto::node::membership_client::MembershipClient;
use slipher_proto::node::probe_server::Probe;
use slipher_proto::node::{DismissRequest, Done, Heartbeat, JoinRequest, Leaders, ReportRequest};
use slipher_rpc::Channels;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const REDIAL_INTERVAL: Duration = Duration::from_millis(100);

/// The source of a node's heartbeats.
#[derive(Clone)]
pub(crate) struct Pulse {
    pub id: NodeId,
    pub worker: Worker,
    /// With its id, for joining again.
    pub membership: JoinRequest,
    pub draining: CancellationToken,
}

impl Pulse {
    fn heartbeat(&self) -> Heartbeat {
        let address = self.worker.address().to_owned();
        let (usage, draining) = (Some(self.worker.usage()), self.draining.is_cancelled());
        Heartbeat { node_id: self.id.0, address, pid: std::process::id(), usage, draining }
    }
}

#[tonic::async_trait]
impl Probe for Pulse {
    async fn report(&self, _: Request<ReportRequest>) -> Result<Response<Heartbeat>, Status> {
        Ok(Response::new(self.heartbeat()))
    }

    async fn dismiss(&self, request: Request<DismissRequest>) -> Result<Response<Done>, Status> {
        let meant = request.into_inner().node_id;
        if meant != self.id.0 {
            return Err(err!(UNDEFINED_OBJECT, "node {meant} is no longer at {}", self.worker.address()).into());
        }
        self.draining.cancel();
        Ok(Response::new(Done {}))
    }
}

pub(crate) struct Node {
    pulse: Pulse,
    channels: Channels,
    /// From the command line. These are tried for ever, so that the node finds leaders that come back.
    configured: Vec<String>,
    /// As the last leader to answer listed them.
    listed: Vec<String>,
    streams: HashMap<String, SpawnHandle>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Listed(Leaders);

#[derive(Message)]
#[rtype(result = "()")]
pub(crate) struct Stop;

impl Node {
    pub fn new(pulse: Pulse, channels: Channels, configured: Vec<String>, listed: Leaders) -> Self {
        Self { pulse, channels, configured, listed: listed.addresses, streams: HashMap::new() }
    }

    fn attend_all(&mut self, context: &mut Context<Self>) {
        let wanted: Vec<String> = self.configured.iter().chain(&self.listed).cloned().collect();
        for (_, stream) in self.streams.extract_if(|leader, _| !wanted.contains(leader)) {
            context.cancel_future(stream);
        }
        for leader in wanted {
            if !self.streams.contains_key(&leader) {
                let (pulse, channels, node) = (self.pulse.clone(), self.channels.clone(), context.address());
                let attendance = Attendance { pulse, channels, node, leader: leader.clone() };
                self.streams.insert(leader, context.spawn(attendance.keep_up().into_actor(self)));
            }
        }
    }
}

impl Actor for Node {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.attend_all(context);
    }
}

impl Handler<Listed> for Node {
    type Result = ();

    fn handle(&mut self, Listed(leaders): Listed, context: &mut Context<Self>) {
        self.listed = leaders.addresses;
        self.attend_all(context);
    }
}

impl Handler<Stop> for Node {
    type Result = ();

    /// The streams end with the actor, from which the leaders know that the node is down.
    fn handle(&mut self, _: Stop, context: &mut Context<Self>) {
        context.stop();
    }
}

/// The heartbeats to one leader.
struct Attendance {
    pulse: Pulse,
    channels: Channels,
    node: Addr<Node>,
    leader: String,
}

impl Attendance {
    async fn keep_up(self) {
        loop {
            let mut answered = false;
            match self.beat(&mut answered).await {
                Err(error) if error.state() == SqlState::UNDEFINED_OBJECT => {
                    self.join_again().await.unwrap_or_default()
                }
                // One line for each outage, however long.
                Err(error) if answered => tracing::info!(leader = self.leader, %error, "lost a leader"),
                _ => {}
            }
            tokio::time::sleep(REDIAL_INTERVAL).await;
        }
    }

    /// The leaders forget a node that seems to be gone for good.
    async fn join_again(&self) -> Result<()> {
        if !self.pulse.draining.is_cancelled() {
            MembershipClient::new(self.channels.get(&self.leader)?).join(self.pulse.membership.clone()).await?;
        }
        Ok(())
    }

    /// Sends a heartbeat a while after each answer, until the stream ends.
    async fn beat(&self, answered: &mut bool) -> Result<()> {
        let (heartbeats, outgoing) = mpsc::unbounded_channel();
        let mut client = MembershipClient::new(self.channels.get(&self.leader)?);
        let mut answers = client.attend(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        while let heartbeat @ Heartbeat { draining, .. } = self.pulse.heartbeat()
            && heartbeats.send(heartbeat).is_ok()
            && let Some(leaders) = answers.message().await?
        {
            *answered = true;
            self.node.do_send(Listed(leaders));
            tokio::select! {
                () = tokio::time::sleep(HEARTBEAT_INTERVAL) => {}
                () = self.pulse.draining.cancelled(), if !draining => {}
            }
        }
        Ok(())
    }
}
