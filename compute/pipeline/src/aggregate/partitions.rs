//! Rows on their way to a table of groups, ordered by a hash of their keys.
//!
//! A table of millions of groups misses the processor's caches on every row. Divided into partitions, each of which is
//! aggregated alone, the same groups fit in them, and all threads share the work with nothing left to merge.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;
use slipher_error::Result;
use slipher_expression::{KeySet, float_key};
use slipher_plan::{Aggregate, Expr};
use slipher_types::significant;
use slipher_vector::{Values, Vector};

use crate::sort::Columns;
use crate::spill::{Frame, Spill, partition_of};

pub const PARTITIONS: usize = 128;

/// Keys, and for each call either its argument or its partial result.
pub struct Ungrouped {
    pub rows: usize,
    pub keys: Vec<Arc<Vector>>,
    pub values: Vec<Option<Arc<Vector>>>,
    pub are_results: bool,
}

pub struct Partitioned {
    pub ordered: Ungrouped,
    starts: [u32; PARTITIONS + 1],
}

/// An [`Ungrouped`] on disk.
#[derive(Clone)]
pub struct SpilledRows {
    frame: Frame,
    are_results: bool,
}

impl SpilledRows {
    pub fn read(&self, spec: &Aggregate) -> Result<Ungrouped> {
        let (Columns { rows, vectors }, are_results) = (self.frame.read()?, self.are_results);
        let mut vectors = vectors.into_iter().map(Arc::new);
        let keys = vectors.by_ref().take(spec.groups.len()).collect();
        let values =
            spec.calls.iter().map(|(_, call)| (are_results || !call.args.is_empty()).then(|| vectors.next())?);
        Ok(Ungrouped { rows, keys, values: values.collect(), are_results })
    }
}

impl Ungrouped {
    /// Of batches of arguments.
    pub fn concat(batches: &[Self], spec: &Aggregate) -> Result<Self> {
        let key = |(at, (_, key)): (usize, &(_, Expr))| {
            Vector::concat(&batches.iter().map(|batch| &*batch.keys[at]).collect::<Vec<_>>(), key.ty).map(Arc::new)
        };
        let values = spec.calls.iter().enumerate().map(|(at, (_, call))| {
            let parts: Vec<&Vector> = batches.iter().filter_map(|batch| batch.values[at].as_deref()).collect();
            call.args.first().map(|arg| Vector::concat(&parts, arg.ty).map(Arc::new)).transpose()
        });
        Ok(Self {
            rows: batches.iter().map(|batch| batch.rows).sum(),
            keys: spec.groups.iter().enumerate().map(key).collect::<Result<_>>()?,
            values: values.collect::<Result<_>>()?,
            are_results: false,
        })
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.map(rows.len(), |vector| vector.slice(rows.clone()))
    }

    fn map(&self, rows: usize, f: impl Fn(&Vector) -> Vector) -> Self {
        Self {
            rows,
            keys: self.keys.iter().map(|key| Arc::new(f(key))).collect(),
            values: self.values.iter().map(|values| values.as_deref().map(&f).map(Arc::new)).collect(),
            are_results: self.are_results,
        }
    }

    /// `depth` is how often the rows have been divided before.
    pub fn partition(&self, depth: u8) -> Partitioned {
        let mut hashes = vec![0; self.rows];
        self.keys.iter().for_each(|key| add_to_hashes(key, &mut hashes));
        let partitions: Vec<u8> = match depth {
            // The top bits, because tables place keys by the bottom ones.
            0 => hashes.iter().map(|hash| (hash >> (64 - PARTITIONS.ilog2())) as u8).collect(),
            // A join below may have divided the rows at its own depths.
            _ => hashes.iter().map(|&hash| partition_of(!hash, depth, PARTITIONS) as u8).collect(),
        };
        let mut next = [0; 256];
        partitions.iter().for_each(|&partition| next[usize::from(partition)] += 1);
        let mut starts = [0; PARTITIONS + 1];
        for partition in 0..PARTITIONS {
            starts[partition + 1] = starts[partition] + std::mem::replace(&mut next[partition], starts[partition]);
        }
        let mut order = vec![0; self.rows];
        for (&partition, row) in partitions.iter().zip(0..) {
            let place = &mut next[usize::from(partition)];
            order[*place as usize] = row;
            *place += 1;
        }
        Partitioned { ordered: self.map(self.rows, |vector| vector.take(&order).with_own_strings()), starts }
    }

    pub fn memory(&self) -> usize {
        self.keys.iter().chain(self.values.iter().flatten()).map(|vector| vector.memory_with_pool()).sum()
    }
}

impl Partitioned {
    pub fn rows_of(&self, partition: usize) -> Range<usize> {
        self.starts[partition] as usize..self.starts[partition + 1] as usize
    }

    /// Each partition's rows, with its number.
    pub fn write(&self, spill: &Arc<Spill>) -> Result<Vec<(usize, SpilledRows)>> {
        let Ungrouped { keys, values, are_results, .. } = &self.ordered;
        let write = |(partition, rows): (usize, Range<usize>)| {
            let vectors = keys.iter().chain(values.iter().flatten()).map(|vector| vector.slice(rows.clone())).collect();
            let frame = spill.write(Columns { rows: rows.len(), vectors })?;
            Ok((partition, SpilledRows { frame, are_results: *are_results }))
        };
        (0..PARTITIONS).map(|at| (at, self.rows_of(at))).filter(|(_, rows)| !rows.is_empty()).map(write).collect()
    }
}

/// Equal keys hash equally, in every thread.
pub fn add_to_hashes(key: &Vector, hashes: &mut [u64]) {
    fn add<T: Copy>(hashes: &mut [u64], values: &[T], nulls: &Option<Vec<bool>>, word: impl Fn(T) -> i64) {
        let mix = |hash: &mut u64, word: i64| *hash = KeySet::hash(hash.rotate_left(29) as i64 ^ word);
        let rows = hashes.iter_mut().zip(values);
        match nulls {
            None => rows.for_each(|(hash, &value)| mix(hash, word(value))),
            Some(nulls) => rows.zip(nulls).for_each(|((hash, &v), &null)| mix(hash, if null { 0 } else { word(v) })),
        }
    }
    match &key.values {
        Values::Int(values, _) => add(hashes, values, &key.nulls, |value| value),
        Values::Wide(values) => add(hashes, values, &key.nulls, |value| value as i64),
        Values::Float(values) => add(hashes, values, &key.nulls, float_key),
        Values::Text(codes, pool) => {
            let of_string = |code| FixedState::default().hash_one(significant(pool.bytes(code))) as i64;
            if pool.entries() * 2 > codes.len() {
                return add(hashes, codes, &key.nulls, of_string);
            }
            let of_entries: Vec<i64> = (0..pool.entries() as u32).map(of_string).collect();
            add(hashes, codes, &key.nulls, |code| of_entries[code as usize]);
        }
    }
}
