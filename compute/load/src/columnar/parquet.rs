//! Parquet files.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::Length;
use slipher_error::Result;
use slipher_types::SqlType;

use super::{BATCH_BYTES, BATCH_ROWS, Group, Projection, Windows};
use crate::Reader;
use crate::convert::typed;
use crate::reader::Sink;
use crate::stream::check_expansion;

const FORMAT: &str = "Parquet";
/// Writers give up on a dictionary only when it is far larger than this, so all of such a chunk's pages hold codes.
const SMALL_DICTIONARY_BYTES: i64 = 16 << 10;

/// A file's footer.
pub struct Footer {
    metadata: ArrowReaderMetadata,
    /// For each field, its first column of values.
    leaves: Vec<usize>,
}

pub(super) fn read<'a>(
    file: &Windows,
    footer: &Footer,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
    piece: Range<u64>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let projection = project(footer.metadata.schema().fields())?;
    let mut rows_before = 0u64;
    for (number, group) in footer.metadata.metadata().row_groups().iter().enumerate() {
        if group.num_rows() > 0 && piece.contains(&start_of(group, file)) {
            footer.read_group(file, &projection, number, rows_before, sink)?;
        }
        rows_before = rows_before.saturating_add(group.num_rows().max(0) as u64);
    }
    Ok(())
}

fn start_of(group: &RowGroupMetaData, file: &Windows) -> u64 {
    let start = group.columns().first().map_or(0, |column| column.data_page_offset());
    (start.max(0) as u64).min(file.len() - 1)
}

pub(super) fn groups<'a>(
    file: &Windows,
    footer: &Footer,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
) -> Result<Vec<Group>> {
    let projection = project(footer.metadata.schema().fields())?;
    let describe = |group: &RowGroupMetaData| {
        let place = (start_of(group, file), group.num_rows().max(0) as u64, group.total_byte_size().max(0) as u64);
        let nulls = |field: usize| group.columns().get(footer.leaves[field])?.statistics()?.null_count_opt();
        projection.group(place, |field| footer.bounds(group, field), nulls)
    };
    file.decode(FORMAT, || {
        Ok::<_, ParquetError>(footer.metadata.metadata().row_groups().iter().map(describe).collect())
    })
}

pub(super) fn fields(file: &Windows) -> Result<Fields> {
    let footer = file.decode(FORMAT, || Footer::read(file))?;
    let typed = |(at, field): (usize, &Arc<Field>)| match footer.is_uuid(at) {
        true => Field::clone(field).with_data_type(DataType::Utf8),
        false => Field::clone(field),
    };
    Ok(footer.metadata.schema().fields().iter().enumerate().map(typed).collect())
}

impl Footer {
    pub(super) fn of(reader: &Reader, file: &Windows) -> Result<Arc<Self>> {
        let source = &file.input().file;
        if let Some((_, footer)) = reader.footer.lock().as_ref().filter(|(known, _)| known == source) {
            return Ok(Arc::clone(footer));
        }
        let footer = Arc::new(file.decode(FORMAT, || Self::read(file))?);
        *reader.footer.lock() = Some((source.clone(), Arc::clone(&footer)));
        Ok(footer)
    }

    fn read(file: &Windows) -> Result<Self, ParquetError> {
        let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
        let schema = metadata.parquet_schema();
        let mut leaves = vec![0; schema.root_schema().get_fields().len()];
        (0..schema.num_columns()).rev().for_each(|leaf| leaves[schema.get_column_root_idx(leaf)] = leaf);
        if leaves.len() != metadata.schema().fields().len() || schema.num_columns() < leaves.len() {
            return Err(ParquetError::General("a group has no columns".into()));
        }
        Ok(Self { metadata, leaves })
    }

    fn is_uuid(&self, field: usize) -> bool {
        *self.metadata.schema().field(field).data_type() == DataType::FixedSizeBinary(16)
            && self.metadata.parquet_schema().column(self.leaves[field]).logical_type_ref() == Some(&LogicalType::Uuid)
    }

