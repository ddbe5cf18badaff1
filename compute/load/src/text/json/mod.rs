//! JSON values that follow each other, with any white space or none between them. Each is a row.

mod boundary;
mod mapping;
mod parser;
mod tokens;

pub use boundary::{Nesting, certain_row_start, last_row_end};
pub use mapping::{Json, parse_paths_file};
use slipher_error::Result;
use tokens::Tokens;

/// The text of each value.
pub fn values(text: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
    let mut tokens = Tokens { text, at: 0 };
    std::iter::from_fn(move || {
        tokens.skip_space();
        let start = tokens.at;
        (start < text.len()).then(|| match tokens.skip_value(0) {
            Ok(()) => Ok(&text[start..tokens.at]),
            Err(fault) => Err(tokens.error(fault)),
        })
    })
}
