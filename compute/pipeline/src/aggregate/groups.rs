//! Numbers the distinct keys, in the cheapest way that the keys so far allow.

use std::borrow::Cow;

use slipher_error::{Result, bail};
use slipher_vector::{Bounds, positions};

use crate::keys::{CodeMap, NONE, Packing, TupleMap, Word};

/// An array this small beats a hash table however few of its entries are used.
const SMALL_ARRAY: u64 = 1 << 18;
/// A larger one must have at least one group for so many entries, and no more entries than the last.
const ENTRIES_PER_GROUP: u64 = 16;
const LARGEST_ARRAY: u64 = 1 << 26;

pub struct Groups {
    /// The words of each group's key. Those with only one value so far hold none.
    keys: Vec<Word<'static>>,
    count: usize,
    expected: usize,
    /// In entries.
    largest_array: u64,
    /// Covers the bounds of `keys`, with room to grow.
    packing: Packing,
    index: Index,
}

enum Index {
    /// Keys have come in order, as along a sort key, so a key is either the last one or new.
    Ascending,
    /// By code.
    Array(Vec<u32>),
    Codes(CodeMap),
    Tuples(TupleMap),
}

impl Groups {
    /// No index starts out larger than `array_bytes`.
    pub fn new(words: usize, expected: usize, array_bytes: usize) -> Self {
        let (keys, packing) = ((0..words).map(|_| Word::ZERO).collect(), Packing { bounds: Vec::new() });
        let largest_array = ((array_bytes / size_of::<u32>()) as u64).min(LARGEST_ARRAY);
        Self { keys, count: 0, expected, largest_array, packing, index: Index::Ascending }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn hashes(&self) -> bool {
        matches!(self.index, Index::Codes(_) | Index::Tuples(_))
    }

    /// Each row's group. There is at least one row.
    pub fn assign(&mut self, words: &[Word], rows: usize) -> Result<Vec<u32>> {
        if self.count + rows >= NONE as usize {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a query cannot make more than four billion groups on one node");
        }
        let outgrown = self.widen(words);
        if matches!(self.index, Index::Ascending)
            && let Some(ids) = self.assign_ascending(words)
        {
            return Ok(ids);
        }
        if outgrown || matches!(self.index, Index::Ascending) {
            self.rebuild();
        }
        let mut new = Vec::new();
        let ids = self.index.assign(&self.packing, words, rows, self.count, |row| new.push(row as u32));
        self.add(words, &new);
        Ok(ids)
    }

    /// Makes the bounds cover `words`, and says whether the packing had to change.
    fn widen(&mut self, words: &[Word]) -> bool {
        if self.count == 0 {
            self.keys.iter_mut().zip(words).for_each(|(key, word)| key.bounds = word.bounds);
            self.packing.bounds = words.iter().map(|word| word.bounds).collect();
            return true;
        }
        let mut outgrown = false;
        for ((key, word), room) in self.keys.iter_mut().zip(words).zip(&mut self.packing.bounds) {
            if key.bounds.covers(word.bounds) {
                continue;
            }
            key.values.to_mut().resize(self.count, key.bounds.min);
            key.bounds = key.bounds.union(word.bounds);
            if !room.covers(key.bounds) {
                // Growing by half at least keeps the rebuilds few.
                let slack = (key.bounds.span() / 2) as i64;
                outgrown |= room.span() == 0 || !matches!(self.index, Index::Tuples(_));
                *room = Bounds {
                    min: if key.bounds.min < room.min { key.bounds.min.saturating_sub(slack) } else { room.min },
                    max: if key.bounds.max > room.max { key.bounds.max.saturating_add(slack) } else { room.max },
                };
            }
        }
        outgrown
    }

    fn assign_ascending(&mut self, words: &[Word]) -> Option<Vec<u32>> {
        let word = self.packing.single_word().filter(|&word| self.packing.bounds[word].span() > SMALL_ARRAY / 64)?;
        let (values, last) = (&words[word].values[..], self.keys[word].values.last().copied());
        let pairs = || values.iter().zip(&values[1..]);
        if last > Some(*values.first()?) || !pairs().fold(true, |ascending, (a, b)| ascending & (a <= b)) {
            return None;
        }
        let mut is_new = Vec::with_capacity(values.len());
        is_new.push(last != Some(values[0]));
        is_new.extend(pairs().map(|(a, b)| a != b));
        let (mut ids, mut count) = (vec![0; values.len()], self.count as u32);
        for (id, &is_new) in ids.iter_mut().zip(&is_new) {
            count += u32::from(is_new);
            *id = count - 1;
        }
        self.add(words, &positions(&is_new));
        Some(ids)
    }

    fn add(&mut self, words: &[Word], rows: &[u32]) {
        self.count += rows.len();
        for (key, word) in self.keys.iter_mut().zip(words).filter(|(key, _)| key.bounds.span() > 0) {
            match &word.values[..] {
                [] => key.values.to_mut().resize(self.count, word.bounds.min),
                values => key.values.to_mut().extend(rows.iter().map(|&row| values[row as usize])),
            }
        }
    }

    fn rebuild(&mut self) {
        self.index = Index::Ascending;
        let entries = (self.count.max(self.expected) as u64).saturating_mul(ENTRIES_PER_GROUP);
        self.index = match self.packing.size() {
            Some(size) if size <= entries.max(SMALL_ARRAY).min(self.largest_array) => {
                Index::Array(vec![NONE; size as usize])
            }
            _ if self.packing.has_codes() => Index::Codes(CodeMap::with_capacity(
                self.count.max(self.expected.min(1 << 15).min(self.largest_array as usize / 16)),
            )),
            _ => Index::Tuples(TupleMap::new(&self.packing)),
        };
        self.index.assign(&self.packing, &self.keys, self.count, 0, |_| {});
    }

    pub fn into_words(self) -> Vec<Word<'static>> {
        self.keys
    }

    pub fn memory(&self) -> usize {
        let index = match &self.index {
            Index::Ascending => 0,
            Index::Array(ids) => size_of_val(ids.as_slice()),
            Index::Codes(map) => map.memory(),
            Index::Tuples(map) => map.memory(),
        };
        index + self.keys.iter().map(|key| capacity(key) * size_of::<i64>()).sum::<usize>()
    }
}

fn capacity(key: &Word) -> usize {
    match &key.values {
        Cow::Owned(values) => values.capacity(),
        Cow::Borrowed(_) => 0,
    }
}

impl Index {
    /// `known` is the number of groups so far.
    fn assign(
        &mut self,
        packing: &Packing,
        words: &[Word],
        rows: usize,
        known: usize,
        mut on_new: impl FnMut(usize),
    ) -> Vec<u32> {
        match self {
            Self::Ascending => unreachable!("keys that are out of order get an index first"),
            Self::Codes(map) => map.assign(&packing.codes(words, rows), on_new),
            Self::Tuples(map) => map.assign(words, rows, on_new),
            Self::Array(array) => {
                let (codes, first) = (packing.codes(words, rows), packing.first_code());
                let array = &mut array[..];
                let mut ids: Vec<u32> = codes.iter().map(|code| array[(code - first) as usize]).collect();
                if !ids.contains(&NONE) {
                    return ids;
                }
                let mut next = known as u32;
                for row in positions(&ids.iter().map(|&id| id == NONE).collect::<Vec<_>>()) {
                    let id = &mut array[(codes[row as usize] - first) as usize];
                    if *id == NONE {
                        on_new(row as usize);
                        *id = next;
                        next += 1;
                    }
                    ids[row as usize] = *id;
                }
                ids
            }
        }
    }
}
