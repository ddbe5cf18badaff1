//! Which threads a query's work runs on.
//!
//! Work starts on the foreground threads, which also parse and plan. Once it is predicted or seen to be more than a
//! moment's, it moves to threads that the kernel favours less, and the longer it is and the lower its priority, the less.
//! So a short query never waits for its turn behind a long one, and a long one alone still gets every core.
//!
//! A [`Meter`] follows one task into all that DataFusion's `JoinSet` spawns for it. What is spawned in other ways stays
//! on its parent's threads, and is not measured.

use std::any::Any;
use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use slipher_plan::Priority;
use tokio_util::task::AbortOnDropHandle;

use crate::CpuRuntime;

/// The niceness of each tier of threads, above the process's own. The first is the foreground.
pub(crate) const NICENESS: [i32; 6] = [0, 2, 5, 8, 13, 19];
/// The processor time after which a task leaves the foreground, and after which it goes down one more tier.
const SHORT: Duration = Duration::from_millis(2);
const MEDIUM: Duration = Duration::from_millis(250);

thread_local! {
    static TIER: Cell<usize> = const { Cell::new(0) };
}

tokio::task_local! {
    static METER: Arc<Meter>;
}

/// How a query's tasks start.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub priority: Priority,
    pub predicted_long: bool,
}

/// Counts the processor time of one task, and decides its tier.
pub(crate) struct Meter {
    cpu: CpuRuntime,
    predicted_long: bool,
    priority: AtomicU8,
    used_nanos: AtomicU64,
    created: Instant,
    /// From its creation to the last time that it did anything.
    active_nanos: AtomicU64,
}

enum Stay<T> {
    Finished(T),
    Misplaced(BoxFuture<'static, T>),
}

impl Meter {
    pub fn new(cpu: CpuRuntime, Pace { priority, predicted_long }: Pace) -> Arc<Self> {
        let (used_nanos, active_nanos) = Default::default();
        let (priority, created) = (priority.rank().into(), Instant::now());
        Arc::new(Self { cpu, predicted_long, priority, used_nanos, created, active_nanos })
    }

    pub fn prioritise(&self, priority: Priority) {
        self.priority.store(priority.rank(), Relaxed);
    }

    pub fn used(&self) -> Duration {
        Duration::from_nanos(self.used_nanos.load(Relaxed))
    }

    pub fn active(&self) -> Duration {
        Duration::from_nanos(self.active_nanos.load(Relaxed))
    }

    fn tier(&self) -> usize {
        let of_long = usize::from(Priority::Critical.rank() - self.priority.load(Relaxed));
        match self.used() {
            used if used < SHORT && !self.predicted_long => 0,
            used if used < MEDIUM => of_long.saturating_sub(1).max(1),
            _ => of_long.max(1),
        }
    }

    /// Dropping the result stops the work.
    pub fn spawn<T: Send + 'static>(self: &Arc<Self>, work: BoxFuture<'static, T>) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.cpu.tier(self.tier()).spawn(Arc::clone(self).follow(work)))
    }

    /// Runs `work` to its end, on whichever tier is right at each moment.
    async fn follow<T: Send + 'static>(self: Arc<Self>, work: BoxFuture<'static, T>) -> T {
        let mut stay = Arc::clone(&self).stay(work).await;
        loop {
            let work = match stay {
                Stay::Finished(outcome) => return outcome,
                Stay::Misplaced(work) => work,
            };
            let moved = AbortOnDropHandle::new(self.cpu.tier(self.tier()).spawn(Arc::clone(&self).stay(work)));
            stay = match moved.await.map_err(|failure| failure.try_into_panic()) {
                Ok(stay) => stay,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                // The runtimes are shutting down, and will drop this too.
                Err(Err(_)) => std::future::pending().await,
            };
        }
    }

    /// Runs `work` for as long as this thread's tier is the right one.
    async fn stay<T>(self: Arc<Self>, mut work: BoxFuture<'static, T>) -> Stay<T> {
        let outcome = poll_fn(|context| {
            if TIER.get() != self.tier() {
                return Poll::Ready(None);
            }
            let started = ThreadTime::now();
            let polled = METER.sync_scope(Arc::clone(&self), || work.poll_unpin(context));
            self.used_nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
            self.active_nanos.store(self.created.elapsed().as_nanos() as u64, Relaxed);
            polled.map(Some)
        });
        outcome.await.map_or_else(|| Stay::Misplaced(work), Stay::Finished)
    }
}

type Erased = Box<dyn Any + Send>;

/// Passes the spawning task's meter on.
struct Inheritance;

impl JoinSetTracer for Inheritance {
    fn trace_future(&self, work: BoxFuture<'static, Erased>) -> BoxFuture<'static, Erased> {
        match METER.try_with(Arc::clone) {
            Ok(meter) => meter.follow(work).boxed(),
            Err(_) => work,
        }
    }

    fn trace_block(&self, work: Box<dyn FnOnce() -> Erased + Send>) -> Box<dyn FnOnce() -> Erased + Send> {
        work
    }
}

/// Only the first call in a process does anything.
pub(crate) fn inherit_meters() {
    set_join_set_tracer(&Inheritance).ok();
}

/// What each thread of a tier must call first.
pub(crate) fn thread_start(tier: usize) -> impl Fn() + Send + Sync + 'static {
    let of_process = rustix::process::getpriority_process(None).unwrap_or(0);
    move || {
        TIER.set(tier);
        if tier > 0 {
            slipher_pipeline::mark_background_thread();
            // Only on Linux does a thread have a niceness of its own. Without one, the tiers share the cores equally.
            if cfg!(target_os = "linux") {
                rustix::process::setpriority_process(None, of_process + NICENESS[tier]).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::common::runtime::SpawnedTask;

    use super::*;

    async fn spin_until_tier(tier: usize) {
        while TIER.get() != tier {
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test]
    async fn work_and_what_it_spawns_sink_as_they_use_the_processor_and_follow_the_priority() {
        let meter = Meter::new(CpuRuntime::new(1).unwrap(), Pace::default());
        let own = Arc::clone(&meter);
        let work = async move {
            assert_eq!(TIER.get(), 0);
            SpawnedTask::spawn(spin_until_tier(2)).await.unwrap();
            assert!(own.used() >= SHORT);
            own.prioritise(Priority::Lowest);
            tokio::task::yield_now().await;
            TIER.get()
        };
        assert_eq!(meter.spawn(work.boxed()).await.unwrap(), 4);
    }
}
