//! Types, as JDBC and the APIs that follow it describe them.

use slipher_types::SqlType::{self, *};
use slipher_types::postgres::{builtin_type, oid};

/// Each type that a table's column can have, at its largest.
pub const TYPES: [SqlType; 19] = [
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    SqlType::decimal(SqlType::MAX_PRECISION, 0),
    Real,
    Double,
    Char(SqlType::MAX_CHAR_BYTES),
    SqlType::VARCHAR_MAX,
    SqlType::VARBYTE_MAX,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    IntervalYearToMonth,
    IntervalDayToSecond,
    Super,
    HllSketch,
];

/// The type that `svv_all_columns` describes so. Any other, such as an array, reaches a client as text.
pub(crate) fn named(name: &str, size: i32, scale: i32) -> SqlType {
    let found = TYPES.into_iter().find(|ty| ty.to_string().split('(').next() == Some(name));
    match found.unwrap_or(SqlType::VARCHAR_MAX) {
        Decimal { .. } if size > 0 => SqlType::decimal(size as u8, scale as u8),
        Char(_) if size > 0 => Char(size as u16),
        Varchar(_) if size > 0 => Varchar(size as u16),
        Varbyte(_) if size > 0 => Varbyte(size as u32),
        ty => ty,
    }
}

/// As `pg_type` has it, such as `int4`.
pub fn type_name(ty: SqlType) -> &'static str {
    builtin_type(oid::of(ty)).map_or("unknown", |ty| &ty.name)
}

/// The digits of a number, or else the length of the longest value as text. 0 if there is no such limit.
pub fn precision(ty: SqlType) -> i32 {
    match ty.plain() {
        Boolean => 1,
        SmallInt => 5,
        Integer => 10,
        BigInt => 19,
        Decimal { precision, .. } => precision.into(),
        Real => 8,
        Double => 17,
        Char(bytes) | Varchar(bytes) => bytes.into(),
        Varbyte(bytes) => bytes as i32,
        Date => 13,
        Time => 15,
        TimeTz => 21,
        Timestamp => 29,
        TimestampTz => 35,
        IntervalYearToMonth => 32,
        IntervalDayToSecond => 64,
        _ => 0,
    }
}

/// The digits after the point.
pub fn scale(ty: SqlType) -> i32 {
    match ty {
        Real | Double => precision(ty),
        Time | TimeTz | Timestamp | TimestampTz | IntervalDayToSecond => 6,
        _ => ty.scale().into(),
    }
}
