//! Avro's object container files, as one line of JSON for each record.
//!
//! Redshift maps Avro to columns just as it does JSON, so the JSON reader does the rest.

mod schema;
mod value;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use schema::{Schema, Type};
use slipher_catalog::Column;
use slipher_error::{Result, err};
use slipher_types::SqlType;
use value::{Decoder, long};

use super::{BLOCK_BYTES, BlockSource, Blocks, check_expansion, malformed, unreadable};
use crate::Shape;

pub const MAGIC: &[u8] = b"Obj\x01";
const MAX_BLOCK_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 20;
const SYNC_BYTES: usize = 16;

/// A field is spelt for the type of the column of its name, if there is one.
pub fn as_json(source: Box<dyn Read>, columns: &[Column], longest_row: usize) -> Result<Box<dyn Read>> {
    let file = Container::open(source).map_err(unreadable)?;
    let target = |(name, _): &(String, _)| columns.iter().find(|c| c.name.eq_ignore_ascii_case(name)).map(|c| c.ty);
    let targets = file.fields()?.iter().map(target).collect();
    Ok(Box::new(Blocks::new(Records { file, targets, longest_row, block: Vec::new(), at: 0, left: 0, written: 0 })))
}

pub fn columns(source: Box<dyn Read>) -> Result<Vec<(String, Shape)>> {
    let file = Container::open(source).map_err(unreadable)?;
    Ok(file
        .fields()?
        .iter()
        .map(|(name, ty)| (name.clone(), file.schema.shape(*ty, &mut Vec::new(), &mut 0)))
        .collect())
}

fn invalid(cause: impl std::fmt::Display) -> io::Error {
    malformed(format_args!("the file is not valid Avro: {cause}"))
}

fn too_large(what: &str, limit: u64) -> io::Error {
    io::Error::other(err!(PROGRAM_LIMIT_EXCEEDED, "{what} is larger than the limit of {} MB", limit >> 20))
}

struct Container {
    source: BufReader<Box<dyn Read>>,
    schema: Schema,
    codec: Vec<u8>,
    sync: Vec<u8>,
    /// The bytes of all blocks so far, as they are stored.
    consumed: u64,
}

impl Container {
    fn open(source: Box<dyn Read>) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(BLOCK_BYTES, source);
        let header = &mut source.by_ref().take(MAX_HEADER_BYTES);
        if bytes(header, MAGIC.len() as i64)? != MAGIC {
            return Err(invalid("it does not start as an object container file does"));
        }
        let mut metadata = HashMap::new();
        while let count @ (..=-1 | 1..) = long(header)? {
            if count < 0 {
                long(header)?;
            }
            for _ in 0..count.unsigned_abs() {
                metadata.insert(counted(header)?, counted(header)?);
            }
        }
        let sync = bytes(header, SYNC_BYTES as i64)?;
        let schema = Schema::parse(metadata.get(&b"avro.schema"[..]).ok_or_else(|| invalid("it has no schema"))?)?;
        let codec = metadata.remove(&b"avro.codec"[..]).unwrap_or_else(|| b"null".into());
        Ok(Self { source, schema, codec, sync, consumed: 0 })
    }

    fn fields(&self) -> Result<&[(String, usize)]> {
        match self.schema.root() {
            Type::Record(fields) => Ok(fields),
            _ => Err(invalid("its schema is not a record").into()),
        }
    }

    /// The number of its records, and their bytes.
    fn next_block(&mut self) -> io::Result<Option<(u64, Vec<u8>)>> {
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let count = u64::try_from(long(&mut self.source)?).map_err(|_| invalid("a block's count is negative"))?;
        let stored = counted(&mut self.source)?;
        if bytes(&mut self.source, SYNC_BYTES as i64)? != self.sync {
            return Err(invalid("a block does not end with the file's marker"));
        }
        self.consumed += stored.len() as u64;
        let mut block = Vec::new();
        let mut expand = |source: &mut dyn Read| source.take(MAX_BLOCK_BYTES + 1).read_to_end(&mut block);
        match &self.codec[..] {
            b"null" => return Ok(Some((count, stored))),
            b"snappy" => return Ok(Some((count, unsnap(&stored)?))),
            b"deflate" => expand(&mut flate2::bufread::DeflateDecoder::new(&stored[..]))?,
            b"bzip2" => expand(&mut bzip2::bufread::BzDecoder::new(&stored[..]))?,
            b"zstandard" => expand(&mut zstd::Decoder::with_buffer(&stored[..])?)?,
            other => {
                let what = format_args!("Avro's codec \"{}\"", other.escape_ascii());
                return Err(io::Error::other(slipher_error::Error::not_supported(what)));
            }
        };
        if block.len() as u64 > MAX_BLOCK_BYTES {
            return Err(too_large("an Avro block", MAX_BLOCK_BYTES));
        }
        Ok(Some((count, block)))
    }
}

fn unsnap(stored: &[u8]) -> io::Result<Vec<u8>> {
    let (packed, checksum) = stored.split_last_chunk().ok_or_else(|| invalid("a block has no checksum"))?;
    if snap::raw::decompress_len(packed)? as u64 > MAX_BLOCK_BYTES {
        return Err(too_large("an Avro block", MAX_BLOCK_BYTES));
    }
    let block = snap::raw::Decoder::new().decompress_vec(packed)?;
    if crc32fast::hash(&block) == u32::from_be_bytes(*checksum) {
        Ok(block)
    } else {
        Err(invalid("a block is damaged"))
    }
}

fn counted(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let count = long(source)?;
    bytes(source, count)
}

fn bytes(source: &mut impl Read, count: i64) -> io::Result<Vec<u8>> {
    if count as u64 > MAX_BLOCK_BYTES {
        return Err(too_large("an Avro block", MAX_BLOCK_BYTES));
    }
    let mut bytes = Vec::new();
    if source.take(count as u64).read_to_end(&mut bytes)? as i64 == count {
        Ok(bytes)
    } else {
        Err(invalid("it is cut short"))
    }
}

struct Records {
    file: Container,
    /// For each field of a record.
    targets: Vec<Option<SqlType>>,
    longest_row: usize,
    block: Vec<u8>,
    /// Where the block's next record starts, and how many are left.
    at: usize,
    left: u64,
    /// The bytes of all records so far, and one for each, as a record may have none.
    written: u64,
}

impl BlockSource for Records {
    fn next_block(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        if self.left == 0 {
            if self.at < self.block.len() {
                return Err(invalid("a block is longer than its records"));
            }
            let Some((count, block)) = self.file.next_block()? else { return Ok(false) };
            self.written = self.written.saturating_add(count).saturating_add(block.len() as u64);
            check_expansion(self.file.consumed, self.written).map_err(io::Error::other)?;
            (self.left, self.block, self.at) = (count, block, 0);
        }
        let mut decoder = Decoder { schema: &self.file.schema, input: &self.block[self.at..], out, limit: 0 };
        while self.left > 0 && decoder.out.len() < BLOCK_BYTES {
            decoder.limit = decoder.out.len() + self.longest_row;
            decoder.record(self.file.fields().map_err(io::Error::other)?, &self.targets, 0)?;
            decoder.out.push(b'\n');
            self.left -= 1;
        }
        self.at = self.block.len() - decoder.input.len();
        Ok(true)
    }
}
