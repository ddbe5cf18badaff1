//! Crawlers, which define external tables from their files, and Glue's API over them and the built-in data catalog.
//!
//! A table is worked out anew by every run, from what each of its files holds. The catalog remembers that for each
//! version of a file, so only new and changed ones are read. A run writes to the data catalog in steps that can each be
//! repeated, so the next one finishes what a crash has left.

mod access;
mod crawl;
mod cron;
mod exclusions;
mod glue;
mod registry;
mod runs;
mod statements;
mod timer;

pub use glue::Glue;
pub use statements::statement;
pub use timer::Timer;
