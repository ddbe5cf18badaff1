//! Times as jq 1.6 has them. jaq's own refuse a format that lacks part of a date, and several of C's conversions.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveDate, Timelike, Utc};
use jaq_core::native::{Fun, bome, unary, v};
use jaq_core::{Error, Native};
use jaq_json::Val;
use jaq_std::ValT;

use super::{Data, text};

type Time = DateTime<Utc>;
type Outcome<T> = Result<T, Error<Val>>;

pub fn functions() -> [Fun<Data>; 4] {
    [
        ("strptime", v(1), Native::<Data>::new(|call| unary::<Data>(call, strptime))),
        ("strftime", v(1), Native::<Data>::new(|call| unary::<Data>(call, strftime))),
        ("gmtime", v(0), Native::<Data>::new(|(_, input)| bome(time_of(&input).map(broken_down)))),
        (
            "mktime",
            v(0),
            Native::<Data>::new(|(_, input)| bome(time_of(&input).map(|time| Val::from(time.timestamp() as isize)))),
        ),
    ]
}

fn strptime(input: Val, format: Val) -> Outcome<Val> {
    let (mut fields, mismatch) =
        (Parsed::new(), || Error::str(format_args!("date {input} does not match format {format}")));
    let (written, pattern) = text(&input).zip(text(&format)).ok_or_else(mismatch)?;
    // C takes Z for an offset. It reads the offset, and jq then leaves it out.
    let pattern = pattern.replace("%z", "%#z");
    let rest = parse_and_remainder(&mut fields, &written, StrftimeItems::new(&pattern)).map_err(|_| mismatch())?;
    time_from(&fields).filter(|_| rest.trim().is_empty()).map(broken_down).ok_or_else(mismatch)
}

/// A field that the format lacks is the first that there is.
fn time_from(fields: &Parsed) -> Option<Time> {
    if let Some(seconds) = fields.timestamp() {
        return DateTime::from_timestamp(seconds, 0);
    }
    let short_year = fields.year_mod_100().map(|year| year + if year < 69 { 2000 } else { 1900 });
    let year = fields.year().or(short_year).unwrap_or(1900);
    let date = match fields.ordinal() {
        Some(day) => NaiveDate::from_yo_opt(year, day),
        None => NaiveDate::from_ymd_opt(year, fields.month().unwrap_or(1), fields.day().unwrap_or(1)),
    };
    let hour = 12 * fields.hour_div_12().unwrap_or(0) + fields.hour_mod_12().unwrap_or(0);
    Some(date?.and_hms_opt(hour, fields.minute().unwrap_or(0), fields.second().unwrap_or(0).min(59))?.and_utc())
}

fn strftime(input: Val, format: Val) -> Outcome<Val> {
    let (mut spelt, invalid) = (String::new(), || Error::str(format_args!("{format} is no format of strftime")));
    write!(spelt, "{}", time_of(&input)?.format(&text(&format).ok_or_else(invalid)?)).map_err(|_| invalid())?;
    Ok(Val::from(spelt))
}

/// From seconds since 1970, or from a broken-down time.
fn time_of(value: &Val) -> Outcome<Time> {
    let time = match value {
        Val::Arr(fields) => assembled(fields),
        _ => value.as_f64().filter(|n| n.is_finite()).and_then(|n| DateTime::from_timestamp(n.floor() as i64, 0)),
    };
    time.ok_or_else(|| Error::str(format_args!("{value} is no time")))
}

fn assembled(fields: &[Val]) -> Option<Time> {
    let field = |at: usize| fields.get(at)?.as_f64().filter(|number| *number >= 0.0).map(|number| number as u32);
    let date = NaiveDate::from_ymd_opt(field(0)?.try_into().ok()?, field(1)?.checked_add(1)?, field(2)?)?;
    Some(date.and_hms_opt(field(3)?, field(4)?, field(5)?)?.and_utc())
}

fn broken_down(time: Time) -> Val {
    let weekday = time.weekday().num_days_from_sunday();
    let rest = [time.month0(), time.day(), time.hour(), time.minute(), time.second(), weekday, time.ordinal0()];
    std::iter::once(time.year() as isize).chain(rest.map(|field| field as isize)).map(Val::from).collect()
}
