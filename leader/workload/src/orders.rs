//! Stopping a session and changing priorities, on whichever leader has the session or the query.

use serde::{Deserialize, Serialize};
use slipher_catalog::{Catalog, Resource, UserId};
use slipher_error::{Error, Result, bail, err};
use slipher_plan::Priority;

use crate::WorkloadHandle;
use crate::service::encode;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// Cancels the session's statement, with this message for its client in place of the usual one.
    Statement(Option<String>),
    Session,
}

/// Why a session may be stopped.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Authority {
    Superuser,
    /// If this user logged in to it.
    User(u32),
    /// If this is in its cancel key.
    Secret(i32),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Stop { session: i32, by: Authority, how: Stop },
    QueryPriority(u64, Priority),
    SessionPriority(i32, Priority),
    UserPriority(u32, Option<Priority>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    NotHere,
    Denied,
    Done,
}

/// Kept under its user, with an empty name.
#[derive(Serialize, Deserialize)]
struct UserPriority(Priority);

impl Resource for UserPriority {
    const KIND: &'static str = "user priority";
}

pub(crate) fn user_priority(catalog: &Catalog, user: UserId) -> Result<Option<Priority>> {
    Ok(catalog.resource::<UserPriority>(user, "")?.map(|held| held.0))
}

impl WorkloadHandle {
    /// Does not wait for the session to stop. Says whether there was such a session.
    pub async fn stop(&self, session: i32, by: Authority, how: Stop) -> Result<bool> {
        match self.order(Order::Stop { session, by, how }).await {
            Outcome::Denied => {
                Err(err!(INSUFFICIENT_PRIVILEGE, "only a superuser can stop the session of another user"))
            }
            outcome => Ok(outcome == Outcome::Done),
        }
    }

    pub async fn prioritise_query(&self, query: u64, priority: Priority) -> Result<()> {
        let order = Order::QueryPriority(query, priority);
        self.check_priority(&order, priority).await?;
        let unknown = || err!(UNDEFINED_OBJECT, "query {query} is neither running nor waiting in a queue");
        (self.order(order).await == Outcome::Done).then_some(()).ok_or_else(unknown)
    }

    pub async fn prioritise_session(&self, session: i32, priority: Priority) -> Result<()> {
        let order = Order::SessionPriority(session, priority);
        self.check_priority(&order, priority).await?;
        (self.order(order).await == Outcome::Done).then_some(()).ok_or_else(|| no_session(session))
    }

    /// `None` leaves it to the queues again. It commits at once, apart from any transaction.
    pub async fn prioritise_user(&self, user: UserId, priority: Option<Priority>) -> Result<()> {
        let order = Order::UserPriority(user.0, priority);
        if let Some(priority) = priority {
            self.check_priority(&order, priority).await?;
        }
        let snapshot = self.0.catalog.snapshot().await?;
        let change = match priority {
            Some(priority) => Some(snapshot.catalog().put_resource(user, "", &UserPriority(priority))),
            None => snapshot.catalog().resource::<UserPriority>(user, "")?.map(|held| held.remove()),
        };
        if let Some(change) = change {
            self.0.catalog.commit(vec![change]).await?;
        }
        self.order(order).await;
        Ok(())
    }

    /// Only one query, session or user may be critical.
    async fn check_priority(&self, order: &Order, priority: Priority) -> Result<()> {
        if !self.0.configuration()?.automatic {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "queries have priorities only under automatic WLM");
        } else if priority != Priority::Critical {
            return Ok(());
        }
        let activity = self.activity().await;
        let is_critical = |query: &&slipher_history::QueryRecord| {
            query.visits.last().is_some_and(|visit| visit.priority.as_deref() == Some(priority.name()))
        };
        let mut is_taken = activity.queries.iter().filter(is_critical).any(|query| match *order {
            Order::QueryPriority(id, _) => query.id != id,
            Order::SessionPriority(id, _) => query.session != id,
            Order::UserPriority(id, _) => query.user_id != id,
            Order::Stop { .. } => false,
        });
        let mut sessions = activity.sessions.iter().filter(|session| session.priority == Some(priority));
        is_taken |= sessions.any(|session| !matches!(*order, Order::SessionPriority(id, _) if id == session.id));
        for held in self.0.catalog.current().all_resources::<UserPriority>() {
            let held = held?;
            is_taken |=
                held.0 == priority && !matches!(*order, Order::UserPriority(id, _) if held.parent == UserId(id).into());
        }
        if is_taken {
            bail!(OBJECT_IN_USE, "another query, session or user has the critical priority");
        }
        Ok(())
    }

    /// A leader that does not answer counts as one that lacks the session.
    async fn order(&self, order: Order) -> Outcome {
        let here = self.0.registry.lock().obey(&order);
        if here != Outcome::NotHere {
            return here;
        }
        let payload = encode(&order);
        let ask = |mut client: crate::service::Client| {
            let payload = payload.clone();
            async move { client.obey(payload).await }
        };
        let mut outcomes = self.0.ask_others::<Outcome, _>(ask).await.into_iter().flatten();
        outcomes.find(|outcome| *outcome != Outcome::NotHere).unwrap_or(Outcome::NotHere)
    }
}

pub fn no_session(session: i32) -> Error {
    err!(UNDEFINED_OBJECT, "there is no session with process id {session}")
        .with_hint("It may have ended. stv_sessions lists those of the leaders that are up.")
}
