//! Gives each group a key of its own rows' spelling.
//!
//! Strings that differ only in trailing blanks are equal, and a key's encoder keeps one spelling of them for all groups.

use slipher_types::significant;
use slipher_vector::{PoolBuilder, Vector};

/// The length in bytes of a text key, for each group made since its encoder first met a second spelling.
#[derive(Default)]
pub struct Spellings(Vec<(u32, u32)>);

impl Spellings {
    /// Groups are numbered in the order of their first rows, and `known` of them were there before this batch.
    pub fn note(&mut self, key: &Vector, ids: &[u32], mut known: u32) {
        for (row, &id) in ids.iter().enumerate() {
            if id == known {
                self.0.push((id, key.text(row).len() as u32));
                known += 1;
            }
        }
    }

    pub fn restore(self, keys: Vector) -> Vector {
        if self.0.is_empty() {
            return keys;
        }
        let (mut strings, mut lengths) = (PoolBuilder::default(), self.0.into_iter().peekable());
        for group in 0..keys.rows() {
            let text = keys.text(group);
            let length =
                lengths.next_if(|(id, _)| *id as usize == group).map_or(text.len(), |(_, length)| length as usize);
            let stem = &text[..significant(text.as_bytes()).len()];
            strings.open().push_str(stem);
            strings.open().extend(std::iter::repeat_n(' ', length.saturating_sub(stem.len())));
            strings.seal();
        }
        Vector::texts(strings, keys.nulls)
    }

    pub fn memory(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}
