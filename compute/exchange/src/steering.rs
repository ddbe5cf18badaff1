//! A leader's hold on a query while it runs: its priority goes to the tasks, and their progress comes back.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use slipher_plan::Priority;
use tokio::sync::watch;

/// How often a task reports its progress, apart from at its end.
pub(crate) const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// What one task has done so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub cpu: Duration,
    /// From its start to its latest work.
    pub elapsed: Duration,
    pub bytes_spilled: u64,
    /// What each scan has read and each other operator has output, by `Plan::id`.
    pub rows: Vec<(u32, u64)>,
}

#[derive(Default)]
pub struct Steering {
    priority: watch::Sender<Priority>,
    /// By the node's place in the placement, and by stage.
    tasks: Mutex<BTreeMap<(usize, usize), Progress>>,
}

impl Steering {
    pub fn prioritise(&self, priority: Priority) {
        self.priority.send_if_modified(|current| std::mem::replace(current, priority) != priority);
    }

    /// The latest of each task, with its node's place in the placement.
    pub fn progress(&self) -> Vec<(usize, Progress)> {
        self.tasks.lock().iter().map(|((node, _), progress)| (*node, progress.clone())).collect()
    }

    pub fn priority(&self) -> watch::Receiver<Priority> {
        self.priority.subscribe()
    }

    /// Forgets the progress of any earlier run.
    pub(crate) fn begin_run(&self) {
        self.tasks.lock().clear();
    }

    pub(crate) fn note(&self, node: usize, stage: usize, progress: Progress) {
        self.tasks.lock().insert((node, stage), progress);
    }
}
