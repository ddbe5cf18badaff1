//! A query's side of its place in the queues, which outlasts any one keeper.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use slipher_consensus::Leadership;
use slipher_error::{Result, err};
use slipher_plan::Priority;
use slipher_proto::workload::Payload;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::Shared;
use crate::keeper::{Place, moved};
use crate::queues::{Claim, Grant, Message};
use crate::service::{decode, encode};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// How many times in a row a waiting query may find no keeper.
const RETRIES: u32 = 100;

/// Dropping it frees the slots.
pub(crate) struct Seat {
    shared: Arc<Shared>,
    leadership: watch::Receiver<Leadership>,
    /// What a new keeper is told first: a `Wait` or a `Hold`.
    standing: Option<Message>,
    /// A `Try` that has had no answer.
    attempt: Option<Claim>,
    link: Option<Link>,
    failures: u32,
    last_failure: Instant,
}

enum Link {
    Local(Place),
    Remote(mpsc::UnboundedSender<Payload>, BoxStream<'static, Result<Payload>>),
}

impl Seat {
    pub fn new(shared: Arc<Shared>) -> Self {
        let (leadership, last_failure) = (shared.catalog.leadership(), Instant::now());
        Self { shared, leadership, standing: None, attempt: None, link: None, failures: 0, last_failure }
    }

    pub fn is_taken(&self) -> bool {
        self.standing.is_some()
    }

    pub fn send(&mut self, message: Message) {
        match (&message, &mut self.standing) {
            (Message::Wait(_) | Message::Hold(..), standing) => *standing = Some(message.clone()),
            (Message::Try(claim), _) => self.attempt = Some(claim.clone()),
            (Message::Prioritise(priority), Some(Message::Wait(claim) | Message::Hold(claim, _))) => {
                claim.priority = *priority;
            }
            (Message::Prioritise(_), _) => {}
        }
        self.link.iter().for_each(|link| link.send(message.clone()));
    }

    pub fn prioritise(&mut self, priority: Priority) {
        self.send(Message::Prioritise(priority));
    }

    pub fn leave(&mut self) {
        (self.standing, self.link) = (None, None);
    }

    /// Gives the answer to a `Wait` or a `Try`. When none is due it only keeps the keeper informed, so it must be polled
    /// for as long as the seat is taken. It may be dropped at any point.
    pub async fn answer(&mut self) -> Result<Option<Grant>> {
        loop {
            if let Ok(answer) = self.listen().await {
                self.failures = 0;
                let asked = match (self.attempt.take(), &self.standing) {
                    (None, Some(Message::Wait(claim))) => Some(claim.clone()),
                    (attempt, _) => attempt,
                };
                self.standing =
                    asked.zip(answer).map(|(claim, grant)| Message::Hold(claim, grant)).or(self.standing.take());
                return Ok(answer);
            }
            let is_repeat = self.last_failure.elapsed() < RETRY_INTERVAL * RETRIES / 2;
            self.failures = if is_repeat { self.failures + 1 } else { 1 };
            (self.link, self.last_failure) = (None, Instant::now());
            if self.attempt.take().is_some() {
                return Ok(None);
            } else if self.failures > RETRIES && matches!(self.standing, Some(Message::Wait(_))) {
                return Err(err!(CANNOT_CONNECT_NOW, "no Raft leader answers, so the query cannot be admitted"));
            }
        }
    }

    async fn listen(&mut self) -> Result<Option<Grant>> {
        let Some(standing) = &self.standing else { return std::future::pending().await };
        let link = match &mut self.link {
            Some(link) => link,
            none => {
                if self.failures > 1 {
                    tokio::time::sleep_until(self.last_failure + RETRY_INTERVAL).await;
                }
                self.leadership.mark_unchanged();
                let link = none.insert(Link::open(&self.shared)?);
                link.send(standing.clone());
                self.attempt.iter().for_each(|claim| link.send(Message::Try(claim.clone())));
                link
            }
        };
        tokio::select! {
            biased;
            answer = link.answer() => answer,
            _ = self.leadership.changed() => Err(moved()),
        }
    }
}

impl Link {
    fn open(shared: &Shared) -> Result<Self> {
        let leader = shared.catalog.raft_leader().ok_or_else(moved)?;
        if leader == shared.catalog.id() {
            return shared.keeper.place(shared).map(Self::Local);
        }
        let mut client = shared.client_of(&shared.catalog.current().node(leader).ok_or_else(moved)?.address)?;
        let (messages, sent) = mpsc::unbounded();
        let call = stream::once(async move { client.hold_seat(sent).await.map(tonic::Response::into_inner) });
        Ok(Self::Remote(messages, call.try_flatten().err_into().boxed()))
    }

    /// A link that has broken says so in its next answer.
    fn send(&self, message: Message) {
        match self {
            Self::Local(place) => place.send(message),
            Self::Remote(messages, _) => drop(messages.unbounded_send(encode(&message))),
        }
    }

    async fn answer(&mut self) -> Result<Option<Grant>> {
        match self {
            Self::Local(place) => place.answers.recv().await.ok_or_else(moved),
            Self::Remote(_, answers) => decode(&answers.try_next().await?.ok_or_else(moved)?),
        }
    }
}
