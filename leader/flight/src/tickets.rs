//! A session's results, from the call that submits a query to the end of its one DoGet.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use slipher_error::{Result, err};
use tokio_util::sync::CancellationToken;

use crate::results::Messages;
use crate::status::to_status;

/// Beyond this, the oldest unread result is dropped.
const MAX_UNREAD: usize = 64;

#[derive(Default)]
pub struct Tickets {
    unread: Mutex<VecDeque<(Bytes, Messages)>>,
    /// A token is cancelled too when its stream is dropped.
    being_read: Mutex<Vec<(Bytes, CancellationToken)>>,
}

impl Tickets {
    pub fn issue(&self, messages: Messages) -> Bytes {
        let (ticket, mut unread) = (crate::new_handle(), self.unread.lock());
        if unread.len() == MAX_UNREAD {
            unread.pop_front();
        }
        unread.push_back((ticket.clone(), messages));
        ticket
    }

    pub fn redeem(&self, ticket: &Bytes) -> Result<Messages> {
        let messages =
            self.take(ticket).ok_or_else(|| err!(INVALID_CURSOR_NAME, "the ticket is unknown, used or cancelled"))?;
        let (token, mut being_read) = (CancellationToken::new(), self.being_read.lock());
        being_read.retain(|(_, token)| !token.is_cancelled());
        being_read.push((ticket.clone(), token.clone()));
        let next = async |reading: Option<(Messages, tokio_util::sync::DropGuard)>| {
            let (mut messages, guard) = reading?;
            match guard.token().run_until_cancelled(messages.next()).await {
                Some(message) => Some((message?, Some((messages, guard)))),
                None => Some((Err(to_status(err!(QUERY_CANCELED, "canceling statement due to user request"))), None)),
            }
        };
        Ok(stream::unfold(Some((messages, token.drop_guard())), next).boxed())
    }

    /// Stops the query, and says whether there was one.
    pub fn cancel(&self, ticket: &Bytes) -> bool {
        let being_read = self.being_read.lock();
        let token = being_read.iter().find(|(own, token)| own == ticket && !token.is_cancelled());
        token.map(|(_, token)| token.cancel()).is_some() || self.take(ticket).is_some()
    }

    fn take(&self, ticket: &Bytes) -> Option<Messages> {
        let mut unread = self.unread.lock();
        let at = unread.iter().position(|(own, _)| own == ticket)?;
        unread.remove(at).map(|(_, messages)| messages)
    }
}
