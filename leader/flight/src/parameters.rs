//! The parameters that DoPut brings: a column for each, in the client's types, and a row for each execution.

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, IntervalUnit};
use arrow_flight::decode::FlightRecordBatchStream;
use futures::{FutureExt, TryStreamExt};
use slipher_error::{Error, Result, bail, err};
use slipher_session::Parameter;
use slipher_types::{SqlType, Value, text};
use slipher_vector::Vector;

const MAX_BYTES: usize = 256 << 20;

pub struct Parameters {
    types: Vec<SqlType>,
    batches: Vec<Vec<Vector>>,
}

impl Parameters {
    /// `None` if the stream has no columns.
    pub async fn read(mut stream: FlightRecordBatchStream) -> Result<Option<Self>> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = next_batch(&mut stream).await? {
            // Counts what a value takes once it is converted, as a column of NULLs takes no room in Arrow.
            bytes += batch.num_rows().saturating_mul(batch.num_columns() * size_of::<i128>()).min(MAX_BYTES + 1);
            if bytes > MAX_BYTES {
                return Err(too_large());
            }
            let columns: Vec<_> = batch.columns().iter().map(|array| convert(array)).collect::<Result<_>>()?;
            bytes += columns.iter().map(Vector::memory).sum::<usize>();
            batches.push((batch.schema(), columns));
        }
        let Some(schema) = stream.schema().filter(|schema| !schema.fields().is_empty()) else { return Ok(None) };
        if batches.iter().any(|(own, _)| own != schema) {
            bail!(PROTOCOL_VIOLATION, "the parameters' schema changes within their stream");
        }
        let types = schema.fields().iter().map(|field| sql_type(field.data_type())).collect::<Result<_>>()?;
        Ok(Some(Self { types, batches: batches.into_iter().map(|(_, columns)| columns).collect() }))
    }

    pub fn width(&self) -> usize {
        self.types.len()
    }

    pub fn row_count(&self) -> usize {
        self.batches.iter().map(|columns| columns[0].rows()).sum()
    }

    /// A string or a NULL has no type of its own, like a literal.
    pub fn declared_types(&self) -> Vec<Option<SqlType>> {
        self.types.iter().map(|&ty| (!ty.is_text()).then_some(ty)).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<Parameter>> {
        let parameter = |value, ty| match value {
            Value::Null => Parameter::Null,
            Value::Text(text) => Parameter::Text(text),
            value => Parameter::Typed(value, ty),
        };
        self.batches.iter().flat_map(move |columns| {
            let row = move |row| columns.iter().zip(&self.types).map(|(c, &ty)| parameter(c.value(row), ty)).collect();
            (0..columns[0].rows()).map(row)
        })
    }
}

/// Arrow's decoder panics on some malformed messages.
pub async fn next_batch(stream: &mut FlightRecordBatchStream) -> Result<Option<RecordBatch>> {
    match std::panic::AssertUnwindSafe(stream.try_next()).catch_unwind().await {
        Ok(batch) => batch.map_err(|error| err!(PROTOCOL_VIOLATION, "cannot read the uploaded data: {error}")),
        Err(_) => bail!(PROTOCOL_VIOLATION, "cannot read the uploaded data: the Arrow data is malformed"),
    }
}

fn too_large() -> Error {
    err!(PROGRAM_LIMIT_EXCEEDED, "the parameters take more than {} MiB", MAX_BYTES >> 20)
        .with_hint("Send fewer rows at a time, or use COPY.")
}

fn convert(array: &dyn Array) -> Result<Vector> {
    let ty = sql_type(array.data_type())?;
    if let SqlType::Varbyte(_) = ty {
        let bytes = arrow::compute::cast(array, &DataType::Binary)?;
        let digits: StringArray = bytes.as_binary::<i32>().iter().map(|bytes| bytes.map(hex::encode)).collect();
        return Vector::from_arrow(&digits);
    }
    let cast = cast_with_options(array, &ty.arrow(), &CastOptions { safe: false, ..CastOptions::default() });
    let cast = cast.map_err(|error| err!(DATA_EXCEPTION, "a parameter does not fit type {ty}: {error}"))?;
    let vector = Vector::from_arrow(&cast)?;
    if !ty.is_text() && (0..vector.rows()).any(|row| matches!(vector.value(row), Value::Int(held) if !ty.holds(held))) {
        return Err(text::out_of_range(ty));
    }
    Ok(vector)
}

pub fn sql_type(arrow: &DataType) -> Result<SqlType> {
    use DataType::*;
    Ok(match *arrow {
        Boolean => SqlType::Boolean,
        Int8 | UInt8 | Int16 => SqlType::SmallInt,
        UInt16 | Int32 => SqlType::Integer,
        UInt32 | Int64 => SqlType::BigInt,
        UInt64 => SqlType::decimal(20, 0),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if (1..=SqlType::MAX_PRECISION).contains(&precision)
                && (0..=precision.min(SqlType::MAX_SCALE) as i8).contains(&scale) =>
        {
            SqlType::decimal(precision, scale as u8)
        }
        Float16 | Float32 => SqlType::Real,
        Float64 => SqlType::Double,
        Null | Utf8 | LargeUtf8 | Utf8View => SqlType::VARCHAR_MAX,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => SqlType::VARBYTE_MAX,
        Date32 | Date64 => SqlType::Date,
        Time32(_) | Time64(_) => SqlType::Time,
        Timestamp(_, None) => SqlType::Timestamp,
        Timestamp(_, Some(_)) => SqlType::TimestampTz,
        Interval(IntervalUnit::YearMonth) => SqlType::IntervalYearToMonth,
        Duration(_) => SqlType::IntervalDayToSecond,
        Dictionary(_, ref values) => return sql_type(values),
        _ => return Err(Error::not_supported(format_args!("a value of Arrow type {arrow}"))),
    })
}
