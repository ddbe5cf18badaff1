//! The types that clients declare their parameters with.

use slipher_error::{Error, Result};
use slipher_types::SqlType;
pub use slipher_types::postgres::oid::*;
use slipher_types::postgres::{CatalogType, builtin_type};

/// The type of a parameter that a client declares with `oid`, or `None` if it is left to be inferred.
///
/// That of a NUMERIC or an INTERVAL is provisional: each value brings its own.
pub fn declared_type(oid: u32) -> Result<Option<SqlType>> {
    Ok(Some(match oid {
        0 | UNKNOWN => return Ok(None),
        BOOL => SqlType::Boolean,
        INT2 => SqlType::SmallInt,
        INT4 => SqlType::Integer,
        INT8 | OID => SqlType::BigInt,
        NUMERIC => SqlType::decimal(18, 2),
        FLOAT4 => SqlType::Real,
        FLOAT8 => SqlType::Double,
        NAME | TEXT | BPCHAR | VARCHAR => SqlType::VARCHAR_MAX,
        BYTEA | VARBYTE => SqlType::VARBYTE_MAX,
        SUPER => SqlType::Super,
        HLLSKETCH => SqlType::HllSketch,
        TIMETZ => SqlType::TimeTz,
        DATE => SqlType::Date,
        TIME => SqlType::Time,
        TIMESTAMP => SqlType::Timestamp,
        TIMESTAMPTZ => SqlType::TimestampTz,
        INTERVAL_YEAR_TO_MONTH => SqlType::IntervalYearToMonth,
        INTERVAL | INTERVAL_DAY_TO_SECOND => SqlType::IntervalDayToSecond,
        _ if let Some(array) = declared_array(oid) => SqlType::Catalog(array),
        _ => return Err(Error::not_supported(format_args!("a parameter of the type with OID {oid}"))),
    }))
}

fn declared_array(oid: u32) -> Option<CatalogType> {
    let element = builtin_type(oid).map(|ty| ty.element).filter(|element| *element != 0)?;
    CatalogType::array_of(declared_type(element).ok()??)
}
