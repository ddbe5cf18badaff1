//! The segment format.
//!
//! A segment is a Parquet file that any reader can open. Each row group (a block) has one data page per column, in
//! the few encodings that [`chunk`] writes and reads directly from and to vectors. Between the last row group and
//! Parquet's footer, where other readers never look, lie Slipher's own records:
//!
//! ```text
//! PAR1 | column chunks | statistics frame | index frame | index length u32 | Parquet's footer
//! ```
//!
//! The frames carry the format's version, the key id and their own checksums. The index holds the segment's id and the
//! checksums of every chunk and of the footer, and nothing is decoded before its checksum has matched.

mod advice;
mod bits;
pub(crate) mod chunk;
mod footer;
mod reader;
mod scheme;
#[cfg(test)]
mod tests;
mod writer;
mod zone;

use std::ops::Range;

pub use advice::{Advice, advise};
use bincode::Options;
pub use reader::{Block, SegmentReader};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slipher_catalog::{ColumnId, SegmentId, Zone};
use slipher_error::{Error, Result};
use slipher_io::Format;
use slipher_types::SqlType;
pub use writer::{EncodedSegment, encode_segment};
pub use zone::union as zone_union;

/// The most rows in a block.
pub const BLOCK_ROWS: usize = 1 << 16;

const MAGIC: &[u8; 4] = b"PAR1";

#[derive(Debug, Serialize, Deserialize)]
struct Index {
    segment: SegmentId,
    columns: Vec<(ColumnId, SqlType)>,
    /// For each block, a chunk for each column.
    chunks: Vec<Vec<PlacedChunk>>,
    /// For each block, a zone for each column. Empty with only one block, whose zones are the segment's.
    zones: Vec<Vec<Zone>>,
    statistics: Option<Range<u64>>,
    footer_checksum: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct PlacedChunk {
    range: Range<u64>,
    checksum: u32,
    layout: chunk::Layout,
}

fn seal(format: Format, record: &impl Serialize) -> Result<Vec<u8>> {
    Ok(format.seal(&bincode::options().serialize(record).map_err(Error::internal)?))
}

fn unseal<T: DeserializeOwned>(format: Format, bytes: bytes::Bytes, name: &str) -> Result<T> {
    let frame = format.open(bytes, name)?;
    bincode::options().deserialize(&frame.payload).map_err(|cause| slipher_io::corrupted(name, cause))
}
