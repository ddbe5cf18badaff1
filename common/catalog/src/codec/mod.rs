//! The stored form of the catalog, which `catalog.proto` defines.

mod access;
mod alterations;
mod commands;
mod objects;
mod procedures;
mod records;
pub(crate) mod segment_text;
mod segments;

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use slipher_error::{Error, Result, err};
use slipher_io::Format;
use slipher_proto::catalog as pb;

use crate::record::Record;
use crate::{Catalog, ColumnId, Command};

/// A value with a message of its own.
trait Stored: Sized {
    type Message;

    fn store(&self) -> Self::Message;

    fn load(message: Self::Message) -> Result<Self>;
}

impl<T: Stored> Stored for Arc<T> {
    type Message = T::Message;

    fn store(&self) -> T::Message {
        T::store(self)
    }

    fn load(message: T::Message) -> Result<Self> {
        T::load(message).map(Arc::new)
    }
}

impl Stored for u128 {
    type Message = pb::Wide;

    fn store(&self) -> pb::Wide {
        pb::Wide { high: (self >> 64) as u64, low: *self as u64 }
    }

    fn load(wide: pb::Wide) -> Result<Self> {
        Ok(Self::from(wide.high) << 64 | Self::from(wide.low))
    }
}

impl Stored for ColumnId {
    type Message = u32;

    fn store(&self) -> u32 {
        self.0.into()
    }

    fn load(id: u32) -> Result<Self> {
        narrow(id).map(Self)
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    err!(DATA_CORRUPTED, "a catalog record is malformed: {cause}")
}

fn required<T>(field: Option<T>) -> Result<T> {
    field.ok_or_else(|| malformed("a field is missing"))
}

fn narrow<T: TryFrom<u32>>(number: u32) -> Result<T> {
    number.try_into().map_err(|_| malformed("a number is out of range"))
}

fn variant<T: TryFrom<i32>>(number: i32) -> Result<T> {
    number.try_into().map_err(|_| malformed("a kind is unknown"))
}

fn load_field<T: Stored>(field: Option<T::Message>) -> Result<T> {
    T::load(required(field)?)
}

fn store_all<T: Stored>(values: &[T]) -> Vec<T::Message> {
    values.iter().map(T::store).collect()
}

fn load_all<T: Stored>(messages: Vec<T::Message>) -> Result<Vec<T>> {
    messages.into_iter().map(T::load).collect()
}

/// Decodes from a slice, so that an inline segment does not keep alive the whole buffer that it came in.
fn open<M: Message + Default>(format: Format, bytes: Bytes, source: &str) -> Result<M> {
    M::decode(&format.open(bytes, source)?.payload[..]).map_err(malformed)
}

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        Format::CATALOG_RECORD.seal(&self.store().encode_to_vec())
    }
}

impl Command {
    pub fn encode(&self) -> Vec<u8> {
        Format::CATALOG_RECORD.seal(&self.store().encode_to_vec())
    }

    /// Errors name `source`.
    pub fn decode(bytes: Bytes, source: &str) -> Result<Self> {
        Self::load(open(Format::CATALOG_RECORD, bytes, source)?)
    }
}

impl Catalog {
    /// A snapshot of the whole catalog.
    pub fn encode(&self) -> Vec<u8> {
        let snapshot = pb::Snapshot { records: self.records().map(|record| record.store()).collect() };
        Format::CATALOG_SNAPSHOT.seal(&snapshot.encode_to_vec())
    }

    /// Errors name `source`.
    pub fn decode(bytes: Bytes, source: &str) -> Result<Self> {
        let snapshot: pb::Snapshot = open(Format::CATALOG_SNAPSHOT, bytes, source)?;
        Self::from_records(snapshot.records.into_iter().map(Ok))
    }

    /// Builds a catalog from the [values](crate::Edit::value) that its edits left, in any order.
    pub fn from_values(values: impl Iterator<Item = Result<Bytes>>, source: &str) -> Result<Self> {
        Self::from_records(values.map(|value| open(Format::CATALOG_RECORD, value?, source)))
    }

    fn from_records(records: impl Iterator<Item = Result<pb::Record>>) -> Result<Self> {
        let mut catalog = Self::default();
        for record in records {
            catalog.set(Record::load(record?)?, true);
        }
        Ok(catalog)
    }
}
