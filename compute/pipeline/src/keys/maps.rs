//! Hash tables that number distinct keys from zero, in the order in which they come.

use slipher_expression::KeySet;

use super::ids::IdTable;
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
    table: IdTable,
}

impl TupleMap {
    pub fn new(packing: &Packing) -> Self {
        Self { words: packing.varying().collect(), tuples: Vec::new(), table: IdTable::default() }
    }

    /// Each row's id. Calls `on_new` with each row whose key it has not seen before.
    pub fn assign(&mut self, words: &[Word], rows: usize, mut on_new: impl FnMut(usize)) -> Vec<u32> {
        let mut ids = Vec::with_capacity(rows);
        for start in (0..rows).step_by(IdTable::BATCH) {
            let rows = start..rows.min(start + IdTable::BATCH);
            let (tuples, hashes) = self.gather(words, rows.clone());
            for ((tuple, hash), row) in tuples.chunks(self.words.len()).zip(hashes).zip(rows) {
                ids.push(self.look_up(tuple, hash).unwrap_or_else(|place| {
                    on_new(row);
                    self.tuples.extend_from_slice(tuple);
                    self.table.insert(place, hash)
                }));
            }
        }
        ids
    }

    /// The ids of the given rows, with [`NONE`] for a key that is not there.
    pub fn get(&self, words: &[Word], rows: &[u32]) -> Vec<u32> {
        let mut ids = Vec::with_capacity(rows.len());
        for rows in rows.chunks(IdTable::BATCH) {
            let (tuples, hashes) = self.gather(words, rows.iter().map(|&row| row as usize));
            let hashed = tuples.chunks(self.words.len()).zip(hashes);
            ids.extend(hashed.map(|(tuple, hash)| self.look_up(tuple, hash).unwrap_or(NONE)));
        }
        ids
    }

    /// Some rows' tuples, end to end, and their hashes.
    fn gather(&self, words: &[Word], rows: impl ExactSizeIterator<Item = usize> + Clone) -> (Vec<i64>, Vec<u32>) {
        let width = self.words.len();
        let mut tuples = vec![0; rows.len() * width];
        for (position, &word) in self.words.iter().enumerate() {
            tuples.chunks_mut(width).zip(rows.clone()).for_each(|(tuple, row)| tuple[position] = words[word].get(row));
        }
        let hash = |tuple: &[i64]| tuple.iter().fold(0, |hash, word| KeySet::hash(hash as i64 ^ word)) as u32;
        let hashes: Vec<u32> = tuples.chunks(width).map(hash).collect();
        self.table.prefetch(&hashes, |id| self.tuples[id as usize * width] as u64);
        (tuples, hashes)
    }

    #[inline]
    fn look_up(&self, tuple: &[i64], hash: u32) -> Result<u32, usize> {
        // A comparison of slices would call the C library, which costs more than a few words do.
        let is_same =
            |id| tuple.iter().zip(&self.tuples[id as usize * tuple.len()..]).fold(true, |same, (a, b)| same & (a == b));
        self.table.find(hash, is_same)
    }

    pub fn memory(&self) -> usize {
        self.tuples.capacity() * size_of::<i64>() + self.table.memory()
    }
}
