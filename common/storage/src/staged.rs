//! Bytes that only a leader can get, such as a client's upload, put where every node can read them.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use object_store::path::Path;
use slipher_catalog::{LeaseId, SegmentId};
use slipher_error::Result;

use crate::Store;
use crate::store::staged_path;

/// A file in parts, which lie among the segments and are collected like any that was never committed.
#[derive(Clone, Debug)]
pub struct StagedFile {
    pub store: Store,
    pub lease: LeaseId,
    /// Random. The parts count on from it.
    pub id: u128,
}

impl StagedFile {
    /// The size of every part but the last.
    pub const PART_BYTES: usize = 8 << 20;

    pub async fn put_part(&self, part: u64, bytes: Bytes) -> Result<()> {
        self.store.put(&self.path(part), bytes).await
    }

    /// `range` is not empty, and lies within the file.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let size = Self::PART_BYTES as u64;
        let read_part = async |part: u64| {
            let within = range.start.saturating_sub(part * size)..size.min(range.end - part * size);
            self.store.read(&self.path(part), within).await
        };
        let parts = range.start / size..range.end.div_ceil(size);
        if parts.end - parts.start == 1 {
            return read_part(parts.start).await;
        }
        let mut joined = BytesMut::with_capacity((range.end - range.start) as usize);
        for part in parts {
            joined.extend_from_slice(&read_part(part).await?);
        }
        Ok(joined.freeze())
    }

    /// Frees the space of a file of this size at once.
    pub async fn remove(&self, bytes: u64) -> Result<()> {
        for part in 0..bytes.div_ceil(Self::PART_BYTES as u64) {
            self.store.delete(&self.path(part)).await?;
        }
        Ok(())
    }

    fn path(&self, part: u64) -> Path {
        staged_path(self.lease, SegmentId(self.id.wrapping_add(part.into())))
    }
}
