//! A hash table of ids, whose keys are kept elsewhere.

use super::NONE;

/// Open addressing. A slot has its key's hash, so that growing reads no key, and few keys are compared in vain.
pub struct IdTable {
    slots: Vec<(u32, u32)>,
    count: u32,
}

impl Default for IdTable {
    fn default() -> Self {
        Self { slots: vec![(0, NONE); 16], count: 0 }
    }
}

impl IdTable {
    /// Keys are looked up so many at a time: few enough for what [`prefetch`](Self::prefetch) reads to stay in cache.
    pub const BATCH: usize = 256;

    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// Reads each hash's slot, and then with `touch` the key that it probably names. Neither loop has a branch, so the
    /// cache misses of a large table overlap.
    #[inline]
    pub fn prefetch(&self, hashes: &[u32], touch: impl Fn(u32) -> u64) {
        const CACHED_KEYS: u32 = 1 << 13;
        if self.count < CACHED_KEYS {
            return;
        }
        let (mut likely, mask) = ([0; Self::BATCH], self.slots.len() - 1);
        for (likely, &hash) in likely.iter_mut().zip(hashes) {
            let (other, id) = self.slots[hash as usize & mask];
            *likely = std::hint::select_unpredictable((other == hash) & (id != NONE), id, 0);
        }
        std::hint::black_box(likely[..hashes.len()].iter().fold(0, |all, &id| all ^ touch(id)));
    }

    /// The id for which `is_key` holds, or else the free place for it.
    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mask = self.slots.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            match self.slots[place] {
                (_, NONE) => return Err(place),
                (other, id) if other == hash && is_key(id) => return Ok(id),
                _ => place = (place + 1) & mask,
            }
        }
    }

    /// Gives the next id to a key that [`find`](Self::find) has just missed.
    #[inline]
    pub fn insert(&mut self, place: usize, hash: u32) -> u32 {
        self.slots[place] = (hash, self.count);
        self.count += 1;
        if self.count() * 2 > self.slots.len() {
            self.grow();
        }
        self.count - 1
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, NONE); self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|(_, id)| *id != NONE) {
            if let Err(place) = self.find(slot.0, |_| false) {
                self.slots[place] = slot;
            }
        }
    }

    pub fn memory(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }
}
