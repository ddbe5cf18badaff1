//! The PostgreSQL protocol, version 3.0, as a thin adapter over a session.
//!
//! [`startup`] turns a socket into a logged-in [`connection`], which answers messages until the client leaves. Below
//! them, [`wire`] reads and writes messages, and [`values`] encodes rows and decodes parameters.

mod connection;
mod copy;
mod extended;
mod startup;
mod values;
mod wire;

use std::sync::Arc;

use slipher_listener::Listener;
use slipher_session::Sessions;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Serves clients until `stop`. Then it cancels their statements, tells them why, and returns.
pub async fn serve(listener: Listener, sessions: Sessions, stop: CancellationToken) {
    let listener = Arc::new(listener);
    let connections = TaskTracker::new();
    while let Some((socket, peer, permit)) = stop.run_until_cancelled(listener.accept()).await {
        let (listener, sessions, stop) = (listener.clone(), sessions.clone(), stop.child_token());
        connections.spawn(async move {
            match stop.run_until_cancelled(startup::log_in(socket, peer, &listener, &sessions)).await {
                Some(Ok(Some(connection))) => connection.run(stop).await,
                Some(Err(error)) => tracing::debug!(%peer, %error, "a client did not log in"),
                Some(Ok(None)) | None => {}
            }
            drop(permit);
        });
    }
    connections.close();
    connections.wait().await;
}
