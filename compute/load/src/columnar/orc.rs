//! ORC files. The wanted columns of one stripe are in memory at a time, still compressed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Fields, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::error::OrcError;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::{Stripe, StripeMetadata};
use slipher_error::{Error, Result};

use super::{BATCH_ROWS, Group, Projection, Windows};
use crate::reader::Sink;

const FORMAT: &str = "ORC";
/// How the library gives a timestamp of any year to the nanosecond.
const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

pub(super) fn read<'a>(
    file: Windows,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
    piece: Range<u64>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (metadata, fields) = describe(&file)?;
    let projection = project(&fields)?;
    let root = metadata.root_data_type();
    let column_of = |field: usize| root.children()[field].data_type().column_index();
    let root_read = root.project(&ProjectionMask::roots(root, projection.wanted.iter().map(|&field| column_of(field))));
    let wanted = || projection.wanted.iter().map(|&field| &fields[field]);
    let (schema, schema_read) = (schema_with(wanted(), in_microseconds), schema_with(wanted(), |_| NANOSECONDS));
    let mut rows_before = 0u64;
    for info in metadata.stripe_metadatas() {
        if piece.contains(&info.offset().min(projection.input.file.bytes - 1)) {
            let mut batches = file.decode(FORMAT, || {
                let stripe = Stripe::new(&mut file.clone(), &metadata, &root_read, info)?;
                NaiveStripeDecoder::new(stripe, Arc::clone(&schema_read), BATCH_ROWS)
            })?;
            let ranges: Vec<_> = projection.wanted.iter().map(|&field| statistics(info, column_of(field))).collect();
            let mut done = 0;
            while let Some(batch) = file.decode(FORMAT, || batches.next().transpose())? {
                projection.emit(&with_timestamps(&batch, &schema, &ranges)?, rows_before + done, sink)?;
                done += batch.num_rows() as u64;
            }
            if done != info.number_of_rows() {
                return Err(
                    file.invalid(FORMAT, format_args!("a stripe has {done} of its {} rows", info.number_of_rows()))
                );
            }
        }
        rows_before = rows_before.saturating_add(info.number_of_rows());
    }
    Ok(())
}

pub(super) fn groups<'a>(
    file: &Windows,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
) -> Result<Vec<Group>> {
    let (metadata, fields) = describe(file)?;
    let projection = project(&fields)?;
    let column_of = |field: usize| metadata.root_data_type().children()[field].data_type().column_index();
    let group = |info: &StripeMetadata| {
        let place = (info.offset().min(projection.input.file.bytes - 1), info.number_of_rows(), info.data_length());
        projection.group(place, |field| bounds(info, column_of(field)), |_| None)
    };
    Ok(metadata.stripe_metadatas().iter().map(group).collect())
}

pub(super) fn fields(file: Windows) -> Result<Fields> {
    Ok(describe(&file)?.1)
}

fn describe(file: &Windows) -> Result<(FileMetadata, Fields)> {
    // The library takes whatever ends a file for its footer.
    let tail = file.decode(FORMAT, || file.get_bytes(file.len().saturating_sub(4), 3))?;
    if !tail.starts_with(FORMAT.as_bytes()) {
        return Err(file.invalid(FORMAT, "it does not end as one does"));
    }
    file.decode(FORMAT, || {
        let metadata = read_metadata(&mut file.clone())?;
        let fields = metadata.root_data_type().create_arrow_schema(&Default::default()).fields;
        Ok::<_, OrcError>((metadata, fields))
    })
}

/// Replaces the types of timestamps.
fn schema_with<'a>(fields: impl Iterator<Item = &'a Arc<Field>>, ty: fn(&Option<Arc<str>>) -> DataType) -> SchemaRef {
    let retype = |field: &Arc<Field>| match field.data_type() {
        DataType::Timestamp(_, zone) => Field::clone(field).with_data_type(ty(zone)),
        _ => Field::clone(field),
    };
    Arc::new(Schema::new(fields.map(retype).collect::<Vec<_>>()))
}

fn in_microseconds(zone: &Option<Arc<str>>) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
}

/// `statistics` are those of the batch's columns.
fn with_timestamps(
    batch: &RecordBatch,
    schema: &SchemaRef,
    statistics: &[Option<&TypeStatistics>],
) -> Result<RecordBatch> {
    let micros = |nanos: i128| nanos.div_euclid(1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let mut arrays = batch.columns().to_vec();
    for ((array, field), statistics) in arrays.iter_mut().zip(schema.fields()).zip(statistics) {
        let DataType::Timestamp(_, zone) = field.data_type() else { continue };
        let instants = array.as_primitive::<Decimal128Type>().try_unary::<_, TimestampMicrosecondType, _>(|nanos| {
            unwrapped(nanos, *statistics).map(micros).ok_or_else(|| {
                Error::not_supported(format_args!(
                    "reading ORC column \"{}\" to the nanosecond before 1970",
                    field.name()
                ))
            })
        });
        *array = Arc::new(instants?.with_timezone_opt(zone.clone()));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options)?)
}

/// Arrow's writer gives an instant before 1970 a negative fraction, which the library reads as unsigned. That makes it
/// later by a power of two, which depends on the zeros that end the fraction. `None` if several instants could be meant.
fn unwrapped(nanos: i128, statistics: Option<&TypeStatistics>) -> Option<i128> {
    const SECOND: i128 = 1_000_000_000;
    /// Statistics are rounded, and may be in another zone.
    const SLACK: i128 = 86_400 * SECOND;
    let (least, greatest) = match statistics {
        Some(TypeStatistics::Timestamp { min_utc, max_utc, .. }) => (*min_utc, *max_utc),
        _ => (i64::MIN, i64::MAX),
    };
    if least > 0 || nanos % 1000 == 0 {
        return Some(nanos);
    }
    let range = i128::from(least) * 1_000_000 - SLACK..i128::from(greatest) * 1_000_000 + SLACK;
    let meant = |shift: u32, unit: i128| {
        // The library has also taken a second off, unless it was the last one before 1970.
        let shifted = nanos - (1 << shift);
        let instant = if shifted > -SECOND { shifted } else { shifted + SECOND };
        (instant < 0 && instant % unit == 0 && range.contains(&instant)).then_some(instant)
    };
    meant(64, 1000).or_else(|| match [meant(63, 100), meant(61, 1)] {
        [None, None] => Some(nanos),
        [Some(instant), None] | [None, Some(instant)] if !range.contains(&nanos) => Some(instant),
        _ => None,
    })
}

fn statistics(stripe: &StripeMetadata, column: usize) -> Option<&TypeStatistics> {
    stripe.column_statistics().get(column)?.type_statistics()
}

fn bounds(stripe: &StripeMetadata, column: usize) -> Option<ArrayRef> {
    Some(match statistics(stripe, column)? {
        TypeStatistics::Integer { min, max, .. } => Arc::new(Int64Array::from(vec![*min, *max])),
        TypeStatistics::Date { min, max } => Arc::new(Date32Array::from(vec![*min, *max])),
        TypeStatistics::String { lower_bound, upper_bound, is_exact_min: true, is_exact_max: true, .. } => {
            Arc::new(StringArray::from(vec![lower_bound.as_str(), upper_bound.as_str()]))
        }
        _ => return None,
    })
}
