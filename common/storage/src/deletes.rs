//! Delete bitmaps: the places of a segment's deleted rows, in Roaring's portable format inside a frame.
//!
//! A bitmap never changes. A delete writes a new one, which holds all of the old one's rows too.

use bytes::Bytes;
pub use roaring::RoaringBitmap as Bitmap;
use slipher_catalog::{Deletes, LeaseId, Segment, SegmentData, SegmentId};
use slipher_error::Result;
use slipher_io::{Format, corrupted};

use crate::Store;
use crate::store::deletes_path;

/// A bitmap of no more than this may ride in the catalog.
const INLINE_BYTES: usize = 2 << 10;

pub fn encode_bitmap(mut bitmap: Bitmap) -> Result<Bytes> {
    bitmap.optimize();
    let mut bytes = Vec::with_capacity(bitmap.serialized_size());
    bitmap.serialize_into(&mut bytes)?;
    Ok(Format::DELETES.seal(&bytes).into())
}

/// Errors name `source`.
pub fn decode_bitmap(bytes: Bytes, source: &str) -> Result<Bitmap> {
    Bitmap::deserialize_from(&Format::DELETES.open(bytes, source)?.payload[..]).map_err(|e| corrupted(source, e))
}

impl Store {
    /// Empty for a segment with no deletes.
    pub async fn deleted_rows(&self, segment: &Segment) -> Result<Bitmap> {
        let Some(deletes) = &segment.deletes else { return Ok(Bitmap::new()) };
        match deletes.data {
            SegmentData::Inline(ref bytes) => decode_bitmap(bytes.clone(), "a delete bitmap in the catalog"),
            SegmentData::File { lease, bytes } => {
                let path = deletes_path(lease, deletes.id);
                let bitmap = decode_bitmap(self.read_cached(&path, 0..bytes).await?, &format!("{self}/{path}"));
                self.checked(&path, bitmap).await
            }
        }
    }

    /// Makes a bitmap durable, unless it may ride in its commit and is small enough to.
    pub async fn put_deletes(&self, bitmap: Bitmap, lease: LeaseId, may_inline: bool) -> Result<Deletes> {
        let (id, rows, bytes) = (SegmentId(rand::random()), bitmap.len() as u32, encode_bitmap(bitmap)?);
        if may_inline && bytes.len() <= INLINE_BYTES {
            return Ok(Deletes { id, rows, data: SegmentData::Inline(bytes) });
        }
        let data = SegmentData::File { lease, bytes: bytes.len() as u64 };
        self.put(&deletes_path(lease, id), bytes).await?;
        Ok(Deletes { id, rows, data })
    }
}
