//! The container that the `lzop` program writes: a header, and blocks of LZO1X with checksums.

use std::io::{self, BufRead};

use crate::panics::unless_damaged;

use super::BlockSource;

pub const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";
/// The program writes blocks of 256 KB.
const MAX_BLOCK_BYTES: usize = 1 << 20;
/// From this version, the header has three more fields.
const LONG_HEADER_VERSION: u32 = 0x0940;

const ADLER_OF_PLAIN: u32 = 0x1;
const ADLER_OF_COMPRESSED: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const CRC_OF_PLAIN: u32 = 0x100;
const CRC_OF_COMPRESSED: u32 = 0x200;
const FILTER: u32 = 0x800;

pub struct Lzop<R> {
    source: R,
    /// Of the archive that is being read. Another may follow it.
    flags: Option<u32>,
}

impl<R: BufRead> Lzop<R> {
    pub fn new(source: R) -> Self {
        Self { source, flags: None }
    }

    fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        if count > MAX_BLOCK_BYTES {
            return Err(io::Error::other(format!("a block is larger than {} MB", MAX_BLOCK_BYTES >> 20)));
        }
        let mut bytes = vec![0; count];
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }

    fn number(&mut self, bytes: usize) -> io::Result<u32> {
        Ok(self.bytes(bytes)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn header(&mut self) -> io::Result<u32> {
        if self.bytes(MAGIC.len())? != MAGIC {
            return Err(io::Error::other("it has no lzop header"));
        }
        let is_long = self.number(2)? >= LONG_HEADER_VERSION;
        // Versions, the method and the level.
        self.bytes(if is_long { 6 } else { 3 })?;
        let flags = self.number(4)?;
        if flags & FILTER != 0 {
            return Err(io::Error::other("it uses one of lzop's filters"));
        }
        // The mode and the time, and then the name and a checksum.
        self.bytes(if is_long { 12 } else { 8 })?;
        let name = self.number(1)?;
        self.bytes(name as usize + 4)?;
        if flags & EXTRA_FIELD != 0 {
            let extra = self.number(4)?;
            self.bytes(extra as usize + 4)?;
        }
        Ok(flags)
    }
}

impl<R: BufRead> BlockSource for Lzop<R> {
    fn next_block(&mut self, block: &mut Vec<u8>) -> io::Result<bool> {
        let flags = match self.flags {
            Some(flags) => flags,
            None if self.source.fill_buf()?.is_empty() => return Ok(false),
            None => self.header()?,
        };
        let size = self.number(4)? as usize;
        self.flags = (size > 0).then_some(flags);
        if size == 0 {
            return Ok(true);
        }
        let stored = self.number(4)? as usize;
        let mut checksum = |flag: u32| (flags & flag != 0).then(|| self.number(4)).transpose();
        let (adler, crc) = (checksum(ADLER_OF_PLAIN)?, checksum(CRC_OF_PLAIN)?);
        if stored < size {
            checksum(ADLER_OF_COMPRESSED)?;
            checksum(CRC_OF_COMPRESSED)?;
        }
        *block = self.bytes(stored)?;
        if stored < size && size <= MAX_BLOCK_BYTES {
            let packed = &block[..];
            let plain = unless_damaged(|| lzokay_native::decompress_all(packed, Some(size)).ok());
            *block = plain.flatten().unwrap_or_default();
        }
        let is_intact = block.len() == size
            && adler.is_none_or(|sum| sum == adler2::adler32_slice(block))
            && crc.is_none_or(|sum| sum == crc32fast::hash(block));
        if is_intact { Ok(true) } else { Err(io::Error::other("a block is damaged")) }
    }
}
