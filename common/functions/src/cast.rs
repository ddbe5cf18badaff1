//! Conversion of vectors from one type to another.

use slipher_error::{Error, Result, err};
use slipher_types::calendar::{MICROS_PER_DAY, split_timestamp};
use slipher_types::text::{self, out_of_range};
use slipher_types::{CastMode, Repr, Rounding, SqlType, Style, Zone, pow10};
use slipher_vector::{Bounds, Values, Vector};

use crate::{Call, encoded_cast};

/// Converts in UTC, with the default digits of floats. The binder calls a kernel where the session's settings differ.
pub fn cast(input: &Vector, from: SqlType, to: SqlType, mode: CastMode) -> Result<Vector> {
    cast_in_style(input, from, to, mode, &Style::default())
}

/// Whether some value of type `from` raises an error.
pub fn cast_can_fail(from: SqlType, to: SqlType, mode: CastMode) -> bool {
    use SqlType::*;
    let (from, to) = (from.plain(), to.plain());
    match (from, to) {
        _ if from == to || mode == CastMode::Try => false,
        (_, Super) => from.repr() == Repr::Float,
        _ if from.is_encoded() || to.is_encoded() => true,
        (Char(from), Char(to)) => mode == CastMode::Assignment && from > to,
        (Varchar(_), Char(_)) => true,
        (_, Char(bytes) | Varchar(bytes)) => mode == CastMode::Assignment && text_length(from) > bytes,
        (Char(_) | Varchar(_), _) => true,
        (_, Boolean | Double) => false,
        (Real | Double, _) => true,
        (_, Real | Date | Time | TimeTz | Timestamp | TimestampTz) => false,
        _ => {
            let (rescale, (min, max)) = (Rescale::new(from, to, mode), from.range());
            ![min, max].into_iter().all(|end| rescale.wide(end).is_some_and(|end| to.holds(end)))
        }
    }
}

pub(crate) fn is_castable(from: SqlType, to: SqlType) -> bool {
    use SqlType::*;
    match (from, to) {
        _ if from == to || from.is_text() || to.is_text() => true,
        _ if from.is_encoded() || to.is_encoded() => encoded_cast::is_castable(from, to),
        (Time | Timestamp | TimestampTz, TimeTz) | (TimeTz, Time) => true,
        (Boolean, other) | (other, Boolean) => other.is_integer(),
        (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) | (Timestamp | TimestampTz, Time) => true,
        _ => from.is_numeric() && to.is_numeric(),
    }
}

pub(crate) fn cannot_cast(from: SqlType, to: SqlType) -> Error {
    err!(CANNOT_COERCE, "cannot cast type {from} to {to}")
}

/// The most bytes that a value takes as text.
pub(crate) fn text_length(ty: SqlType) -> u16 {
    match ty.plain() {
        SqlType::Varbyte(bytes) => bytes.try_into().unwrap_or(u16::MAX),
        SqlType::Super | SqlType::HllSketch | SqlType::Catalog(_) => u16::MAX,
        SqlType::Char(bytes) | SqlType::Varchar(bytes) => bytes,
        SqlType::Decimal { precision, .. } => u16::from(precision) + 3,
        SqlType::Boolean => 5,
        SqlType::SmallInt => 6,
        SqlType::Integer => 11,
        SqlType::Date => 13,
        SqlType::Time => 15,
        SqlType::BigInt => 20,
        _ => 40,
    }
}

pub(crate) fn cast_in_style(
    input: &Vector,
    from: SqlType,
    to: SqlType,
    mode: CastMode,
    style: &Style,
) -> Result<Vector> {
    let (from, to) = (from.plain(), to.plain());
    if from == SqlType::Super && to != from {
        let call = Call { args: &[input], types: &[from], result: to, rows: input.rows() };
        return encoded_cast::from_document(&call, mode, style.zone);
    }
    if mode != CastMode::Try {
        return convert(input, from, to, mode, style);
    }
    convert(input, from, to, CastMode::Explicit, style).or_else(|_| {
        let fails = |row| convert(&input.take(&[row as u32]), from, to, CastMode::Explicit, style).is_err();
        let nulls = (0..input.rows()).map(|row| input.is_null(row) || fails(row)).collect();
        convert(&Vector { values: input.values.clone(), nulls: Some(nulls) }, from, to, CastMode::Explicit, style)
    })
}

