//! Copy jobs, which load each new file below a prefix exactly once.
//!
//! A job remembers the names of its files in numbered batches in the catalog. A batch commits in the same entry as its
//! rows, and only if no batch has that number yet. So a crash, a failover or two runs at once can neither lose a file nor
//! load it twice, and nothing else is kept anywhere.

mod commands;
mod run;
mod watcher;

pub use commands::command;
pub use watcher::Watcher;
