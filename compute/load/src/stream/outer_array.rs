//! STRIP_OUTER_ARRAY: turns the elements of JSON arrays into values of their own, on the same lines.

use std::io::{self, Read};

use super::{BlockSource, Blocks, malformed, read_block};
use crate::text::json::Nesting;

pub fn without_outer_array(source: Box<dyn Read>) -> Box<dyn Read> {
    Box::new(Blocks::new(Stripper { source, nesting: Nesting::default(), in_array: false }))
}

struct Stripper {
    source: Box<dyn Read>,
    nesting: Nesting,
    in_array: bool,
}

impl BlockSource for Stripper {
    fn next_block(&mut self, block: &mut Vec<u8>) -> io::Result<bool> {
        let has_more = read_block(&mut self.source, block)?;
        for byte in block {
            match (self.nesting.is_outside(), self.in_array, *byte) {
                (true, false, b'[') | (true, true, b']') => (self.in_array, *byte) = (!self.in_array, b' '),
                (true, true, b',') => *byte = b' ',
                _ => self.nesting.pass(*byte),
            }
        }
        if !has_more && self.in_array {
            return Err(malformed("the outer array is never closed"));
        }
        Ok(has_more)
    }
}
