//! Reads the parameters of a Bind.

use bytes::Buf;
use slipher_error::{Error, Result, bail, err};
use slipher_session::Parameter;
use slipher_types::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use slipher_types::postgres::bytea;
use slipher_types::{SqlType, Value, text};

use super::{EPOCH_DAYS, EPOCH_MICROS, Format, array, numeric, oid, utf8};

/// Reads a value that came as type `oid`, for a parameter of type `ty`, and gives the type that holds it exactly.
///
/// That is `ty`, but for a NUMERIC, which takes the digits of its value, and an INTERVAL, which may be of either kind.
pub fn decode(bytes: Option<&[u8]>, format: Format, oid: u32, ty: SqlType) -> Result<(Parameter, SqlType)> {
    let Some(bytes) = bytes else { return Ok((Parameter::Null, ty)) };
    if format == Format::Text && oid == oid::BYTEA {
        return from_text(bytea::parse(bytes)?, oid, ty);
    } else if format == Format::Text || ty.is_text() || matches!(ty, SqlType::Super | SqlType::HllSketch) {
        return from_text(utf8(bytes)?.to_owned(), oid, ty);
    }
    let (value, ty) = match (oid, bytes.len()) {
        _ if let SqlType::Catalog(of) = ty => {
            return from_text(array::to_text(bytes, of).ok_or_else(|| invalid(ty))?, oid, ty);
        }
        (oid::NUMERIC, _) => return from_text(numeric::to_text(bytes).ok_or_else(|| invalid(ty))?, oid, ty),
        (oid::BYTEA | oid::VARBYTE, _) => return from_text(hex::encode(bytes), oid, ty),
        (oid::TIMETZ, 12) => (time_in_utc(bytes), ty),
        (oid::INTERVAL, 12 | 16) => interval(bytes)?,
        (oid::OID, 4) => (Value::Int((&mut &*bytes).get_u32().into()), ty),
        (oid::OID | oid::INTERVAL, _) => return Err(invalid(ty)),
        (_, length) if length == oid::size(ty) as usize => (fixed_size(bytes, ty), ty),
        _ => return Err(invalid(ty)),
    };
    match value {
        Value::Int(held) if !ty.holds(held) => Err(text::out_of_range(ty)),
        value => Ok((Parameter::Typed(value, ty), ty)),
    }
}

fn from_text(text: String, oid: u32, ty: SqlType) -> Result<(Parameter, SqlType)> {
    if text.contains('\0') {
        bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": 0x00");
    }
    let holds = |ty: &SqlType| text::parse_interval(text.as_bytes(), *ty).is_ok();
    let exact = match oid {
        oid::NUMERIC => text::decimal_type_of(text.trim().as_bytes()),
        oid::INTERVAL => [ty, SqlType::IntervalYearToMonth].into_iter().find(holds),
        _ => None,
    };
    Ok((Parameter::Text(text), exact.unwrap_or(ty)))
}

fn fixed_size(mut bytes: &[u8], ty: SqlType) -> Value {
    let epoch = match ty {
        SqlType::Boolean => return (bytes[0] != 0).into(),
        SqlType::Real => return Value::Float(bytes.get_f32().into()),
        SqlType::Double => return Value::Float(bytes.get_f64()),
        SqlType::Date => EPOCH_DAYS,
        SqlType::Timestamp | SqlType::TimestampTz => EPOCH_MICROS,
        _ => 0,
    };
    Value::Int(i128::from(bytes.get_int(bytes.len())) + i128::from(epoch))
}

/// Microseconds, and the zone's seconds west of Greenwich.
fn time_in_utc(mut bytes: &[u8]) -> Value {
    let (local, west) = (i128::from(bytes.get_i64()), i128::from(bytes.get_i32()));
    Value::Int((local + west * i128::from(MICROS_PER_SECOND)).rem_euclid(MICROS_PER_DAY.into()))
}

/// Microseconds, days and months. Redshift's drivers give the last two in 16 bits each, and others in 32.
fn interval(mut bytes: &[u8]) -> Result<(Value, SqlType)> {
    let width = (bytes.len() - 8) / 2;
    let (micros, days, months) = (bytes.get_i64(), bytes.get_int(width), bytes.get_int(width));
    match (months, i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(micros)) {
        (0, micros) => Ok((Value::Int(micros), SqlType::IntervalDayToSecond)),
        (months, 0) => Ok((months.into(), SqlType::IntervalYearToMonth)),
        _ => Err(Error::not_supported("an interval with both months and days or time")),
    }
}

fn invalid(ty: SqlType) -> Error {
    err!(INVALID_BINARY_REPRESENTATION, "incorrect binary data format for type {ty}")
}
