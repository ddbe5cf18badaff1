//! Rows as Parquet, in types that other programs read.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use slipher_error::{Error, Result};
use slipher_types::SqlType;

use crate::lines::as_text;

/// Small, so that a column of distinct values gives up on its dictionary early.
const DICTIONARY_BYTES: usize = 128 << 10;
const VALUES_AT_A_TIME: usize = 8192;
/// Above what the footer takes for one column of one row group.
const CHUNK_METADATA_BYTES: usize = 512;

/// One file.
pub struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
    types: Vec<SqlType>,
    row_group_bytes: usize,
}

/// What Parquet has no type for is text.
fn stored_type(ty: SqlType) -> DataType {
    match ty {
        SqlType::Varbyte(_) => DataType::Binary,
        SqlType::TimeTz | SqlType::IntervalYearToMonth | SqlType::IntervalDayToSecond => DataType::Utf8,
        ty => ty.arrow(),
    }
}

fn stored(array: &ArrayRef, ty: SqlType) -> Result<ArrayRef> {
    Ok(match ty {
        SqlType::Varbyte(_) => {
            let values = array.as_string::<i32>().iter().map(|digits| digits.map(hex::decode).transpose());
            Arc::new(values.collect::<Result<BinaryArray, _>>().map_err(Error::internal)?)
        }
        _ if ty.is_encoded() || stored_type(ty) != ty.arrow() => Arc::new(as_text(array, ty)?),
        _ => Arc::clone(array),
    })
}

impl ParquetEncoder {
    pub fn new(names: &[String], types: &[SqlType], row_group_bytes: u64) -> Result<Self> {
        let fields = names.iter().zip(types).map(|(name, ty)| Field::new(name, stored_type(*ty), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(None)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_write_batch_size(VALUES_AT_A_TIME)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema), options);
        let (writer, row_group_bytes) = (writer.map_err(Error::internal)?, row_group_bytes as usize);
        Ok(Self { writer, schema, types: types.to_vec(), row_group_bytes })
    }

    /// Gives the file's next bytes, which are none until a row group is full.
    pub fn write(&mut self, rows: &RecordBatch) -> Result<Vec<u8>> {
        let columns = rows.columns().iter().zip(&self.types).map(|(array, ty)| stored(array, *ty));
        let rows = RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?;
        self.writer.write(&rows).map_err(Error::internal)?;
        if self.writer.in_progress_size() >= self.row_group_bytes {
            self.writer.flush().map_err(Error::internal)?;
        }
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    /// What the file would come to if it were finished now, or somewhat more.
    pub fn bytes(&self) -> u64 {
        let footer = (self.writer.flushed_row_groups().len() + 2) * self.types.len() * CHUNK_METADATA_BYTES;
        (self.writer.bytes_written() + self.writer.in_progress_size() + footer) as u64
    }

    pub fn memory(&self) -> usize {
        self.writer.memory_size()
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.writer.into_inner().map_err(Error::internal)
    }
}
