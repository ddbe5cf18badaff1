//! All that a cache holds, within one budget.

use std::hash::Hash;
use std::sync::Arc;

use moka::future::Cache;
use slipher_catalog::SegmentId;
use slipher_storage::{Bitmap, SegmentReader};
use slipher_vector::Packed;

use crate::Content;
use crate::files::{Outline, OutlineKey};

/// What the cache itself spends on an entry.
const ENTRY_BYTES: usize = 256;
/// The part of the budget that is for footers, and the part that is for delete bitmaps.
const FOOTER_SHARE: usize = 16;

pub(crate) struct Entries {
    pub footers: Cache<SegmentId, Arc<SegmentReader>>,
    pub deletes: Cache<SegmentId, Arc<Bitmap>>,
    pub outlines: Cache<OutlineKey, Outline>,
    pub columns: Cache<(SegmentId, usize, Content), Arc<Packed>>,
}

impl Entries {
    pub fn new(budget_bytes: usize) -> Self {
        let for_footers = budget_bytes / FOOTER_SHARE;
        Self {
            footers: bounded(for_footers, |reader: &Arc<SegmentReader>| reader.memory()),
            deletes: bounded(for_footers, |rows: &Arc<Bitmap>| rows.serialized_size()),
            outlines: bounded(for_footers / 4, Outline::memory),
            columns: bounded(budget_bytes - 2 * for_footers - for_footers / 4, |column: &Arc<Packed>| column.memory()),
        }
    }

    pub fn used_bytes(&self) -> usize {
        let Self { footers, deletes, outlines, columns } = self;
        (footers.weighted_size() + deletes.weighted_size() + outlines.weighted_size() + columns.weighted_size())
            as usize
    }

    /// Shares as many of `other`'s entries as fit.
    pub async fn fill_from(&self, other: &Self) {
        fill(&self.footers, &other.footers).await;
        fill(&self.deletes, &other.deletes).await;
        fill(&self.outlines, &other.outlines).await;
        fill(&self.columns, &other.columns).await;
    }
}

fn bounded<K, V>(bytes: usize, size: fn(&V) -> usize) -> Cache<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let weight = move |_: &K, value: &V| u32::try_from(size(value) + ENTRY_BYTES).unwrap_or(u32::MAX);
    Cache::builder().max_capacity(bytes as u64).weigher(weight).build()
}

async fn fill<K, V>(cache: &Cache<K, V>, from: &Cache<K, V>)
where
    K: Clone + Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    for (key, value) in from {
        cache.insert(K::clone(&key), value).await;
        // The node's heartbeats may share this thread.
        tokio::task::consume_budget().await;
    }
    cache.run_pending_tasks().await;
}
