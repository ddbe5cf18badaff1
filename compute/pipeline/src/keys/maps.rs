//! Hash tables that number distinct keys from zero, in the order in which they come.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slipher_expression::KeySet;

use super::{NONE, Packing, Word};

/// For keys that are one number. Open addressing with the key in the slot, so that a lookup is mostly one cache miss.
pub struct CodeMap {
    slots: Vec<(i64, u32)>,
    count: u32,
}

impl CodeMap {
    pub fn with_capacity(keys: usize) -> Self {
        Self { slots: vec![(0, NONE); Self::slots_for(keys)], count: 0 }
    }

    fn slots_for(keys: usize) -> usize {
        (keys * 2).next_power_of_two().max(16)
    }

    /// Each code's id. Calls `on_new` with the position of each that it has not seen before.
    pub fn assign(&mut self, codes: &[i64], mut on_new: impl FnMut(usize)) -> Vec<u32> {
        self.prefetch(codes.iter().copied());
        let assign = |(row, &code): (usize, &i64)| {
            let place = self.place(code);
            if self.slots[place].1 != NONE {
                return self.slots[place].1;
            }
            on_new(row);
            self.slots[place] = (code, self.count);
            self.count += 1;
            if self.count as usize * 2 > self.slots.len() {
                self.grow();
            }
            self.count - 1
        };
        codes.iter().enumerate().map(assign).collect()
    }

    /// [`NONE`] for a code that is not there.
    pub fn get(&self, codes: impl Iterator<Item = i64> + Clone) -> Vec<u32> {
        self.prefetch(codes.clone());
        codes.map(|code| self.slots[self.place(code)].1).collect()
    }

    /// Reads the codes' slots in a loop without branches, so that the cache misses of a large table overlap.
    #[inline]
    fn prefetch(&self, codes: impl Iterator<Item = i64>) {
        const CACHED_SLOTS: usize = 1 << 15;
        if self.slots.len() > CACHED_SLOTS {
            let (slots, mask) = (&self.slots[..], self.slots.len() - 1);
            std::hint::black_box(codes.fold(0, |all, code| all ^ slots[KeySet::hash(code) as usize & mask].1));
        }
    }

    /// The slot that has the code, or the free one where it would go.
    #[inline]
    fn place(&self, code: i64) -> usize {
        let mask = self.slots.len() - 1;
        let mut place = KeySet::hash(code) as usize & mask;
        while (self.slots[place].0 != code) & (self.slots[place].1 != NONE) {
            place = (place + 1) & mask;
        }
        place
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, NONE); self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|(_, id)| *id != NONE) {
            let place = self.place(slot.0);
            self.slots[place] = slot;
        }
    }

    pub fn memory(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }
}

/// For keys too wide to pack.
pub struct TupleMap {
    /// The words that make a tuple.
    words: Vec<usize>,
    /// The tuples end to end, by id.
    tuples: Vec<i64>,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl TupleMap {
    pub fn new(packing: &Packing) -> Self {
        Self {
            words: packing.varying().collect(),
            tuples: Vec::new(),
            table: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    /// Each row's id. Calls `on_new` with each row whose key it has not seen before.
    pub fn assign(&mut self, words: &[Word], rows: usize, mut on_new: impl FnMut(usize)) -> Vec<u32> {
        let mut tuple = vec![0; self.words.len()];
        let assign = |row| {
            let (hash, known) = self.look_up(words, row, &mut tuple);
            known.unwrap_or_else(|| {
                on_new(row);
                let (id, width) = (self.table.len() as u32, tuple.len());
                self.tuples.extend_from_slice(&tuple);
                self.table
                    .insert_unique(hash, id, |&id| self.hasher.hash_one(&self.tuples[id as usize * width..][..width]));
                id
            })
        };
        (0..rows).map(assign).collect()
    }

    /// The ids of the given rows, with [`NONE`] for a key that is not there.
    pub fn get(&self, words: &[Word], rows: &[u32]) -> Vec<u32> {
        let mut tuple = vec![0; self.words.len()];
        rows.iter().map(|&row| self.look_up(words, row as usize, &mut tuple).1.unwrap_or(NONE)).collect()
    }

    #[inline]
    fn look_up(&self, words: &[Word], row: usize, tuple: &mut [i64]) -> (u64, Option<u32>) {
        tuple.iter_mut().zip(&self.words).for_each(|(value, &word)| *value = words[word].get(row));
        let (hash, width) = (self.hasher.hash_one(&*tuple), tuple.len());
        (hash, self.table.find(hash, |&id| self.tuples[id as usize * width..][..width] == *tuple).copied())
    }

    pub fn memory(&self) -> usize {
        self.tuples.capacity() * size_of::<i64>() + self.table.allocation_size()
    }
}
