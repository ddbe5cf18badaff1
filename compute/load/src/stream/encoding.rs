//! ENCODING.

use std::io::{self, Read};

use slipher_plan::TextEncoding;

use super::{BlockSource, Blocks, malformed, read_block};

/// Stands for what is no character. It is never valid in UTF-8, so its row is refused or mended as in any other file.
const INVALID: u8 = 0xff;

pub fn as_utf8(source: Box<dyn Read>, encoding: TextEncoding) -> Box<dyn Read> {
    match encoding {
        TextEncoding::Utf8 => source,
        _ => Box::new(Blocks::new(Decoder { source, encoding, undecoded: Vec::new(), has_started: false })),
    }
}

struct Decoder {
    source: Box<dyn Read>,
    encoding: TextEncoding,
    undecoded: Vec<u8>,
    has_started: bool,
}

impl Decoder {
    fn settle_byte_order(&mut self) -> io::Result<()> {
        use TextEncoding::*;
        self.encoding = match (self.encoding, &self.undecoded[..]) {
            (Utf16 | Utf16Le, [0xff, 0xfe, ..]) => Utf16Le,
            (Utf16 | Utf16Be, [0xfe, 0xff, ..]) => Utf16Be,
            (_, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0xef, 0xbb, 0xbf, ..]) => {
                return Err(malformed("the file's byte order mark contradicts ENCODING"));
            }
            (Utf16, [_, ..]) => {
                return Err(malformed("the file has no byte order mark, so ENCODING must be UTF16LE or UTF16BE"));
            }
            (encoding, _) => encoding,
        };
        Ok(())
    }
}

impl BlockSource for Decoder {
    fn next_block(&mut self, block: &mut Vec<u8>) -> io::Result<bool> {
        let has_more = read_block(&mut self.source, &mut self.undecoded)?;
        if !std::mem::replace(&mut self.has_started, true) {
            self.settle_byte_order()?;
        }
        let mut push = |character: Option<char>| match character {
            Some(character) => block.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => block.push(INVALID),
        };
        if self.encoding == TextEncoding::Iso88591 {
            self.undecoded.drain(..).for_each(|byte| push(Some(byte.into())));
            return Ok(has_more);
        }
        let unit = if self.encoding == TextEncoding::Utf16Be { u16::from_be_bytes } else { u16::from_le_bytes };
        let (mut pairs, odd) = self.undecoded.as_chunks();
        if !has_more && !odd.is_empty() {
            return Err(malformed("the file has an odd number of bytes, and so is not UTF-16"));
        }
        // The first half of a surrogate pair waits for the second.
        if has_more && pairs.last().is_some_and(|last| (0xd800..0xdc00).contains(&unit(*last))) {
            pairs = &pairs[..pairs.len() - 1];
        }
        char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).for_each(|character| push(character.ok()));
        let decoded = size_of_val(pairs);
        self.undecoded.drain(..decoded);
        Ok(has_more || decoded > 0)
    }
}
