//! Splits rows on a delimiter of one byte, with CSV's quotes or none.

use slipher_error::{Error, err};

use super::{Dialect, unclosed_quote, without_returns};
use crate::text::rows::{Rows, Span};

pub struct Scanner<'a> {
    text: &'a [u8],
    dialect: Dialect,
    position: usize,
    /// The start of the 64 bytes that `marks` is for.
    window: usize,
    /// A bit for each delimiter, quote and line feed that is yet to be visited.
    marks: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], position: usize, dialect: Dialect) -> Self {
        Self { text, dialect, position, window: position, marks: marks(&text[position..], dialect) }
    }

    #[inline(always)]
    fn next_mark(&mut self) -> Option<usize> {
        while self.marks == 0 {
            self.window += 64;
            self.marks = marks(self.text.get(self.window..)?, self.dialect);
        }
        let at = self.window + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        Some(at)
    }

    /// The field whose opening quote is at `open`, and the place of its closing quote.
    #[inline]
    fn quoted(&mut self, open: usize, rows: &mut Rows) -> Option<(Span, usize)> {
        let (quote, mut has_pairs) = (self.text[open], false);
        let close = loop {
            let at = self.next_mark()?;
            if self.text[at] == quote {
                if self.text.get(at + 1) != Some(&quote) {
                    break at;
                }
                has_pairs = self.next_mark().is_some();
            }
        };
        if !has_pairs {
            return Some((Span::new(open + 1, close), close));
        }
        // Quotes come in pairs, so every second run is just the second of a pair.
        let runs = self.text[open + 1..close].split_inclusive(|&byte| byte == quote).step_by(2);
        Some((rows.rewrite(|out| runs.for_each(|run| out.extend_from_slice(run))), close))
    }
}

impl super::Scanner for Scanner<'_> {
    #[inline]
    fn position(&self) -> usize {
        self.position
    }

    #[inline]
    fn row(&mut self, rows: &mut Rows) -> Result<(), Error> {
        let (text, delimiter) = (self.text, self.dialect.delimiter);
        // The number of fields before one that has text after its closing quote.
        let (mut start, mut sound) = (self.position, None);
        while let Some(mut at) = self.next_mark() {
            let mark = text[at];
            if mark == delimiter {
                rows.fields.push(Span::new(start, at));
                start = at + 1;
                continue;
            } else if mark == b'\n' {
                rows.fields.push(Span::new(start, start + without_returns(&text[start..at])));
            } else if self.dialect.opens_field(&text[start..at]) {
                let Some((field, close)) = self.quoted(at, rows) else { break };
                if !self.dialect.ends_field(&text[close + 1..]) {
                    sound.get_or_insert(rows.fields.len());
                    continue;
                }
                rows.fields.push(field);
                let Some(end) = self.next_mark() else { break };
                (at, start) = (end, end + 1);
                if text[at] == delimiter {
                    continue;
                }
            } else {
                continue;
            }
            self.position = at + 1;
            let Some(sound) = sound else { return Ok(()) };
            rows.fields.truncate(sound);
            return Err(text_after_quote());
        }
        self.position = text.len();
        rows.fields.truncate(sound.unwrap_or(usize::MAX));
        Err(if sound.is_some() { text_after_quote() } else { unclosed_quote() })
    }
}

fn text_after_quote() -> Error {
    err!(BAD_COPY_FILE_FORMAT, "text follows the quote that closes the field").with_hint(
        "A quote inside a quoted field must be doubled. If the file has another delimiter, name it with DELIMITER.",
    )
}

/// For the first 64 bytes. The comparisons compile to vector instructions, and a product gathers eight bits at once.
#[inline]
fn marks(text: &[u8], dialect: Dialect) -> u64 {
    let mut padded = [0; 64];
    let window = text.first_chunk().unwrap_or_else(|| {
        padded[..text.len()].copy_from_slice(text);
        &padded
    });
    let (delimiter, quote) = (dialect.delimiter, dialect.quote.unwrap_or(b'\n'));
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(window) {
        *flag = u8::from((byte == delimiter) | (byte == quote) | (byte == b'\n'));
    }
    let bits = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |marks, (i, eight)| marks | bits(eight) << (8 * i))
}
