//! Rewrites PostgreSQL's text and CSV formats as the CSV that the nodes read.
//!
//! They differ from Redshift's: in text, `\n` is a line feed; in CSV, quotes tell a string from NULL; and in both, a line
//! of `\.` ends the data. A field is first cut out as it was written, and then compared with NULL and decoded.

use slipher_error::{Error, Result, bail, err};
use slipher_plan::{TextFormat, TextLayout};

use crate::csv::Rows;

/// Twice the longest row that loads, for its escapes.
const MAX_FIELD_BYTES: usize = 8 << 20;
const END_OF_DATA: &[u8] = b"\\.";

pub struct Rewriter {
    rows: Rows,
    delimiter: u8,
    /// `None` in the text format.
    quote: Option<u8>,
    /// Makes the next byte data: anywhere in text, and within quotes in CSV.
    escape: u8,
    null: Vec<u8>,
    has_one_column: bool,
    /// The bytes that may end a field or change the state.
    is_mark: [bool; 256],
    /// As written.
    field: Vec<u8>,
    in_quotes: bool,
    is_escaped: bool,
    /// Whether `field` ends with a byte that was escaped.
    ends_escaped: bool,
    starts_line: bool,
    /// The rows that have ended.
    line: u64,
    has_ended: bool,
}

impl Rewriter {
    pub fn new(format: &TextFormat, rows: Rows, columns: usize) -> Result<Self> {
        let (delimiter, quote, escape) = match format.layout {
            TextLayout::Csv { delimiter, quote, escape, .. } => (delimiter, Some(quote), escape),
            TextLayout::Postgres { delimiter } => (delimiter, None, b'\\'),
            _ => return Err(Error::internal("an upload's format is none of PostgreSQL's")),
        };
        let marks = [delimiter, b'\n', escape, quote.unwrap_or(escape)];
        Ok(Self {
            rows,
            delimiter,
            quote,
            escape,
            null: format.null.clone().into_bytes(),
            has_one_column: columns == 1,
            is_mark: std::array::from_fn(|byte| marks.contains(&(byte as u8))),
            field: Vec::new(),
            in_quotes: false,
            is_escaped: false,
            ends_escaped: false,
            starts_line: true,
            line: 0,
            has_ended: false,
        })
    }

    /// The input may be cut anywhere.
    pub fn rewrite(&mut self, mut input: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(input.len() + input.len() / 8);
        while !input.is_empty() && !self.has_ended {
            let plain = input.iter().position(|&byte| self.is_escaped || self.is_mark[usize::from(byte)]);
            let (plain, rest) = input.split_at(plain.unwrap_or(input.len()));
            self.field.extend_from_slice(plain);
            self.ends_escaped &= plain.is_empty();
            if self.field.len() > MAX_FIELD_BYTES {
                return Err(
                    self.located(err!(PROGRAM_LIMIT_EXCEEDED, "a field is longer than {MAX_FIELD_BYTES} bytes"))
                );
            }
            let Some((&byte, rest)) = rest.split_first() else { break };
            self.take_mark(byte, &mut out);
            input = rest;
        }
        Ok(out)
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        if self.in_quotes {
            return Err(self.located(err!(BAD_COPY_FILE_FORMAT, "a quoted field is never closed")));
        } else if self.is_escaped {
            bail!(BAD_COPY_FILE_FORMAT, "the data ends with a backslash");
        }
        self.rewrite(if self.starts_line && self.field.is_empty() { b"" } else { b"\n" })
    }

    fn located(&self, error: Error) -> Error {
        error.context(format_args!("\"{}\", line {}", slipher_parser::STDIN, self.line + 1))
    }

    fn take_mark(&mut self, byte: u8, out: &mut Vec<u8>) {
        let is_data = std::mem::take(&mut self.is_escaped);
        match byte {
            _ if is_data => {}
            // Two in a row leave the state as it was.
            _ if Some(byte) == self.quote => self.in_quotes = !self.in_quotes,
            _ if byte == self.escape && (self.in_quotes || self.quote.is_none()) => self.is_escaped = true,
            _ if !self.in_quotes && (byte == self.delimiter || byte == b'\n') => {
                return self.end_field(byte == b'\n', out);
            }
            _ => {}
        }
        self.field.push(byte);
        self.ends_escaped = is_data;
    }