    fn bounds(&self, group: &RowGroupMetaData, field: usize) -> Option<ArrayRef> {
        let (schema, leaf) = (self.metadata.schema(), self.leaves[field]);
        let chunk = group.columns().get(leaf)?;
        let is_ordered = match chunk.column_type() {
            PhysicalType::INT96 => false,
            // Old writers compared all values as signed, and bytes too.
            PhysicalType::INT32 | PhysicalType::INT64 if !schema.field(field).data_type().is_unsigned_integer() => true,
            _ => !chunk.statistics()?.is_min_max_deprecated(),
        };
        let converter =
            StatisticsConverter::try_new(schema.field(field).name(), schema, self.metadata.parquet_schema());
        let converter =
            converter.ok().filter(|converter| is_ordered && converter.parquet_column_index() == Some(leaf))?;
        concat(&[&converter.row_group_mins([group]).ok()?, &converter.row_group_maxes([group]).ok()?]).ok()
    }

    /// Asks for the cheapest Arrow types. Views and dictionaries do not repeat a string for each row.
    fn for_group(&self, group: &RowGroupMetaData, is_compact: bool) -> Result<ArrowReaderMetadata, ParquetError> {
        let fields = self.metadata.schema().fields().iter().zip(&self.leaves).map(|(field, &leaf)| {
            let chunk = group.column(leaf);
            Field::clone(field).with_data_type(match field.data_type() {
                DataType::Utf8 if is_compact && has_small_dictionary(chunk) => {
                    DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
                }
                DataType::Utf8 => DataType::Utf8View,
                DataType::Binary => DataType::BinaryView,
                DataType::Decimal128(precision @ ..=18, scale) if is_compact && is_narrow(chunk) => {
                    DataType::Decimal64(*precision, *scale)
                }
                // As nanoseconds, the years before 1677 and after 2262 would wrap around.
                DataType::Timestamp(..) if chunk.column_type() == PhysicalType::INT96 => {
                    DataType::Timestamp(TimeUnit::Microsecond, None)
                }
                other => other.clone(),
            })
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        ArrowReaderMetadata::try_new(Arc::clone(self.metadata.metadata()), options)
    }

    fn read_group(
        &self,
        file: &Windows,
        projection: &Projection,
        number: usize,
        rows_before: u64,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let group = self.metadata.metadata().row_group(number);
        for chunk in group.columns() {
            check_expansion(chunk.compressed_size().max(0) as u64, chunk.uncompressed_size().max(0) as u64)
                .map_err(|error| error.context(format_args!("\"{}\"", projection.input.file.place)))?;
        }
        let (rows, mut done) = (group.num_rows() as u64, 0);
        let row_bytes = (group.total_byte_size().max(0) as u64 / rows).max(1) as usize;
        let mut batches = file.decode(FORMAT, || {
            let metadata = self.for_group(group, projection.reader.conversion.is_compact)?;
            let mask = ProjectionMask::roots(metadata.parquet_schema(), projection.wanted.iter().copied());
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata)
                .with_row_groups(vec![number])
                .with_projection(mask)
                .with_batch_size((BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS))
                .build()
        })?;
        while let Some(batch) = file.decode(FORMAT, || batches.next().transpose())? {
            projection.emit(&self.with_uuids_spelt(&batch, projection)?, rows_before + done, sink)?;
            done += batch.num_rows() as u64;
        }
        if done != rows {
            return Err(file.invalid(FORMAT, format_args!("a row group has {done} of its {rows} rows")));
        }
        Ok(())
    }

    fn with_uuids_spelt(&self, batch: &RecordBatch, projection: &Projection) -> Result<RecordBatch> {
        let is_spelt =
            |field: usize| self.is_uuid(field) && !matches!(projection.target(field), Some(SqlType::Varbyte(_)));
        if !projection.wanted.iter().any(|&field| is_spelt(field)) {
            return Ok(batch.clone());
        }
        let spell = |(&field, array): (&usize, &ArrayRef)| match is_spelt(field) {
            true => ("", typed::uuids(array.as_fixed_size_binary())),
            false => ("", Arc::clone(array)),
        };
        Ok(RecordBatch::try_from_iter(projection.wanted.iter().zip(batch.columns()).map(spell))?)
    }
}

fn has_small_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let bytes = chunk.dictionary_page_offset().map(|start| chunk.data_page_offset().saturating_sub(start));
    bytes.is_some_and(|bytes| (1..SMALL_DICTIONARY_BYTES).contains(&bytes))
}

fn is_narrow(chunk: &ColumnChunkMetaData) -> bool {
    match chunk.column_type() {
        PhysicalType::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length() <= 8,
        physical => physical != PhysicalType::BYTE_ARRAY,
    }
}
