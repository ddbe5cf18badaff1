//! A harness of real processes: Slipher clusters and MinIO, on free ports and in temporary folders.
//!
//! Everything ends and is removed when it is dropped, and also ends if the test process is killed. The harness panics
//! where it cannot go on, and a missing program fails the test.

mod client;
mod cluster;
mod minio;
mod ports;
mod process;

use std::env;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use client::Client;
pub use cluster::{ADMIN, Cluster, ClusterBuilder, PASSWORD, slipher};
pub use minio::Minio;
pub use ports::Ports;
pub use process::{Log, ProcessGroup};

/// How long anything may take before its test fails. It only stops a hang, so it suits a slow, busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A program that `scripts/setup` puts in the cache folder.
pub fn installed(program: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let path = cache.expect("a home folder").join("slipher").join(program);
    assert!(path.exists(), "{} is missing: scripts/test installs it", path.display());
    path
}

/// Repeats `attempt` until it gives a value. `what` names what is awaited.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
