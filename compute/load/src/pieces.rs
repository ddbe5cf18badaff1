//! Divides files among tasks. Every task computes the same division.

use std::ops::Range;

use slipher_catalog::Column;
use slipher_plan::{Share, SourceFile};

/// What opening a file costs, as bytes read.
const OPENING_BYTES: u64 = 64 << 10;

/// The sizes by which work is divided, which tests shrink.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The longest row that loads.
    pub row: usize,
    /// What one thread parses at a time.
    pub part: usize,
    /// The least that is cut off a columnar file.
    pub groups: u64,
}

impl Sizes {
    const STANDARD: Self = Self { row: 4 << 20, part: 1 << 20, groups: 4 << 20 };
    /// With room for the largest SUPER.
    pub const LONG_ROWS: Self = Self { row: 20 << 20, ..Self::STANDARD };

    pub fn for_columns(columns: &[Column]) -> Self {
        if columns.iter().any(|column| column.ty.is_encoded()) { Self::LONG_ROWS } else { Self::STANDARD }
    }

    /// The least that is cut off a file of text.
    pub fn piece(self) -> u64 {
        4 * self.row as u64
    }
}

/// The rows of a file that its reader assigns to a range of its bytes.
#[derive(Debug, PartialEq)]
pub struct Piece {
    pub file: usize,
    pub bytes: Range<u64>,
}

/// Up to `most` equal ranges of at least `least_bytes`, or else the whole.
pub fn of_file(size: u64, most: usize, least_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    let count = (size / least_bytes).clamp(1, most as u64);
    let edge = move |number: u64| (u128::from(size) * u128::from(number) / u128::from(count)) as u64;
    (0..count).map(move |number| edge(number)..edge(number + 1))
}

/// One task's pieces, in the files' order.
pub fn of_share(files: &[SourceFile], share: &Share, most: usize, least_bytes: u64) -> Vec<Piece> {
    let (mut loads, mut own) = (vec![0; share.tasks], Vec::new());
    for (file, size) in files.iter().map(|file| file.bytes).enumerate() {
        for bytes in of_file(size, most, least_bytes) {
            let task = (0..share.tasks).min_by_key(|&task| loads[task]).unwrap_or(0);
            loads[task] += bytes.end - bytes.start + OPENING_BYTES;
            if task == share.task {
                own.push(Piece { file, bytes });
            }
        }
    }
    own
}
