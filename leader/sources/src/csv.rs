//! The CSV that the leader writes for sources whose own form the nodes do not read.

use rand::distr::{Alphanumeric, SampleString};
use slipher_plan::{CopyOptions, FileFormat};

pub struct Rows {
    /// Random, so that no string is taken for it.
    null: String,
}

impl Rows {
    pub fn new() -> Self {
        Self { null: format!("\\N{}", Alphanumeric.sample_string(&mut rand::rng(), 10)) }
    }

    /// `options`, with those that read these rows.
    pub fn options(&self, options: CopyOptions) -> CopyOptions {
        let ignore_header = options.source.postgres.as_ref().is_some_and(|format| format.header).into();
        CopyOptions { format: FileFormat::Csv, null_as: Some(self.null.clone()), ignore_header, ..options }
    }

    /// Writes a field, and after it `end`: a comma or a line feed.
    pub fn write_field(&self, field: Option<&[u8]>, end: u8, out: &mut Vec<u8>) {
        match field {
            None => out.extend_from_slice(self.null.as_bytes()),
            Some(text) if text.is_empty() || text.iter().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) => {
                out.push(b'"');
                for run in text.split_inclusive(|byte| *byte == b'"') {
                    out.extend_from_slice(run);
                    out.extend(run.ends_with(b"\"").then_some(b'"'));
                }
                out.push(b'"');
            }
            Some(text) => out.extend_from_slice(text),
        }
        out.push(end);
    }
}
