//! Delivery streams: records in through Firehose's API, and out to files or into a table.
//!
//! Any leader takes records. It writes them to the store and commits a chunk that names them (`spool`), and only then
//! acknowledges them. A delivery (`deliver`) first commits a claim on the oldest chunks, which fixes the objects that
//! they become, and ends with a commit that removes them, together with the rows if they go into a table. Both commits
//! are conditional on the stream's progress. So a crash, a failover or two deliveries at once can neither lose a record
//! nor deliver it twice.

mod commands;
mod definition;
mod deliver;
mod files;
mod firehose;
mod jobs;
mod jq;
mod partition;
mod prefix;
mod spool;
mod table;

pub use commands::command;
pub use firehose::Firehose;
pub use jobs::{Deliverer, Sweeper};
