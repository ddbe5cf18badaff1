//! The keys of joins and groupings, reduced to integers.
//!
//! Each key column becomes a few 64-bit [`Word`]s, such that rows are equal in SQL's sense exactly when their words
//! are. Where the words' ranges allow, a [`Packing`] then makes one number of them all.

mod encoder;
mod ids;
mod interner;
mod maps;
mod packing;

use std::borrow::Cow;

pub use encoder::KeyEncoder;
pub use interner::PoolMemory;
pub use maps::{CodeMap, TupleMap};
pub use packing::Packing;
use slipher_vector::Bounds;

/// Stands for "no id" in tables of ids.
pub const NONE: u32 = u32::MAX;

/// One integer for each row.
pub struct Word<'a> {
    /// May be empty if the bounds allow only one value.
    pub values: Cow<'a, [i64]>,
    pub bounds: Bounds,
}

impl Word<'_> {
    pub const ZERO: Self = Self { values: Cow::Borrowed(&[]), bounds: Bounds { min: 0, max: 0 } };

    fn of(values: Vec<i64>) -> Self {
        Self { bounds: Bounds::of(&values), values: values.into() }
    }

    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        self.values.get(row).copied().unwrap_or(self.bounds.min)
    }

    pub fn tightened(self) -> Self {
        if self.values.is_empty() { self } else { Self { bounds: Bounds::of(&self.values), ..self } }
    }

    pub fn take(&self, rows: &[u32]) -> Word<'static> {
        let values = match self.bounds.span() {
            0 => Vec::new(),
            _ => rows.iter().map(|&row| self.values[row as usize]).collect(),
        };
        Word { values: values.into(), bounds: self.bounds }
    }
}
