//! Results as Flight streams.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_flight::FlightData;
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use slipher_error::Result;
use slipher_session::ResultColumn;
use slipher_types::SqlType;
use slipher_types::text::write_text;
use tonic::Status;

use crate::status::to_status;

/// Below the 4 MiB that gRPC clients take by default. Only a single row can be larger.
const MAX_MESSAGE_BYTES: usize = 2 << 20;

pub type Messages = BoxStream<'static, Result<FlightData, Status>>;

pub fn arrow_type(ty: SqlType) -> DataType {
    if let SqlType::Varbyte(_) = ty { DataType::Binary } else { ty.arrow() }
}

pub fn schema(columns: &[ResultColumn]) -> SchemaRef {
    let field = |column: &ResultColumn| Field::new(&column.name, arrow_type(column.ty), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// Dropping the stream stops the query.
pub fn encode_rows(
    columns: Arc<[ResultColumn]>,
    rows: BoxStream<'static, Result<RecordBatch>>,
) -> (SchemaRef, Messages) {
    let schema = schema(&columns);
    let named = schema.clone();
    let pieces = rows.map_ok(move |batch| {
        let (columns, schema) = (columns.clone(), named.clone());
        stream::iter(split(batch, &columns)).map(move |piece| present(&piece, &columns, schema.clone()))
    });
    // The encoder's own splitting goes by the average row, which says nothing of the largest piece.
    encode(schema, pieces.try_flatten(), usize::MAX)
}

/// For a batch that is in the form that clients get.
pub fn encode_whole(batch: RecordBatch) -> (SchemaRef, Messages) {
    encode(batch.schema(), stream::iter([Ok(batch)]), MAX_MESSAGE_BYTES)
}

fn encode(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    message_bytes: usize,
) -> (SchemaRef, Messages) {
    let encoder = FlightDataEncoderBuilder::new().with_schema(schema.clone()).with_max_flight_data_size(message_bytes);
    (schema, encoder.build(batches.map_err(|error| FlightError::from(to_status(error)))).map_err(Status::from).boxed())
}

/// Halves a batch until each piece fits a message.
fn split(batch: RecordBatch, columns: &[ResultColumn]) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    let size = |(array, column): (&ArrayRef, &ResultColumn)| match column.ty.plain() {
        // At most, a character of these becomes an escape of six.
        SqlType::Super | SqlType::HllSketch => {
            6 * array.as_string::<i32>().iter().map(|held| held.map_or(1, str::len)).sum::<usize>()
        }
        SqlType::Char(bytes) => rows * (usize::from(bytes) + size_of::<i32>()),
        _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size()),
    };
    if rows <= 1 || batch.columns().iter().zip(columns).map(size).sum::<usize>() <= MAX_MESSAGE_BYTES {
        return vec![batch];
    }
    let halves = [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)];
    halves.into_iter().flat_map(|half| split(half, columns)).collect()
}

/// Names the columns, and turns the values that are held in another form into text or bytes.
fn present(batch: &RecordBatch, columns: &[ResultColumn], schema: SchemaRef) -> Result<RecordBatch> {
    let convert = |(array, column): (&ArrayRef, &ResultColumn)| match column.ty.plain() {
        SqlType::Char(_) | SqlType::Super | SqlType::HllSketch | SqlType::Catalog(_) => {
            written(array.as_string(), column.ty)
        }
        SqlType::Varbyte(_) => Ok(bytes(array.as_string())),
        _ => Ok(array.clone()),
    };
    let arrays = batch.columns().iter().zip(columns).map(convert).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

fn bytes(digits: &StringArray) -> ArrayRef {
    Arc::new(digits.iter().map(|digits| hex::decode(digits?).ok()).collect::<BinaryArray>())
}

fn written(strings: &StringArray, ty: SqlType) -> Result<ArrayRef> {
    let mut text = Vec::new();
    let offsets = OffsetBuffer::from_lengths(strings.iter().map(|string| {
        let start = text.len();
        if let Some(string) = string {
            write_text(&mut text, string.as_bytes(), ty);
        }
        text.len() - start
    }));
    Ok(Arc::new(StringArray::try_new(offsets, text.into(), strings.nulls().cloned())?))
}
