//! ORC's timestamps, nested or not. The library gives them right only as counts of nanoseconds, and even then some
//! before 1970 need correcting.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, Decimal128Array, RecordBatch, RecordBatchOptions, TimestampMicrosecondArray, make_array,
};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use orc_rust::schema::DataType as OrcType;
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::StripeMetadata;
use slipher_error::{Error, Result};

use super::orc::statistics;

/// How the library gives a timestamp of any year to the nanosecond.
const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

pub(super) struct Timestamps {
    /// What to ask the library for.
    pub schema_read: SchemaRef,
    schema: SchemaRef,
    /// The file's numbers for its columns of timestamps, depth first.
    columns: Vec<usize>,
}

impl Timestamps {
    pub fn new<'a>(fields: impl Iterator<Item = (&'a FieldRef, &'a OrcType)> + Clone) -> Self {
        let schema_with =
            |ty: Retype| Arc::new(Schema::new(fields.clone().map(|(field, _)| retyped(field, ty)).collect::<Vec<_>>()));
        Self {
            schema_read: schema_with(|_| NANOSECONDS),
            schema: schema_with(|zone| DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
            columns: fields.clone().flat_map(|(_, ty)| timestamp_columns(ty)).collect(),
        }
    }

    /// Turns a batch of `stripe` that was read with `schema_read` into one with timestamps in microseconds.
    pub fn corrected(&self, batch: &RecordBatch, stripe: &StripeMetadata) -> Result<RecordBatch> {
        let mut ranges = self.columns.iter().map(|&column| statistics(stripe, column));
        let mut arrays = Vec::new();
        for (array, field) in batch.columns().iter().zip(self.schema.fields()) {
            arrays.push(make_array(in_microseconds(array.to_data(), field.data_type(), field.name(), &mut ranges)?));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &options)?)
    }
}

fn timestamp_columns(ty: &OrcType) -> Vec<usize> {
    match ty {
        OrcType::Timestamp { .. } | OrcType::TimestampWithLocalTimezone { .. } => vec![ty.column_index()],
        OrcType::Struct { children, .. } => children.iter().flat_map(|c| timestamp_columns(c.data_type())).collect(),
        OrcType::List { child, .. } => timestamp_columns(child),
        OrcType::Map { key, value, .. } => [timestamp_columns(key), timestamp_columns(value)].concat(),
        OrcType::Union { variants, .. } => variants.iter().flat_map(timestamp_columns).collect(),
        _ => Vec::new(),
    }
}

/// The type for a timestamp with this zone.
type Retype = fn(&Option<Arc<str>>) -> DataType;

fn retyped(field: &FieldRef, ty: Retype) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(match field.data_type() {
        DataType::Timestamp(_, zone) => ty(zone),
        DataType::Struct(members) => DataType::Struct(members.iter().map(|member| retyped(member, ty)).collect()),
        DataType::List(element) => DataType::List(retyped(element, ty)),
        DataType::Map(entries, is_sorted) => DataType::Map(retyped(entries, ty), *is_sorted),
        DataType::Union(variants, mode) => {
            DataType::Union(variants.iter().map(|(tag, variant)| (tag, retyped(variant, ty))).collect(), *mode)
        }
        other => other.clone(),
    }))
}

/// Gives `data`, which is all or part of `column`, the type `ty`. Each array of timestamps takes the next of `ranges`.
fn in_microseconds(
    data: ArrayData,
    ty: &DataType,
    column: &str,
    ranges: &mut dyn Iterator<Item = Option<&TypeStatistics>>,
) -> Result<ArrayData> {
    let parts: Vec<_> = match ty {
        _ if data.data_type() == ty => return Ok(data),
        DataType::Struct(members) => members.iter().collect(),
        DataType::List(part) | DataType::Map(part, _) => vec![part],
        DataType::Union(variants, _) => variants.iter().map(|(_, variant)| variant).collect(),
        _ => {
            return Ok(instants(&data.into(), column, ranges.next().flatten())?.with_data_type(ty.clone()).into_data());
        }
    };
    let convert =
        |(part, field): (&ArrayData, &FieldRef)| in_microseconds(part.clone(), field.data_type(), column, ranges);
    let parts = data.child_data().iter().zip(parts).map(convert).collect::<Result<_>>()?;
    Ok(data.into_builder().data_type(ty.clone()).child_data(parts).build()?)
}

fn instants(
    counts: &Decimal128Array,
    column: &str,
    range: Option<&TypeStatistics>,
) -> Result<TimestampMicrosecondArray> {
    let micros = |nanos: i128| nanos.div_euclid(1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let unclear =
        || Error::not_supported(format_args!("reading ORC column \"{column}\" to the nanosecond before 1970"));
    counts.try_unary(|nanos| unwrapped(nanos, range).map(micros).ok_or_else(unclear))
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
