//! Cancel requests and `statement_timeout`.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use slipher_error::{Error, err};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::signal::Target;

/// A session's end of cancellation. A request stops all that was started since the last `sync` and any results still
/// open, but one that arrives while the session is idle does not stop what comes next.
#[derive(Default)]
pub(crate) struct Canceller(Mutex<Current>);

#[derive(Default)]
struct Current {
    token: CancellationToken,
    busy: bool,
}

impl Canceller {
    pub fn cancel(&self) {
        self.0.lock().token.cancel();
    }

    /// The token for one more statement.
    pub fn start(&self) -> CancellationToken {
        let mut current = self.0.lock();
        if !std::mem::replace(&mut current.busy, true) && current.token.is_cancelled() {
            current.token = CancellationToken::new();
        }
        current.token.child_token()
    }

    pub fn idle(&self) {
        self.0.lock().busy = false;
    }
}

/// What may end one statement early.
#[derive(Clone)]
pub(crate) struct Interrupt {
    cancelled: CancellationToken,
    deadline: Option<Instant>,
    target: Arc<Target>,
}

impl Interrupt {
    pub fn new(cancelled: CancellationToken, timeout: Option<Duration>, target: &Arc<Target>) -> Self {
        Self { cancelled, deadline: timeout.map(|timeout| Instant::now() + timeout), target: Arc::clone(target) }
    }

    /// Waits for the interruption, and gives its error.
    pub async fn arrives(self) -> Error {
        let timed_out = match self.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, self.cancelled.cancelled()).await.is_err(),
            None => {
                self.cancelled.cancelled().await;
                false
            }
        };
        match self.target.message.lock().as_ref() {
            _ if timed_out => err!(QUERY_CANCELED, "canceling statement due to statement timeout"),
            Some(message) => err!(QUERY_CANCELED, "{message}"),
            None => err!(QUERY_CANCELED, "canceling statement due to user request"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_stops_the_rest_of_a_script_but_not_the_next_one() {
        let canceller = Canceller::default();
        let first = canceller.start();
        canceller.cancel();
        assert!(first.is_cancelled() && canceller.start().is_cancelled());
        canceller.idle();
        canceller.cancel();
        assert!(!canceller.start().is_cancelled());
    }
}
