//! Numbers for distinct strings.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slipher_error::{Result, bail};
use slipher_types::significant;
use slipher_vector::{Bounds, Pool, PoolBuilder, is_ascending};

use super::{NONE, Word};

/// Numbers strings from zero, in the order in which it first sees them.
#[derive(Default)]
pub struct Interner {
    strings: PoolBuilder,
    /// Each string's number, with part of its hash, so that growing reads no text.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
    pub has_respelt: bool,
}

/// The numbers already found for the codes of the last two pools, so that a dictionary's strings are hashed once.
/// Two, because an outer join's batches alternate between its table's pool and that of its NULLs.
#[derive(Default)]
pub struct PoolMemory([(u64, Vec<u32>); 2]);

impl PoolMemory {
    fn translate(&mut self, codes: &[u32], pool: &Pool, mut number: impl FnMut(u32) -> u32) -> Vec<i64> {
        if pool.entries() > codes.len() && is_ascending(codes) {
            // The pool of a column whose strings do not repeat.
            return codes.iter().map(|&code| number(code).into()).collect();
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
        let translate = |&code: &u32| {
            let known = &mut numbers[code as usize];
            if *known == NONE {
                *known = number(code);
            }
            i64::from(*known)
        };
        codes.iter().map(translate).collect()
    }
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    pub fn learn(&mut self, codes: &[u32], pool: &Pool, memory: &mut PoolMemory) -> Result<Word<'static>> {
        let mut full = false;
        let values = memory.translate(codes, pool, |code| {
            let (hash, known) = self.look_up(pool.bytes(code));
            self.has_respelt |= known.is_some_and(|known| self.strings.bytes(known).len() != pool.bytes(code).len());
            known.unwrap_or_else(|| {
                full |= self.strings.size() > PoolBuilder::MAX_BYTES;
                let number = self.strings.push(if full { "" } else { pool.get(code) });
                self.table.insert_unique(spread(hash), (hash, number), |(hash, _)| spread(*hash));
                number
            })
        });
        if full {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "a query cannot group or join by more than 3 GB of distinct text on one node"
            );
        }
        Ok(Word { values: values.into(), bounds: Bounds { min: 0, max: self.table.len().saturating_sub(1) as i64 } })
    }

    pub fn find(&self, codes: &[u32], pool: &Pool, memory: &mut PoolMemory) -> Word<'static> {
        let unknown = self.table.len().max(1) as u32;
        let values = memory.translate(codes, pool, |code| self.look_up(pool.bytes(code)).1.unwrap_or(unknown));
        Word { values: values.into(), bounds: Bounds { min: 0, max: unknown.into() } }
    }

    #[inline]
    fn look_up(&self, text: &[u8]) -> (u32, Option<u32>) {
        let text = significant(text);
        let hash = self.hasher.hash_one(text) as u32;
        let is_same = |&(other, number): &(u32, u32)| other == hash && significant(self.strings.bytes(number)) == text;
        (hash, self.table.find(spread(hash), is_same).map(|(_, number)| *number))
    }

    pub fn count(&self) -> usize {
        self.table.len()
    }

    pub fn into_pool(self) -> Arc<Pool> {
        self.strings.finish()
    }

    pub fn memory(&self) -> usize {
        self.strings.size() + self.strings.entries() * size_of::<u32>() + self.table.allocation_size()
    }
}
