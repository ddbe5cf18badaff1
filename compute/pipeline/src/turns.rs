//! Where a worker lets others run.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// On a foreground thread, how long a worker keeps other queries from it.
const TASK_TURN: Duration = Duration::from_micros(500);
/// On a background thread, how long a worker keeps other threads from its core.
const THREAD_TURN: Duration = Duration::from_micros(100);
/// A thread that loses its core for longer than this has given it to more than a short query.
const BRIEFLY: Duration = Duration::from_millis(3);

thread_local! {
    static IS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// From now on, workers on this thread keep offering its core to other threads. Niceness alone is not enough: Linux lets
/// a running thread finish a slice of a millisecond or more, and a short query wakes several threads in turn.
pub fn mark_background_thread() {
    IS_BACKGROUND.set(true);
}

pub struct Turn {
    ends: Instant,
}

impl Turn {
    pub fn begin() -> Self {
        Self { ends: Instant::now() + if IS_BACKGROUND.get() { THREAD_TURN } else { TASK_TURN } }
    }

    /// Where other queries get their turn, and where a cancelled one stops.
    pub async fn offer(&mut self) {
        tokio::task::consume_budget().await;
        let now = Instant::now();
        if now < self.ends {
            return;
        }
        if IS_BACKGROUND.get() {
            std::thread::yield_now();
            // Each offer forfeits a slice, so beside threads that never sleep, frequent ones would starve this thread.
            let away = now.elapsed();
            self.ends = now + away + if away > BRIEFLY { away * 4 } else { THREAD_TURN };
        } else {
            tokio::task::yield_now().await;
            *self = Self::begin();
        }
    }
}
