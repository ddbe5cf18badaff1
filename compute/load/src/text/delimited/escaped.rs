//! Splits rows for ESCAPE and REMOVEQUOTES, and on delimiters of several bytes. Only an escape carries a row past a
//! line feed, so a quote that is never closed spoils just its own row.

use memchr::{memchr, memchr_iter};
use slipher_error::{Error, err};

use super::unclosed_quote;
use crate::text::rows::{Rows, Span};

#[derive(Debug)]
pub struct Escaped {
    pub delimiter: Vec<u8>,
    pub escape: bool,
    pub remove_quotes: bool,
    /// As OpenCSVSerde reads it: only `"` is a quote, and within quotes it may also be written twice.
    pub is_csv: bool,
}

/// The places just after the line feeds that no backslash escapes. `text` does not start within an escape.
pub fn unescaped_line_ends(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    memchr_iter(b'\n', text).filter(|&at| !ends_in_escape(&text[..at])).map(|at| at + 1)
}

fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

pub struct Scanner<'a> {
    pub syntax: &'a Escaped,
    /// It counts as it is written, before escapes are read.
    pub null: Option<&'a [u8]>,
    pub text: &'a [u8],
    pub position: usize,
}

impl Scanner<'_> {
    /// The first place from `at` that is not escaped and `is_wanted`.
    #[inline]
    fn find(&self, line: &[u8], mut at: usize, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        while at < line.len() && !is_wanted(at) {
            at += 1 + usize::from(line[at] == b'\\' && self.syntax.escape);
        }
        (at < line.len()).then_some(at)
    }

    #[inline]
    fn is_delimiter(&self, line: &[u8], at: usize) -> bool {
        line[at] == self.syntax.delimiter[0] && line[at..].starts_with(&self.syntax.delimiter)
    }

    fn after_blanks(&self, line: &[u8], start: usize) -> usize {
        (start..line.len()).find(|&at| line[at] != b' ' || self.is_delimiter(line, at)).unwrap_or(line.len())
    }

    /// The text of the field at `start`, and where its delimiter is. `line` ends where the row's last field does.
    fn field(&self, line: &[u8], start: usize) -> Option<(Span, usize)> {
        let open = if self.syntax.remove_quotes { self.after_blanks(line, start) } else { line.len() };
        if let Some(&quote @ (b'"' | b'\'')) = line.get(open).filter(|&&quote| quote == b'"' || !self.syntax.is_csv) {
            let ends_field = |at: usize| at == line.len() || self.is_delimiter(line, at);
            let mut close = self.find(line, open + 1, |at| line[at] == quote)?;
            loop {
                let is_doubled = self.syntax.is_csv && line.get(close + 1) == Some(&quote);
                if !is_doubled && ends_field(self.after_blanks(line, close + 1)) {
                    break;
                }
                close = self.find(line, close + 1 + usize::from(is_doubled), |at| line[at] == quote)?;
            }
            return Some((Span::new(open + 1, close), self.after_blanks(line, close + 1)));
        }
        let end = self.find(line, start, |at| self.is_delimiter(line, at)).unwrap_or(line.len());
        Some((Span::new(start, end), end))
    }

    fn unescaped(&self, field: Span, rows: &mut Rows) -> Span {
        let written = field.of(self.text).unwrap_or_default();
        let is_special = |byte: &u8| *byte == b'\\' || *byte == b'"' && self.syntax.is_csv;
        if !self.syntax.escape || Some(written) == self.null || !written.iter().any(is_special) {
            return field;
        }
        let mut bytes = written.iter().copied().peekable();
        rows.rewrite(|out| {
            while let Some(byte) = bytes.next() {
                bytes.next_if(|&next| self.syntax.is_csv && [byte, next] == *b"\"\"");
                out.extend(if byte == b'\\' { bytes.next() } else { Some(byte) });
            }
        })
    }
}

impl super::Scanner for Scanner<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn row(&mut self, rows: &mut Rows) -> Result<(), Error> {
        let (mut start, rest) = (self.position, &self.text[self.position..]);
        let length =
            if self.syntax.escape { unescaped_line_ends(rest).next() } else { memchr(b'\n', rest).map(|at| at + 1) };
        self.position += length.unwrap_or(rest.len());
        length.ok_or_else(|| err!(BAD_COPY_FILE_FORMAT, "the file ends within an escape"))?;
        let mut line = &self.text[..self.position - 1];
        while let [kept @ .., b'\r'] = line
            && kept.len() >= start
            && !(self.syntax.escape && ends_in_escape(&kept[start..]))
        {
            line = kept;
        }
        loop {
            let (field, end) = self.field(line, start).ok_or_else(|| {
                unclosed_quote()
                    .with_hint("With REMOVEQUOTES, a line feed in a field needs ESCAPE. CSV takes it as it is.")
            })?;
            let field = self.unescaped(field, rows);
            rows.fields.push(field);
            if end == line.len() {
                return Ok(());
            }
            start = end + self.syntax.delimiter.len();
        }
    }
}
