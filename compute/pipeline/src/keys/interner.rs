//! Numbers for distinct strings.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use slipher_error::{Result, bail};
use slipher_types::significant;
use slipher_vector::{Bounds, Pool, PoolBuilder, is_ascending};

use super::ids::IdTable;
use super::{NONE, Word};

/// Numbers strings from zero, in the order in which it first sees them.
#[derive(Default)]
pub struct Interner {
    strings: PoolBuilder,
    table: IdTable,
    hasher: RandomState,
    pub has_respelt: bool,
}

/// The numbers already found for the codes of the last two pools, so that a dictionary's strings are hashed once.
/// Two, because an outer join's batches alternate between its table's pool and that of its NULLs.
#[derive(Default)]
pub struct PoolMemory([(u64, Vec<u32>); 2]);

impl PoolMemory {
    /// `number` adds the numbers of a few codes' strings to a list.
    fn translate(&mut self, codes: &[u32], pool: &Pool, mut number: impl FnMut(&[u32], &mut Vec<i64>)) -> Vec<i64> {
        let mut number_all = |codes: &[u32]| {
            let mut numbers = Vec::with_capacity(codes.len());
            codes.chunks(IdTable::BATCH).for_each(|codes| number(codes, &mut numbers));
            numbers
        };
        if pool.entries() > codes.len() && is_ascending(codes) {
            // The pool of a column whose strings do not repeat.
            return number_all(codes);
        }
        if self.0[0].0 != pool.id() {
            self.0.swap(0, 1);
        }
        let (id, numbers) = &mut self.0[0];
        if *id != pool.id() {
            *id = pool.id();
            numbers.clear();
            numbers.resize(pool.entries(), NONE);
        }
        let numbers = &mut numbers[..];
        if numbers.len() <= 8 && numbers.iter().all(|&number| number < 256) {
            // A table that fits in a register is read for many rows at once.
            let table = numbers.iter().rev().fold(0u64, |table, &number| table << 8 | u64::from(number));
            return codes.iter().map(|&code| (table.wrapping_shr(code * 8) & 0xff) as i64).collect();
        }
        let translated =
            |numbers: &[u32]| codes.iter().map(|&code| i64::from(numbers[code as usize])).collect::<Vec<_>>();
        let known = translated(numbers);
        if !known.contains(&NONE.into()) {
            return known;
        }
        let is_first_miss = |&code: &u32| {
            let number = &mut numbers[code as usize];
            *number == NONE && std::mem::take(number) == NONE
        };
        let missed: Vec<u32> = codes.iter().copied().filter(is_first_miss).collect();
        missed.iter().zip(number_all(&missed)).for_each(|(&code, number)| numbers[code as usize] = number as u32);
        translated(numbers)
    }
}

impl Interner {
    pub fn learn(&mut self, codes: &[u32], pool: &Pool, memory: &mut PoolMemory) -> Result<Word<'static>> {
        let mut full = false;
        let values = memory.translate(codes, pool, |codes, numbers| {
            for (&code, hash) in codes.iter().zip(self.hashes(codes, pool)) {
                let text = pool.bytes(code);
                let number = match self.look_up(text, hash) {
                    Ok(number) => {
                        self.has_respelt |= self.strings.bytes(number).len() != text.len();
                        number
                    }
                    Err(place) => {
                        full |= self.strings.size() > PoolBuilder::MAX_BYTES;
                        self.strings.push(if full { "" } else { pool.get(code) });
                        self.table.insert(place, hash)
                    }
                };
                numbers.push(number.into());
            }
        });
        if full {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "a query cannot group or join by more than 3 GB of distinct text on one node"
            );
        }
        Ok(Word { values: values.into(), bounds: Bounds { min: 0, max: self.count().saturating_sub(1) as i64 } })
    }

    pub fn find(&self, codes: &[u32], pool: &Pool, memory: &mut PoolMemory) -> Word<'static> {
        let unknown = self.count().max(1) as u32;
        let values = memory.translate(codes, pool, |codes, numbers| {
            let hashed = codes.iter().zip(self.hashes(codes, pool));
            numbers
                .extend(hashed.map(|(&code, hash)| i64::from(self.look_up(pool.bytes(code), hash).unwrap_or(unknown))));
        });
        Word { values: values.into(), bounds: Bounds { min: 0, max: unknown.into() } }
    }

    /// Also brings what looking them up will read into the cache.
    fn hashes(&self, codes: &[u32], pool: &Pool) -> [u32; IdTable::BATCH] {
        let mut hashes = [0; IdTable::BATCH];
        for (hash, &code) in hashes.iter_mut().zip(codes) {
            *hash = self.hasher.hash_one(significant(pool.bytes(code))) as u32;
        }
        let ends = |text: &[u8]| text.first().zip(text.last()).map_or(0, |(first, last)| u64::from(first ^ last));
        self.table.prefetch(&hashes[..codes.len()], |number| ends(self.strings.bytes(number)));
        hashes
    }

    #[inline]
    fn look_up(&self, text: &[u8], hash: u32) -> Result<u32, usize> {
        self.table.find(hash, |number| significant(self.strings.bytes(number)) == significant(text))
    }

    pub fn count(&self) -> usize {
        self.table.count()
    }

    pub fn into_pool(self) -> Arc<Pool> {
        self.strings.finish()
    }

    pub fn memory(&self) -> usize {
        self.strings.size() + self.strings.entries() * size_of::<u32>() + self.table.memory()
    }
}
