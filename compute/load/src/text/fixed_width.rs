//! Lines in which each field has a fixed number of characters.

use std::ops::Range;

use memchr::memchr;
use slipher_catalog::Column;
use slipher_error::{Result, bail, err};

use super::delimited::{blank_line, without_returns};
use super::rows::{Misfit, Rows, Span};
use super::{Text, advice};
use crate::rejection::{EXTRA_FIELDS, NO_DELIMITER, excerpt};

#[derive(Debug)]
pub struct FixedWidth {
    widths: Vec<usize>,
    /// Editors drop the blanks that end a line, which changes no string. A number that is cut short would change.
    ends_with_string: bool,
}

impl FixedWidth {
    /// `spec` is like `id:3,name:20`, and has a width for each of `columns` if they are given.
    pub fn new(spec: &str, columns: Option<&[Column]>) -> Result<Self> {
        let width = |entry: &str| entry.rsplit_once(':')?.1.trim().parse::<u32>().ok().filter(|width| *width > 0);
        let Some(widths) = spec.split(',').map(|entry| Some(width(entry)? as usize)).collect::<Option<Vec<_>>>() else {
            bail!(INVALID_PARAMETER_VALUE, "FIXEDWIDTH takes labels and widths, such as 'id:3,name:20'");
        };
        if let Some(columns) = columns.map(<[_]>::len).filter(|&columns| columns != widths.len()) {
            bail!(INVALID_PARAMETER_VALUE, "FIXEDWIDTH has {} widths for {columns} columns", widths.len());
        }
        Ok(Self { widths, ends_with_string: columns.and_then(<[_]>::last).is_some_and(|last| last.ty.is_text()) })
    }

    /// Splits rows from `start` until `rows` is full, and says where it stopped.
    pub(super) fn split(&self, format: &Text, text: &[u8], mut start: usize, rows: &mut Rows) -> usize {
        while start < text.len() && !rows.is_full() {
            let line = start..memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at + 1);
            let (first, row) = (rows.fields.len(), &text[line.clone()]);
            let end = start + without_returns(row.strip_suffix(b"\n").unwrap_or(row));
            if !(format.skip_blank_lines && end == start) {
                match self.row(format, &text[..end], line.clone(), &mut rows.fields) {
                    Ok(()) => rows.lines.push(Span::new(line.start, line.end)),
                    Err(misfit) => rows.misfits.push(misfit),
                }
                let is_kept = rows.lines.last().is_some_and(|last| last.start as usize == start);
                rows.fields.resize(first + if is_kept { format.width } else { 0 }, Span::NULL);
            }
            start = line.end;
        }
        start
    }

    /// `text` ends with the row's last character.
    fn row(&self, format: &Text, text: &[u8], line: Range<usize>, fields: &mut Vec<Span>) -> Result<(), Misfit> {
        let row = &text[line.start..];
        let (is_ascii, mut at) = (row.is_ascii(), line.start);
        let expected = || format!("expected {} characters in {}", self.widths.iter().sum::<usize>(), excerpt(row));
        for (field, &width) in self.widths.iter().enumerate() {
            let length =
                if is_ascii { (at + width <= text.len()).then_some(width) } else { prefix(&text[at..], width) };
            let may_be_short =
                format.fill_record || format.is_lenient || self.ends_with_string && field + 1 == self.widths.len();
            if length.is_none() && row.is_empty() && !format.fill_record {
                return Err(blank_line(line));
            } else if length.is_none() && !may_be_short {
                let error = err!(BAD_COPY_FILE_FORMAT, "the line is too short: {}", expected());
                return Err(Misfit {
                    line,
                    field: Some(field),
                    code: NO_DELIMITER,
                    error: error.with_hint(advice::FILL_HINT),
                });
            }
            let end = length.map_or(text.len(), |length| at + length);
            let start = std::mem::replace(&mut at, end);
            // The text of NULL is padded like any other.
            let is_null = |null: &[u8]| !null.is_empty() && slipher_types::significant(&text[start..end]) == null;
            fields.push(if format.null.as_deref().is_some_and(is_null) { Span::NULL } else { Span::new(start, end) });
        }
        if format.is_lenient || text[at..].trim_ascii().is_empty() {
            return Ok(());
        }
        let error = err!(BAD_COPY_FILE_FORMAT, "the line is too long: {}", expected());
        Err(Misfit { line, field: None, code: EXTRA_FIELDS, error })
    }
}

/// The bytes of the first `count` characters. A byte that is not valid UTF-8 counts as one.
fn prefix(text: &[u8], count: usize) -> Option<usize> {
    let lengths = text[..text.len().min(count * char::MAX.len_utf8())]
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().map(char::len_utf8).chain(chunk.invalid().iter().map(|_| 1)));
    let (found, bytes) = lengths.take(count).fold((0, 0), |(found, bytes), length| (found + 1, bytes + length));
    (found == count).then_some(bytes)
}
