//! Readers that turn a file's bytes into UTF-8 text, each wrapped around the last.

pub mod avro;
mod encoding;
mod lzop;
mod outer_array;

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

pub use outer_array::without_outer_array;
use slipher_error::{Error, Result, bail, err};
use slipher_plan::{Compression, TextEncoding};

/// Data is taken for a compression bomb once it has expanded past this size, and by more than this factor.
const BOMB_BYTES: u64 = 256 << 20;
const BOMB_FACTOR: u64 = 500;
/// Once so much has come out of a file, the rest is taken to expand alike, so that a bomb is refused early.
const TELLING_BYTES: u64 = 32 << 20;
/// What a reader takes from its source at a time.
const BLOCK_BYTES: usize = 64 << 10;

/// `raw` has `stored` bytes.
pub fn decoded(
    raw: Box<dyn Read>,
    stored: u64,
    compression: Option<Compression>,
    encoding: TextEncoding,
) -> Result<Box<dyn Read>> {
    let Some(compression) = compression else { return Ok(encoding::as_utf8(raw, encoding)) };
    let consumed = Rc::new(Cell::new(0));
    let raw = Counted { source: BufReader::with_capacity(BLOCK_BYTES, raw), bytes: Rc::clone(&consumed) };
    let source: Box<dyn Read> = match compression {
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(raw)),
        Compression::Lzop => Box::new(Blocks::new(lzop::Lzop::new(raw))),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(raw)?),
    };
    Ok(encoding::as_utf8(Box::new(Expanded { source, stored, consumed, produced: 0 }), encoding))
}

/// By the mark at a file's start.
pub fn compression_of(start: &[u8]) -> Option<Compression> {
    match start {
        [0x1f, 0x8b, ..] => Some(Compression::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Compression::Zstd),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => Some(Compression::Bzip2),
        _ => start.starts_with(lzop::MAGIC).then_some(Compression::Lzop),
    }
}

pub fn check_expansion(compressed: u64, expanded: u64) -> Result<()> {
    if expanded > BOMB_BYTES && expanded / BOMB_FACTOR > compressed {
        bail!(
            PROGRAM_LIMIT_EXCEEDED,
            "the data expands past {} MB to more than the limit of {BOMB_FACTOR} times its compressed size",
            BOMB_BYTES >> 20
        );
    }
    Ok(())
}

/// For a failure of any of these readers. Only decompressors have errors that are not ours.
pub fn unreadable(cause: io::Error) -> Error {
    if cause.get_ref().is_some_and(|inner| inner.is::<Error>()) {
        return cause.into();
    }
    err!(BAD_COPY_FILE_FORMAT, "the file could not be decompressed: {cause}")
        .with_hint("It is damaged, or is not compressed as the options say.")
}

struct Counted {
    source: BufReader<Box<dyn Read>>,
    bytes: Rc<Cell<u64>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&read| self.bytes.set(self.bytes.get() + read as u64))
    }
}

impl BufRead for Counted {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.source.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.source.consume(bytes);
        self.bytes.set(self.bytes.get() + bytes as u64);
    }
}

struct Expanded {
    source: Box<dyn Read>,
    stored: u64,
    consumed: Rc<Cell<u64>>,
    produced: u64,
}

impl Read for Expanded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.produced += read as u64;
        if self.produced > TELLING_BYTES {
            let factor = self.produced as f64 / self.consumed.get() as f64;
            check_expansion(self.stored, (self.stored as f64 * factor) as u64).map_err(io::Error::other)?;
        }
        Ok(read)
    }
}

/// Makes its output a block at a time.
trait BlockSource {
    /// Fills an empty `block`, or says that nothing is left.
    fn next_block(&mut self, block: &mut Vec<u8>) -> io::Result<bool>;
}

struct Blocks<S> {
    source: S,
    block: Vec<u8>,
    taken: usize,
}

impl<S> Blocks<S> {
    fn new(source: S) -> Self {
        Self { source, block: Vec::new(), taken: 0 }
    }
}

impl<S: BlockSource> Read for Blocks<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.block.len() {
            self.block.clear();
            self.taken = 0;
            if !self.source.next_block(&mut self.block)? {
                return Ok(0);
            }
        }
        (&self.block[self.taken..]).read(buffer).inspect(|read| self.taken += read)
    }
}

/// Adds up to [`BLOCK_BYTES`] to `block`, and says whether there were any.
fn read_block(source: &mut dyn Read, block: &mut Vec<u8>) -> io::Result<bool> {
    Ok(source.take(BLOCK_BYTES as u64).read_to_end(block)? > 0)
}

fn malformed(message: impl std::fmt::Display) -> io::Error {
    io::Error::other(err!(BAD_COPY_FILE_FORMAT, "{message}"))
}
