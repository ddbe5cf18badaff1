//! The threads that queries run on, apart from those that serve sockets, heartbeats and Raft.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use slipher_error::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use crate::pace::{self, Meter};

/// Plans and expressions are walked recursively.
const STACK_BYTES: usize = 16 << 20;

/// One for each process, shared by its nodes: a runtime for each tier of threads (see `pace`). It stops when its last clone
/// is dropped, which may happen anywhere.
#[derive(Clone, Debug)]
pub struct CpuRuntime(Arc<Tiers>);

#[derive(Debug)]
struct Tiers(Vec<Runtime>);

impl Drop for Tiers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Runtime::shutdown_background);
    }
}

impl CpuRuntime {
    pub fn new(threads: usize) -> Result<Self> {
        // Unoptimised, one step of a recursion can take more than the 128 kB that is kept free by default.
        recursive::set_minimum_stack_size(STACK_BYTES / 16);
        recursive::set_stack_allocation_size(STACK_BYTES);
        pace::inherit_meters();
        let mut tiers = Tiers(Vec::new());
        for tier in 0..pace::NICENESS.len() {
            let runtime = Builder::new_multi_thread()
                .worker_threads(threads.max(1))
                .thread_name(format!("query-{tier}"))
                .thread_stack_size(STACK_BYTES)
                .on_thread_start(pace::thread_start(tier))
                .enable_all()
                .build()?;
            tiers.0.push(runtime);
        }
        Ok(Self(Arc::new(tiers)))
    }

    /// The foreground, for work that is brief.
    pub fn handle(&self) -> &Handle {
        self.tier(0)
    }

    pub(crate) fn tier(&self, tier: usize) -> &Handle {
        self.0.0[tier].handle()
    }

    /// Of each tier.
    pub fn threads(&self) -> usize {
        self.handle().metrics().num_workers()
    }

    /// Drives `source` here, up to its first error, for as long as the result is held. If it cannot finish, the result
    /// ends with an error, so that a reader never takes a part for the whole.
    pub(crate) fn drive<T: Send + 'static>(
        &self,
        source: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        self.drive_under(None, source)
    }

    /// Like [`drive`](Self::drive). Without a meter, it stays in the foreground.
    pub(crate) fn drive_under<T: Send + 'static>(
        &self,
        meter: Option<Arc<Meter>>,
        source: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (sender, receiver) = mpsc::channel(2);
        let forward = async move {
            let mut source = std::pin::pin!(without_panics(source));
            while let Some(item) = source.try_next().await? {
                if sender.send(Ok(item)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let driver = match meter {
            Some(meter) => meter.spawn(Box::pin(forward)),
            None => AbortOnDropHandle::new(self.handle().spawn(forward)),
        };
        let failure = stream::once(driver)
            .filter_map(async |ended| ended.map_err(Error::from).and_then(|outcome| outcome).err().map(Err));
        ReceiverStream::new(receiver).chain(failure).boxed()
    }
}

/// Turns a panic into the stream's last item.
pub(crate) fn without_panics<T>(source: impl Stream<Item = Result<T>>) -> impl Stream<Item = Result<T>> {
    AssertUnwindSafe(source).catch_unwind().map(|item| item.unwrap_or_else(|panic| Err(panic_error(panic))))
}

pub(crate) fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::internal(message.unwrap_or("a panic"))
}
