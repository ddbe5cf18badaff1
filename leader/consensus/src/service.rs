//! What leaders call on each other. The internal port has checked the caller's secret before anything is decoded.

use futures::stream::BoxStream;
use slipher_catalog::{Change, IdKind, Node, NodeId, Role};
use slipher_error::Result;
use slipher_proto::raft::raft_server::Raft;
use slipher_proto::raft::{Assigned, Empty, Envelope, Leader, LockList, LockReply, LockRequest};
use tonic::{Request, Response, Status, Streaming};

use crate::log::decode;
use crate::{CatalogHandle, actor};

pub struct RaftService(pub(crate) CatalogHandle);

#[tonic::async_trait]
impl Raft for RaftService {
    type HoldLocksStream = BoxStream<'static, Result<LockReply, Status>>;

    async fn hold_locks(
        &self,
        requests: Request<Streaming<LockRequest>>,
    ) -> Result<Response<Self::HoldLocksStream>, Status> {
        Ok(Response::new(self.0.lock_seat()?.serve(requests.into_inner())))
    }

    async fn list_locks(&self, _: Request<Empty>) -> Result<Response<LockList>, Status> {
        Ok(Response::new(LockList { locks: self.0.lock_seat()?.list() }))
    }

    async fn deliver(&self, request: Request<Envelope>) -> Result<Response<Empty>, Status> {
        let Envelope { sender, messages } = request.into_inner();
        let sender = sender.ok_or_else(|| Status::invalid_argument("the envelope names no sender"))?;
        if self.0.has_left(NodeId(sender.id)) {
            return Err(NodeId(sender.id).retired().into());
        }
        let messages = messages.iter().map(|message| decode(message, "a Raft message")).collect::<Result<_>>()?;
        self.0.send(actor::Request::Deliver { sender, messages })?;
        Ok(Response::new(Empty {}))
    }

    async fn assign_id(&self, _: Request<Empty>) -> Result<Response<Assigned>, Status> {
        Ok(Response::new(Assigned { id: self.0.next_id(IdKind::Node).await? }))
    }

    async fn forget_leader(&self, request: Request<Leader>) -> Result<Response<Empty>, Status> {
        let Leader { id, address } = request.into_inner();
        self.0.retire(Node { id: NodeId(id), role: Role::Leader, address, pid: 0, zone: String::new() }).await?;
        self.0.commit(vec![Change::RemoveNode(NodeId(id))]).await?;
        Ok(Response::new(Empty {}))
    }

    async fn add_leader(&self, request: Request<Leader>) -> Result<Response<Empty>, Status> {
        let Leader { id, address } = request.into_inner();
        // The new leader records its pid itself, once it can commit.
        let node = Node { id: NodeId(id), role: Role::Leader, address, pid: 0, zone: String::new() };
        if self.0.snapshot().await?.catalog().node(node.id).is_none_or(|known| known.address != node.address) {
            self.0.commit(vec![Change::PutNode(node)]).await?;
        }
        Ok(Response::new(Empty {}))
    }
}
