//! Lets the Parquet and ORC libraries read a file in small steps, with a window of read-ahead for each column, so that neither
//! memory nor the number of requests depends on the size of row groups.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use slipher_error::{Error, err};

use crate::files::Input;
use crate::panics::unless_damaged;

/// Over all columns, in S3.
const READ_AHEAD_BYTES: usize = 8 << 20;
const LEAST_WINDOW_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Windows(Arc<Shared>);

struct Shared {
    input: Arc<Input>,
    columns: usize,
    /// Each with its offset, the most recently used last.
    windows: Mutex<VecDeque<(u64, Bytes)>>,
    /// The library turns errors into text, so a failure to read is kept here.
    failure: Mutex<Option<Error>>,
}

impl Windows {
    pub fn input(&self) -> &Input {
        &self.0.input
    }

    pub fn new(input: Arc<Input>, columns: usize) -> Self {
        Self(Arc::new(Shared { input, columns: columns.max(1), windows: Mutex::default(), failure: Mutex::default() }))
    }

    /// Runs a step of a library, which panics on some damaged files.
    pub fn decode<T, E: Display>(&self, format: &str, step: impl FnOnce() -> Result<T, E>) -> Result<T, Error> {
        let cause = match unless_damaged(step) {
            Some(Ok(decoded)) => return Ok(decoded),
            Some(Err(cause)) => cause.to_string(),
            None => "its data is damaged".into(),
        };
        Err(self.0.failure.lock().clone().unwrap_or_else(|| self.invalid(format, cause)))
    }

    pub fn invalid(&self, format: &str, cause: impl Display) -> Error {
        err!(BAD_COPY_FILE_FORMAT, "\"{}\" is not a valid {format} file: {cause}", self.0.input.file.place)
    }

    fn fetch(&self, start: u64, end: u64) -> Result<(u64, Bytes)> {
        let Shared { input, columns, failure, .. } = &*self.0;
        let ahead = if input.is_remote() { READ_AHEAD_BYTES / columns } else { 0 }.max(LEAST_WINDOW_BYTES) as u64;
        // Reaching back from the end brings the footer along with its length, and a small file whole.
        let start = start.min(self.len().saturating_sub(ahead));
        let bytes = input.read(start..end.max(start + ahead).min(self.len()));
        let bytes = bytes.map_err(|error| ParquetError::General(failure.lock().insert(error).to_string()))?;
        Ok((start, bytes))
    }
}

impl Length for Windows {
    fn len(&self) -> u64 {
        self.0.input.file.bytes
    }
}

impl ChunkReader for Windows {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor> {
        Ok(Cursor { file: self.clone(), position: start })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let end = start.checked_add(length as u64).filter(|&end| end <= self.len());
        let end = end.ok_or_else(|| ParquetError::EOF("it is cut short".into()))?;
        let mut windows = self.0.windows.lock();
        let known = windows.iter().rposition(|(offset, bytes)| *offset <= start && end <= offset + bytes.len() as u64);
        let (offset, window) = known.and_then(|at| windows.remove(at)).map_or_else(|| self.fetch(start, end), Ok)?;
        let bytes = window.slice((start - offset) as usize..(end - offset) as usize);
        // A window that is just one page is of no further use.
        if window.len() > length {
            windows.push_back((offset, window));
        }
        if windows.len() > 2 * self.0.columns {
            windows.pop_front();
        }
        Ok(bytes)
    }
}

impl orc_rust::reader::ChunkReader for Windows {
    type T = Cursor;

    fn len(&self) -> u64 {
        Length::len(self)
    }

    fn get_read(&self, start: u64) -> io::Result<Cursor> {
        Ok(Cursor { file: self.clone(), position: start })
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        Ok(ChunkReader::get_bytes(self, start, length as usize)?)
    }
}

pub struct Cursor {
    file: Windows,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.len().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        buffer[..length].copy_from_slice(&self.file.get_bytes(self.position, length)?);
        self.position += length as u64;
        Ok(length)
    }
}
