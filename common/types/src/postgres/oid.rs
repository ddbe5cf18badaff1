//! How the protocol and the catalogs name types.

use crate::SqlType;

pub const BOOL: u32 = 16;
pub const BYTEA: u32 = 17;
pub const CHAR: u32 = 18;
pub const NAME: u32 = 19;
pub const INT8: u32 = 20;
pub const INT2: u32 = 21;
pub const INT4: u32 = 23;
pub const TEXT: u32 = 25;
pub const OID: u32 = 26;
pub const FLOAT4: u32 = 700;
pub const FLOAT8: u32 = 701;
pub const UNKNOWN: u32 = 705;
pub const BPCHAR: u32 = 1042;
pub const VARCHAR: u32 = 1043;
pub const DATE: u32 = 1082;
pub const TIME: u32 = 1083;
pub const TIMESTAMP: u32 = 1114;
pub const TIMESTAMPTZ: u32 = 1184;
pub const INTERVAL: u32 = 1186;
pub const INTERVAL_YEAR_TO_MONTH: u32 = 1188;
pub const INTERVAL_DAY_TO_SECOND: u32 = 1190;
pub const TIMETZ: u32 = 1266;
pub const NUMERIC: u32 = 1700;
pub const REFCURSOR: u32 = 1790;
pub const RECORD: u32 = 2249;
pub const VOID: u32 = 2278;
pub const TRIGGER: u32 = 2279;
pub const HLLSKETCH: u32 = 2935;
pub const SUPER: u32 = 4000;
pub const VARBYTE: u32 = 6551;

/// What a modifier adds to a length.
pub(super) const MODIFIER_OFFSET: i32 = 4;

pub fn of(ty: SqlType) -> u32 {
    match ty {
        SqlType::Boolean => BOOL,
        SqlType::SmallInt => INT2,
        SqlType::Integer => INT4,
        SqlType::BigInt => INT8,
        SqlType::Decimal { .. } => NUMERIC,
        SqlType::Real => FLOAT4,
        SqlType::Double => FLOAT8,
        SqlType::Char(_) | SqlType::CaselessChar(_) => BPCHAR,
        SqlType::Varchar(_) | SqlType::CaselessVarchar(_) => VARCHAR,
        SqlType::Varbyte(_) => VARBYTE,
        // Its binary form would be the bare OID, which is not what a client means to see.
        SqlType::Catalog(_) if ty.is_reference() => TEXT,
        SqlType::Catalog(ty) => ty.oid(),
        SqlType::Super => SUPER,
        SqlType::HllSketch => HLLSKETCH,
        SqlType::TimeTz => TIMETZ,
        SqlType::Date => DATE,
        SqlType::Time => TIME,
        SqlType::Timestamp => TIMESTAMP,
        SqlType::TimestampTz => TIMESTAMPTZ,
        SqlType::IntervalYearToMonth => INTERVAL_YEAR_TO_MONTH,
        SqlType::IntervalDayToSecond => INTERVAL_DAY_TO_SECOND,
    }
}

/// The length of a binary value, or -1 if it varies.
pub fn size(ty: SqlType) -> i16 {
    match ty {
        SqlType::Boolean => 1,
        SqlType::SmallInt => 2,
        SqlType::Integer | SqlType::Real | SqlType::Date | SqlType::IntervalYearToMonth => 4,
        SqlType::TimeTz => 12,
        SqlType::Decimal { .. } => -1,
        _ if ty.is_text() || ty.is_encoded() => -1,
        _ => 8,
    }
}

pub fn modifier(ty: SqlType) -> i32 {
    match ty.plain() {
        SqlType::Varbyte(bytes) => bytes as i32 + MODIFIER_OFFSET,
        SqlType::Decimal { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + MODIFIER_OFFSET,
        SqlType::Char(bytes) | SqlType::Varchar(bytes) => i32::from(bytes) + MODIFIER_OFFSET,
        _ => -1,
    }
}
