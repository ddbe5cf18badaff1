//! What leaders call on each other.

use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use slipher_catalog::Role;
use slipher_error::{Error, Result, err};
use slipher_proto::workload::workload_client::WorkloadClient;
use slipher_proto::workload::{Payload, workload_server};
use slipher_rpc::{Channel, MAX_MESSAGE_BYTES};
use tonic::{Request, Response, Status, Streaming};

use crate::keeper::Place;
use crate::{Shared, WorkloadHandle};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) type Client = WorkloadClient<Channel>;

pub(crate) fn encode(value: &impl Serialize) -> Payload {
    Payload { bincode: bincode::serialize(value).expect("payloads are plain data").into() }
}

pub(crate) fn decode<T: DeserializeOwned>(payload: &Payload) -> Result<T> {
    bincode::deserialize(&payload.bincode).map_err(Error::internal)
}

impl Shared {
    pub(crate) fn client_of(&self, address: &str) -> Result<Client> {
        Ok(WorkloadClient::new(self.channels.get(address)?).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Makes one call on each other leader.
    pub(crate) async fn ask_others<T: DeserializeOwned, F: Future<Output = Result<Response<Payload>, Status>>>(
        &self,
        call: impl Fn(Client) -> F,
    ) -> Vec<Result<T>> {
        let (catalog, call) = (self.catalog.current(), &call);
        let mut calls = Vec::new();
        for node in catalog.nodes().filter(|node| node.role == Role::Leader && node.id != self.catalog.id()) {
            calls.push(async move {
                let answer = tokio::time::timeout(ANSWER_TIMEOUT, call(self.client_of(&node.address)?)).await;
                let silent = |_| err!(CONNECTION_FAILURE, "the leader at {} does not answer", node.address);
                decode(answer.map_err(silent)??.get_ref())
            });
        }
        join_all(calls).await
    }
}

#[tonic::async_trait]
impl workload_server::Workload for WorkloadHandle {
    type HoldSeatStream = BoxStream<'static, Result<Payload, Status>>;

    async fn hold_seat(&self, request: Request<Streaming<Payload>>) -> Result<Response<Self::HoldSeatStream>, Status> {
        let next_answer = |(mut place, mut messages): (Place, Streaming<Payload>)| async move {
            loop {
                tokio::select! {
                    answer = place.answers.recv() => return Some((Ok(encode(&answer?)), (place, messages))),
                    message = messages.message() => place.send(decode(&message.ok()??).ok()?),
                }
            }
        };
        Ok(Response::new(stream::unfold((self.0.keeper.place(&self.0)?, request.into_inner()), next_answer).boxed()))
    }

    async fn survey(&self, _: Request<Payload>) -> Result<Response<Payload>, Status> {
        Ok(Response::new(encode(&self.0.own_activity())))
    }

    async fn obey(&self, request: Request<Payload>) -> Result<Response<Payload>, Status> {
        Ok(Response::new(encode(&self.0.registry.lock().obey(&decode(request.get_ref())?))))
    }
}
