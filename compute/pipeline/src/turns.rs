//! Where a worker lets others run.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// On a foreground thread, how long a worker keeps other queries from it.
const TASK_TURN: Duration = Duration::from_micros(500);
/// The same on a background thread. It bounds the time that a cancelled query goes on.
const BACKGROUND_TASK_TURN: Duration = Duration::from_millis(5);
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
    of_task: Instant,
    of_thread: Instant,
}

fn task_turn() -> Duration {
    if IS_BACKGROUND.get() { BACKGROUND_TASK_TURN } else { TASK_TURN }
}

impl Turn {
    pub fn begin() -> Self {
        let now = Instant::now();
        Self { of_task: now + task_turn(), of_thread: now + THREAD_TURN }
    }

    /// Where other queries get their turn, and where a cancelled one stops.
    pub async fn offer(&mut self) {
        let now = Instant::now();
        if now >= self.of_task {
            tokio::task::yield_now().await;
            self.of_task = Instant::now() + task_turn();
        } else if now >= self.of_thread && IS_BACKGROUND.get() {
            std::thread::yield_now();
            // Each offer forfeits a slice, so beside threads that never sleep, frequent ones would starve this thread.
            let away = now.elapsed();
            self.of_thread = now + away + if away > BRIEFLY { away * 4 } else { THREAD_TURN };
        }
    }
}