    fn end_field(&mut self, ends_line: bool, out: &mut Vec<u8>) {
        let mut field = &self.field[..];
        if self.starts_line && self.line == 0 {
            field = field.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field);
        }
        if ends_line && !self.ends_escaped {
            field = field.strip_suffix(b"\r").unwrap_or(field);
        }
        let (is_whole_line, end) = (self.starts_line && ends_line, if ends_line { b'\n' } else { b',' });
        if is_whole_line && field == END_OF_DATA {
            self.has_ended = true;
        } else if is_whole_line && field.is_empty() && !self.has_one_column {
            out.push(end);
        } else if field == self.null {
            self.rows.write_field(None, end, out);
        } else {
            let decoded = match self.quote {
                Some(quote) => field.contains(&quote).then(|| unquote(field, quote, self.escape)),
                None => field.contains(&b'\\').then(|| unescape(field)),
            };
            self.rows.write_field(Some(decoded.as_deref().unwrap_or(field)), end, out);
        }
        self.field.clear();
        (self.starts_line, self.ends_escaped) = (ends_line, false);
        self.line += u64::from(ends_line);
    }
}

fn unquote(field: &[u8], quote: u8, escape: u8) -> Vec<u8> {
    let (mut text, mut in_quotes) = (Vec::with_capacity(field.len()), false);
    let mut bytes = field.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| in_quotes && byte == escape && [quote, escape].contains(next)) {
            Some(escaped) => text.push(escaped),
            None if byte == quote => in_quotes = !in_quotes,
            None => text.push(byte),
        }
    }
    text
}

fn unescape(field: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(field.len());
    let mut rest = field;
    while let Some((&byte, after)) = rest.split_first() {
        let (value, length) = match (byte, after) {
            (b'\\', [b'0'..=b'7', ..]) => number(after, 8, 3),
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                let (value, length) = number(&after[1..], 16, 2);
                (value, length + 1)
            }
            (b'\\', [letter, ..]) => {
                (b"btnvfr".iter().position(|known| known == letter).map_or(*letter, |at| at as u8 + 8), 1)
            }
            _ => (byte, 0),
        };
        text.push(value);
        rest = &after[length..];
    }
    text
}

/// The low byte of the number that `text` starts with, and how many digits it has.
fn number(text: &[u8], radix: u32, most: usize) -> (u8, usize) {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1));
    (value as u8, length)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `-` for NULL. The result must be the same wherever the input is cut.
    fn rewritten(layout: &TextLayout, null: &str, input: &str) -> String {
        let cut_at = |at| {
            let (rows, mut marker) = (Rows::new(), Vec::new());
            rows.write_field(None, b',', &mut marker);
            let format = TextFormat { layout: layout.clone(), null: null.to_owned(), header: false };
            let (mut rewriter, (one, other)) =
                (Rewriter::new(&format, rows, 2).unwrap(), input.as_bytes().split_at(at));
            let out = [rewriter.rewrite(one), rewriter.rewrite(other), rewriter.finish()].map(Result::unwrap).concat();
            String::from_utf8(out).unwrap().replace(str::from_utf8(&marker[..marker.len() - 1]).unwrap(), "-")
        };
        assert!((0..input.len()).all(|at| cut_at(at) == cut_at(0)));
        cut_at(0)
    }

    #[test]
    fn text_has_escapes_and_an_end_marker() {
        let input = "\u{feff}a\\tb\\\t\\\\\t\\N\r\n\\\\N\t\\101\\x41\\q\\n\n\t\\\r\n\\.\nignored";
        let expected = "a\tb\t\\,-\n\\N,\"AAq\n\"\n\"\",\"\r\"\n";
        assert_eq!(rewritten(&TextLayout::Postgres { delimiter: b'\t' }, "\\N", input), expected);
    }

    #[test]
    fn quotes_tell_a_string_from_null_in_csv() {
        let csv = |escape| TextLayout::Csv { delimiter: b';', quote: b'"', escape, always_quote: false };
        assert_eq!(rewritten(&csv(b'"'), "", ";\"\"\r\n\"a;\"\"\n\";\\N"), "-,\"\"\n\"a;\"\"\n\",\\N\n");
        assert_eq!(rewritten(&csv(b'\\'), "x", "\"\\\"\\\\\";x\n\"x\";a\\\n"), "\"\"\"\\\",-\nx,a\\\n");
    }
}