fn convert(input: &Vector, from: SqlType, to: SqlType, mode: CastMode, style: &Style) -> Result<Vector> {
    let call = Call { args: &[input], types: &[from], result: to, rows: input.rows() };
    match (from.repr(), to.repr()) {
        _ if from == to => Ok(input.clone()),
        _ if !is_castable(from, to) => Err(cannot_cast(from, to)),
        _ if from.is_encoded() || to.is_encoded() => encoded_cast::convert(&call, mode),
        (Repr::Text, Repr::Text) => refit(&call, mode),
        (Repr::Text, Repr::Int) => call.wides(|row| text::parse_held(row.text(0).as_bytes(), to, style.zone)),
        (Repr::Text, Repr::Float) => call.floats(|row| text::parse_float(row.text(0).as_bytes(), to)),
        (_, Repr::Text) => to_text(&call, mode, style),
        (Repr::Float, Repr::Float) if to == SqlType::Double => Ok(input.clone()),
        (Repr::Float, Repr::Float) => call.floats(|row| to_real(row.float(0))),
        (Repr::Float, Repr::Int) => call.wides(|row| float_to_exact(row.float(0), from, to)),
        (Repr::Int, Repr::Float) => Ok(exact_to_float(input, from, to)),
        (Repr::Int, Repr::Int) if to == SqlType::Boolean => call.map_ints(0, |value| (value != 0).into()),
        (Repr::Int, Repr::Int) if to.is_exact() => {
            let rescale = Rescale::new(from, to, mode);
            let checked = || call.wides(|row| rescale.wide(row.wide(0)).ok_or_else(|| out_of_range(to)));
            rescale.within_bounds(input, to).map_or_else(checked, Ok)
        }
        (Repr::Int, Repr::Int) => between_datetimes(&call, style.zone),
    }
}

/// A change of scale, by a number of digits.
#[derive(Clone, Copy)]
enum Rescale {
    Up(u8),
    Down(u8, Rounding),
}

impl Rescale {
    fn new(from: SqlType, to: SqlType, mode: CastMode) -> Self {
        let rounding = if mode == CastMode::Assignment || to.is_integer() { Rounding::Nearest } else { Rounding::Cut };
        match to.scale().checked_sub(from.scale()) {
            Some(digits) => Self::Up(digits),
            None => Self::Down(from.scale() - to.scale(), rounding),
        }
    }

    #[inline]
    fn wide(self, held: i128) -> Option<i128> {
        match self {
            Self::Up(digits) => held.checked_mul(pow10(digits)),
            Self::Down(digits, Rounding::Cut) => Some(held / pow10(digits)),
            Self::Down(digits, Rounding::Nearest) => Some(divide_rounding(held, pow10(digits))),
        }
    }

    /// Converts in 64 bits and without checks, if the input's bounds prove that safe.
    fn within_bounds(self, input: &Vector, to: SqlType) -> Option<Vector> {
        let Values::Int(values, bounds) = &input.values else { return None };
        let end = |end: i64| i64::try_from(self.wide(end.into()).filter(|&end| to.holds(end))?).ok();
        let converted = Bounds { min: end(bounds.min)?, max: end(bounds.max)? };
        let (Self::Up(digits) | Self::Down(digits, _)) = self;
        let factor = i64::try_from(pow10(digits)).ok()?;
        let values = match self {
            Self::Up(0) => values.clone(),
            Self::Up(_) => values.iter().map(|value| value * factor).collect(),
            Self::Down(_, Rounding::Cut) => values.iter().map(|value| value / factor).collect(),
            Self::Down(_, Rounding::Nearest) => {
                values.iter().map(|value| value / factor + value % factor * 2 / factor).collect()
            }
        };
        Some(Vector { values: Values::Int(values, converted), nulls: input.nulls.clone() })
    }
}

/// Halves go away from zero.
#[inline]
pub(crate) fn divide_rounding(held: i128, unit: i128) -> i128 {
    held.saturating_add(held.signum() * (unit / 2)) / unit
}

fn exact_to_float(input: &Vector, from: SqlType, to: SqlType) -> Vector {
    let divisor = pow10(from.scale()) as f64;
    let mut values: Vec<f64> = match &input.values {
        Values::Int(values, _) if from.scale() == 0 => values.iter().map(|&value| value as f64).collect(),
        Values::Int(values, _) => values.iter().map(|&value| value as f64 / divisor).collect(),
        _ => input.as_wides().iter().map(|&value| value as f64 / divisor).collect(),
    };
    if to == SqlType::Real {
        values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
    }
    Vector::floats(values, input.nulls.clone())
}

#[inline]
fn to_real(value: f64) -> Result<f64> {
    let real = f64::from(value as f32);
    if real.is_infinite() && value.is_finite() { Err(out_of_range(SqlType::Real)) } else { Ok(real) }
}

#[inline]
fn float_to_exact(value: f64, from: SqlType, to: SqlType) -> Result<i128> {
    if !value.is_finite() {
        return Err(out_of_range(to));
    }
    if to.is_integer() {
        return Ok(value.round_ties_even() as i128);
    }
    // A decimal is rounded from the digits that the float prints, so that 1.005 goes up although it lies just below.
    // Multiplying gives the same result for a small number that is not near a half.
    let scaled = value * pow10(to.scale()) as f64;
    if from == SqlType::Double && scaled.abs() < 1e12 && (scaled - scaled.round()).abs() < 0.49 {
        return Ok((scaled.round() as i64).into());
    }
    let mut digits = Vec::new();
    text::write_float(&mut digits, value, from, 0);
    text::parse_decimal(&digits, to, Rounding::Nearest)
}

