//! Decides which consumer gets which rows, in batches that are worth sending.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use slipher_catalog::BUCKETS;
use slipher_error::{Error, Result};
use slipher_plan::{Field, Routing};
use slipher_vector::{Vector, buckets};

use crate::stage::Stage;

/// Smaller batches are held back and joined, until they have this many rows or bytes.
const ENOUGH_ROWS: usize = 4096;
const ENOUGH_BYTES: usize = 1 << 20;
/// Once one consumer has had this many rows, only bytes count: each message costs it and its client a wake-up.
const BULK_ROWS: usize = 1 << 16;

pub(crate) struct Router {
    shuffle: Option<Shuffle>,
    /// One for each consumer of a shuffle. Otherwise one for all.
    held: Vec<Held>,
    rows: usize,
}

struct Shuffle {
    /// With their positions in a batch.
    keys: Vec<(usize, Field)>,
    /// The consumer of each bucket.
    owners: Vec<u16>,
}

#[derive(Clone, Default)]
struct Held {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

/// A batch, and the one consumer that it is for, or `None` for all.
pub(crate) type Parcel = (Option<usize>, RecordBatch);

impl Router {
    pub fn new(stage: &Stage) -> Result<Self> {
        let shuffle = match &stage.routing {
            Routing::Shuffle(keys) if stage.consumers > 1 => Some(Shuffle::new(keys, stage)?),
            _ => None,
        };
        Ok(Self { held: vec![Held::default(); if shuffle.is_some() { stage.consumers } else { 1 }], shuffle, rows: 0 })
    }

    /// Takes in `batch`, and returns what is then large enough.
    pub fn add(&mut self, batch: RecordBatch) -> Result<Vec<Parcel>> {
        self.rows += batch.num_rows();
        match &self.shuffle {
            None => self.held[0].push(batch),
            Some(shuffle) => {
                let rows = shuffle.split(&batch, self.held.len())?;
                for (held, rows) in self.held.iter_mut().zip(rows) {
                    held.push(take_record_batch(&batch, &UInt32Array::from(rows))?);
                }
            }
        }
        let enough_rows = if self.is_bulk() { BULK_ROWS } else { ENOUGH_ROWS };
        self.release(|held| held.rows >= enough_rows || held.bytes >= ENOUGH_BYTES)
    }

    pub fn is_bulk(&self) -> bool {
        self.shuffle.is_none() && self.rows > BULK_ROWS
    }

    /// Returns all that is held back.
    pub fn flush(&mut self) -> Result<Vec<Parcel>> {
        self.release(|held| held.rows > 0)
    }

    fn release(&mut self, ready: impl Fn(&Held) -> bool) -> Result<Vec<Parcel>> {
        let shuffled = self.shuffle.is_some();
        let ready = self.held.iter_mut().enumerate().filter(|(_, held)| ready(held));
        ready
            .map(|(consumer, held)| {
                let batches = std::mem::take(held).batches;
                Ok((shuffled.then_some(consumer), concat_batches(batches[0].schema_ref(), &batches)?))
            })
            .collect()
    }
}

impl Held {
    fn push(&mut self, batch: RecordBatch) {
        if batch.num_rows() > 0 {
            self.rows += batch.num_rows();
            self.bytes += batch.get_array_memory_size();
            self.batches.push(batch);
        }
    }
}

impl Shuffle {
    fn new(keys: &[Field], stage: &Stage) -> Result<Self> {
        let fields = stage.plan.fields();
        let locate = |key: &Field| Some((fields.iter().position(|field| field.slot == key.slot)?, *key));
        let keys: Option<Vec<_>> = keys.iter().map(locate).collect();
        let keys = keys.filter(|keys| !keys.is_empty()).ok_or_else(|| Error::internal("a shuffle lacks its keys"))?;
        let mut owners = vec![0; BUCKETS.into()];
        for (consumer, node) in (0..).zip(&stage.placement.nodes) {
            for range in &node.buckets {
                owners[range.start.into()..range.end.into()].fill(consumer);
            }
        }
        Ok(Self { keys, owners })
    }

    /// The rows of `batch` for each consumer.
    fn split(&self, batch: &RecordBatch, consumers: usize) -> Result<Vec<Vec<u32>>> {
        let vectors = self.keys.iter().map(|(position, _)| Vector::from_arrow(batch.column(*position)));
        let vectors = vectors.collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = vectors.iter().zip(&self.keys).map(|(vector, (_, key))| (vector, key.ty)).collect();
        let mut rows = vec![Vec::new(); consumers];
        for (row, bucket) in (0..).zip(buckets(&keys)) {
            rows[usize::from(self.owners[usize::from(bucket)])].push(row);
        }
        Ok(rows)
    }
}
