//! The leader's side of changing a table's rows, for statements and background jobs alike.
//!
//! A commit that deletes or rewrites rows is refused if a segment that it names has changed. That is seldom a real
//! conflict: others may have deleted different rows, or only moved them. So a refused delete is [rebased](Tables::rebase),
//! and a [compaction](Tables::compact) catches up, by following each row's key to where the row is now. Only a row that two
//! transactions both delete is an error.

mod changes;
mod compaction;
mod deletes;
mod identity;
mod keys;
mod rewrite;
pub mod vacuum;

pub use changes::RowChanges;
use futures::TryStreamExt;
use slipher_cluster::ClusterHandle;
use slipher_consensus::CatalogHandle;
use slipher_error::Result;
use slipher_exchange::Execution;
use slipher_storage::Store;
pub use slipher_writer::Written;

#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub catalog: &'a CatalogHandle,
    pub cluster: &'a ClusterHandle,
    pub store: &'a Store,
}

/// Waits for a plan that ends in a write.
pub async fn finish_write(mut write: Execution) -> Result<Written> {
    let mut written = Written::default();
    while let Some(batch) = write.try_next().await? {
        written.add(&batch)?;
    }
    Ok(written)
}
