//! Finds where rows end, without splitting them into fields.

use memchr::{memchr, memchr_iter, memchr2_iter, memrchr};

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowEnd {
    /// Just after its line feed.
    At(usize),
    /// Something other than a delimiter follows a closing quote.
    Malformed,
    Unfinished,
}

impl Dialect {
    #[inline]
    pub(super) fn is_padding(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.delimiter && Some(byte) != self.quote
    }

    /// Whether a quote that is not inside a quoted field opens one, given what is `before` it.
    #[inline]
    pub(super) fn opens_field(self, before: &[u8]) -> bool {
        let previous = before.iter().rev().find(|&&byte| !self.is_padding(byte));
        previous.is_none_or(|&byte| byte == self.delimiter || byte == b'\n')
    }

    /// Whether a closing quote may be followed by `after`.
    #[inline]
    pub(super) fn ends_field(self, after: &[u8]) -> bool {
        let next = after.iter().find(|&&byte| !self.is_padding(byte) && byte != b'\r');
        next.is_none_or(|&byte| byte == self.delimiter || byte == b'\n')
    }

    /// The end of the first row of `text`, which starts a row or else lies `in_quotes`.
    pub fn row_end(self, text: &[u8], mut in_quotes: bool) -> RowEnd {
        let mut marks = memchr2_iter(b'\n', self.quote.unwrap_or(b'\n'), text);
        while let Some(at) = marks.next() {
            match (text[at], in_quotes) {
                (b'\n', false) => return RowEnd::At(at + 1),
                (b'\n', true) => {}
                (_, false) => in_quotes = self.opens_field(&text[..at]),
                (quote, true) if text.get(at + 1) == Some(&quote) => _ = marks.next(),
                (_, true) if self.ends_field(&text[at + 1..]) => in_quotes = false,
                (_, true) => return RowEnd::Malformed,
            }
        }
        RowEnd::Unfinished
    }

    /// The end of the last whole row of `text`, which starts a row. Malformed rows are left for the parser to refuse.
    pub fn last_row_end(self, text: &[u8]) -> usize {
        let mut quoted = Vec::new();
        if let Some(quote) = self.quote {
            let mut quotes = memchr_iter(quote, text);
            while let Some(open) = quotes.find(|&at| self.opens_field(&text[..at])) {
                let close = loop {
                    match quotes.next() {
                        Some(at) if text.get(at + 1) == Some(&quote) => _ = quotes.next(),
                        close => break close.unwrap_or(text.len()),
                    }
                };
                quoted.push(open..close);
            }
        }
        let mut limit = text.len();
        for field in quoted.iter().rev() {
            if let Some(at) = memrchr(b'\n', &text[field.end..limit]) {
                return field.end + at + 1;
            }
            limit = field.start;
        }
        memrchr(b'\n', &text[..limit]).map_or(0, |at| at + 1)
    }

    /// A row's start in text from the middle of a file, if the text alone settles it.
    ///
    /// The first line feed either ends a row or lies inside quotes. Both readings are followed until they agree, or
    /// until one meets a row that could not be loaded. If that one was the truth, the load fails in any case.
    pub fn certain_row_start(self, text: &[u8], longest_row: usize) -> Option<usize> {
        let first = memchr(b'\n', text)? + 1;
        if self.quote.is_none() {
            return Some(first);
        }
        let (mut behind, mut in_quotes, mut ahead) = (first, true, first);
        loop {
            behind += match self.row_end(&text[behind..], std::mem::take(&mut in_quotes)) {
                RowEnd::At(length) if length <= longest_row => length,
                RowEnd::Unfinished if text.len() - behind <= longest_row => return None,
                _ => return Some(ahead),
            };
            if behind == ahead {
                return Some(ahead);
            }
            (behind, ahead) = (behind.min(ahead), behind.max(ahead));
        }
    }
}
