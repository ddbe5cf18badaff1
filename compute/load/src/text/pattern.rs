//! Lines whose fields are the groups of a regular expression.

use memchr::memchr;
use regex::bytes::Regex;
use slipher_error::{Result, bail, err};

use super::Text;
use super::delimited::without_returns;
use super::rows::{Rows, Span};

#[derive(Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(written: &str, columns: usize) -> Result<Self> {
        let regex = Regex::new(written).and_then(|_| Regex::new(&format!("^(?:{written})$")));
        let regex = regex.map_err(|cause| err!(INVALID_REGULAR_EXPRESSION, "input.regex is not valid: {cause}"))?;
        let groups = regex.captures_len() - 1;
        if groups != columns {
            bail!(INVALID_REGULAR_EXPRESSION, "input.regex has {groups} groups for {columns} columns");
        }
        Ok(Self(regex))
    }

    /// Splits rows from `start` until `rows` is full, and says where it stopped. As in Hive, a line that does not match
    /// is a row of NULLs.
    pub(super) fn split(&self, format: &Text, text: &[u8], mut start: usize, rows: &mut Rows) -> usize {
        let mut groups = self.0.capture_locations();
        while start < text.len() && !rows.is_full() {
            let end = memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at);
            let line = &text[start..start + without_returns(&text[start..end])];
            let next = text.len().min(end + 1);
            if !line.is_empty() {
                let matches = self.0.captures_read(&mut groups, line).is_some();
                let span =
                    |group| groups.get(group).filter(|_| matches).map(|(from, to)| Span::new(start + from, start + to));
                rows.fields.extend((1..=format.width).map(|group| span(group).unwrap_or(Span::NULL)));
                rows.lines.push(Span::new(start, next));
            }
            start = next;
        }
        start
    }
}