fn between_datetimes(call: &Call, zone: Zone) -> Result<Vector> {
    use SqlType::{Date, Time, TimeTz, Timestamp, TimestampTz};
    let (from, to) = (call.types[0], call.result);
    let from_local = |local: i64| match to {
        Date => split_timestamp(local).0,
        Time => split_timestamp(local).1,
        TimestampTz => zone.to_utc(local),
        _ => local,
    };
    match (from, to) {
        (Time | TimeTz, _) => Ok(call.args[0].clone()),
        (_, TimeTz) => call.map_ints(0, |micros| split_timestamp(micros).1),
        (Date, Timestamp) => call.map_ints(0, |days| days.wrapping_mul(MICROS_PER_DAY)),
        (Timestamp, Date | Time) => call.map_ints(0, from_local),
        (Date, _) => call.ints(|row| Ok(from_local(row.int(0) * MICROS_PER_DAY))),
        (Timestamp, _) => call.ints(|row| Ok(from_local(row.int(0)))),
        _ => call.ints(|row| Ok(from_local(zone.to_local(row.int(0))))),
    }
}

/// Keeps the input's pool unless a string changes.
fn refit(call: &Call, mode: CastMode) -> Result<Vector> {
    let (input, from, to) = (call.args[0], call.types[0], call.result);
    let is_wider =
        text_length(to) >= text_length(from) && !matches!((from, to), (SqlType::Varchar(_), SqlType::Char(_)));
    let fits = |text: &str| text::fit_text(text, to, mode).is_ok_and(|fitted| fitted.len() == text.len());
    if is_wider || (0..call.rows).all(|row| fits(input.text(row))) {
        return Ok(input.clone());
    }
    call.slices(|row| text::fit_text(row.text(0), to, mode))
}

fn to_text(call: &Call, mode: CastMode, style: &Style) -> Result<Vector> {
    let from = call.types[0];
    let mut written = Vec::new();
    call.texts(|row, out| {
        written.clear();
        match from {
            SqlType::Boolean => written.extend_from_slice(if row.int(0) == 0 { b"false" } else { b"true" }),
            SqlType::Real | SqlType::Double => {
                text::write_float(&mut written, row.float(0), from, style.extra_float_digits)
            }
            _ => text::write_held(&mut written, row.wide(0), from, style.zone),
        }
        out.push_str(text::fit_text(&String::from_utf8_lossy(&written), call.result, mode)?);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use slipher_types::Value;

    use super::*;

    fn exact_type(rng: &mut StdRng) -> SqlType {
        let precision = rng.random_range(1..=38);
        let decimal = SqlType::decimal(precision, rng.random_range(0..=precision.min(37)));
        *[SqlType::SmallInt, SqlType::Integer, SqlType::BigInt, decimal, decimal, decimal].choose(rng).unwrap()
    }

    #[test]
    fn exact_casts_agree_with_going_through_text() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let (from, to) = (exact_type(&mut rng), exact_type(&mut rng));
            let mode = *[CastMode::Explicit, CastMode::Assignment, CastMode::Try].choose(&mut rng).unwrap();
            let (min, max) = from.range();
            let held = *[min, max, rng.random_range(min..=max) >> rng.random_range(0..100)].choose(&mut rng).unwrap();
            let written = text::format(&Value::Int(held), from, &Style::default()).unwrap();
            let rounding =
                if mode == CastMode::Assignment || to.is_integer() { Rounding::Nearest } else { Rounding::Cut };
            let expected = text::parse_decimal(written.as_bytes(), to, rounding).ok().map(Value::Int);

            let found = cast(&Vector::constant(&Value::Int(held), from, 1), from, to, mode).ok().map(|v| v.value(0));
            assert!(found.is_some() || cast_can_fail(from, to, mode), "{written}: {from} to {to}");
            assert_eq!(found, expected.or((mode == CastMode::Try).then_some(Value::Null)), "{written}: {from} to {to}");
        }
    }

    #[test]
    fn floats_round_as_their_printed_digits_do() {
        let mut rng = StdRng::seed_from_u64(2);
        for _ in 0..20_000 {
            let digits = rng.random_range(1..15);
            let value =
                rng.random_range(-10i64.pow(digits)..10i64.pow(digits)) as f64 / 10f64.powi(rng.random_range(0..8));
            let to = SqlType::decimal(30, rng.random_range(0..8));
            let written = text::format(&Value::Float(value), SqlType::Double, &Style::default()).unwrap();
            let expected = text::parse_decimal(written.as_bytes(), to, Rounding::Nearest);
            assert_eq!(float_to_exact(value, SqlType::Double, to), expected, "{written} to {to}");
        }
    }

    #[test]
    fn null_rows_never_raise() {
        let input = Vector::ints(vec![7, i64::MAX], Some(vec![false, true]));
        let output = cast(&input, SqlType::BigInt, SqlType::decimal(3, 1), CastMode::Assignment).unwrap();
        assert_eq!([output.value(0), output.value(1)], [Value::Int(70), Value::Null]);
    }
}
