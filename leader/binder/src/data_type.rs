//! Names of types.

use slipher_error::{Error, Result, bail};
use slipher_parser::ast::{
    ArrayElemTypeDef, BinaryLength, CharacterLength, DataType, ExactNumberInfo, IntervalFields, ObjectName,
    TimezoneInfo,
};
use slipher_types::SqlType;
use slipher_types::postgres::{CatalogType, builtin_type};

/// The length of TEXT, BPCHAR and a bare VARCHAR in a table.
const DEFAULT_LENGTH: u16 = 256;

/// The length of a bare VARBYTE in a table.
const DEFAULT_VARBYTE_LENGTH: u64 = 64_000;

/// Types of Redshift and PostgreSQL that sqlparser has no variant for, and that are not built.
const OTHER_TYPES: &[&str] = &["bigserial", "geography", "geometry", "money", "oid", "regproc", "regtype", "serial"];

/// Whether a cast to it takes its length from its input.
pub fn is_unsized_text(ty: &DataType) -> bool {
    matches!(
        ty,
        DataType::Text
            | DataType::Varchar(None)
            | DataType::Nvarchar(None)
            | DataType::CharacterVarying(None)
            | DataType::CharVarying(None)
    )
}

pub fn resolve(ty: &DataType) -> Result<SqlType> {
    use DataType as T;
    use IntervalFields as Fields;
    Ok(match ty {
        T::Bool | T::Boolean => SqlType::Boolean,
        T::SmallInt(None) | T::Int2(None) => SqlType::SmallInt,
        T::Int(None) | T::Integer(None) | T::Int4(None) => SqlType::Integer,
        T::BigInt(None) | T::Int8(None) => SqlType::BigInt,
        T::Numeric(digits) | T::Decimal(digits) | T::Dec(digits) => decimal(digits)?,
        T::Real | T::Float4 | T::Float(ExactNumberInfo::Precision(1..=24)) => SqlType::Real,
        T::DoublePrecision | T::Float8 | T::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => {
            SqlType::Double
        }
        T::Char(bytes) | T::Character(bytes) => SqlType::Char(length(bytes, 1, SqlType::MAX_CHAR_BYTES)?),
        T::Varchar(bytes) | T::Nvarchar(bytes) | T::CharacterVarying(bytes) | T::CharVarying(bytes) => {
            SqlType::Varchar(length(bytes, DEFAULT_LENGTH, u16::MAX)?)
        }
        T::Text => SqlType::Varchar(DEFAULT_LENGTH),
        T::Date => SqlType::Date,
        T::Time(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => SqlType::Time,
        T::Time(None | Some(6), _) => SqlType::TimeTz,
        T::Varbinary(None) => varbyte(DEFAULT_VARBYTE_LENGTH)?,
        T::Varbinary(Some(BinaryLength::IntegerLength { length })) => varbyte(*length)?,
        T::Varbinary(Some(BinaryLength::Max)) => SqlType::VARBYTE_MAX,
        T::Timestamp(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) | T::Datetime(None) => {
            SqlType::Timestamp
        }
        T::Timestamp(None | Some(6), _) => SqlType::TimestampTz,
        T::Interval { fields: Some(Fields::YearToMonth), precision: None } => SqlType::IntervalYearToMonth,
        T::Interval { fields: Some(Fields::DayToSecond), precision: None | Some(6) } => SqlType::IntervalDayToSecond,
        T::Custom(name, modifiers) => named(&plain_name(name), modifiers)?,
        _ if let Some((whole, _)) = with_fewer_digits(ty) => {
            let error =
                Error::not_supported(format_args!("type {}, outside a cast,", ty.to_string().to_ascii_lowercase()));
            return Err(error.with_hint(format!("As on Redshift, a column keeps microseconds. Write {whole}.")));
        }
        T::Array(_) => return Err(Error::not_supported("an array type")),
        other => return Err(Error::not_supported(format_args!("type {}", other.to_string().to_ascii_lowercase()))),
    })
}

/// For TIME(p) and TIMESTAMP(p) below 6, which only a cast may name: the type without its precision, and that.
pub fn with_fewer_digits(ty: &DataType) -> Option<(DataType, u32)> {
    match *ty {
        DataType::Time(Some(digits @ 0..6), zone) => Some((DataType::Time(None, zone), digits as u32)),
        DataType::Timestamp(Some(digits @ 0..6), zone) => Some((DataType::Timestamp(None, zone), digits as u32)),
        _ => None,
    }
}

/// The types of PostgreSQL's catalogs and drivers, which a value can be cast to but no column be declared with.
pub fn of_catalogs(ty: &DataType) -> Result<Option<SqlType>> {
    let name = match ty {
        DataType::Bytea => return Ok(Some(SqlType::VARBYTE_MAX)),
        DataType::Regclass => "regclass",
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => {
            let element = of_catalogs(element)?.map_or_else(|| resolve(element), Ok)?;
            return slipher_functions::typing::arrays::array_type(element).map(Some);
        }
        DataType::Custom(name, modifiers) if modifiers.is_empty() => &plain_name(name),
        _ => return Ok(None),
    };
    Ok(Some(match name {
        "oid" => SqlType::Integer,
        "char" => SqlType::Varchar(1),
        "int2vector" => SqlType::Catalog(CatalogType::SmallIntVector),
        "oidvector" => SqlType::Catalog(CatalogType::OidVector),
        "regclass" => SqlType::Catalog(CatalogType::RegClass),
        "regproc" => SqlType::Catalog(CatalogType::RegProc),
        "regtype" => SqlType::Catalog(CatalogType::RegType),
        _ => return Ok(None),
    }))
}

fn plain_name(name: &ObjectName) -> String {
    name.to_string().replace('"', "").to_ascii_lowercase().trim_start_matches("pg_catalog.").to_owned()
}

fn named(name: &str, modifiers: &[String]) -> Result<SqlType> {
    let bytes = match modifiers {
        [] => None,
        [max] if max.eq_ignore_ascii_case("max") => Some(CharacterLength::Max),
        [length] if let Ok(length) = length.parse() => Some(CharacterLength::IntegerLength { length, unit: None }),
        _ => bail!(SYNTAX_ERROR, "invalid modifier for type \"{name}\""),
    };
    resolve(&match (name, bytes) {
        ("bpchar", None) => return Ok(SqlType::Char(DEFAULT_LENGTH)),
        ("bpchar" | "nchar", _) => DataType::Char(bytes),
        ("varchar", _) => DataType::Varchar(bytes),
        ("name", None) => return Ok(SqlType::Varchar(127)),
        ("varbyte", None) => DataType::Varbinary(None),
        ("varbyte", Some(CharacterLength::IntegerLength { length, .. })) => return varbyte(length),
        ("varbyte", Some(CharacterLength::Max)) => return Ok(SqlType::VARBYTE_MAX),
        ("super", None) => return Ok(SqlType::Super),
        ("hllsketch", None) => return Ok(SqlType::HllSketch),
        ("text", None) => DataType::Text,
        ("bool", None) => DataType::Bool,
        ("int2", None) => DataType::Int2(None),
        ("int4", None) => DataType::Int4(None),
        ("int8", None) => DataType::Int8(None),
        ("float4", None) => DataType::Float4,
        ("float8", None) => DataType::Float8,
        ("date", None) => DataType::Date,
        _ if OTHER_TYPES.contains(&name) => return Err(Error::not_supported(format_args!("type {name}"))),
        _ => bail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist"),
    })
}

fn varbyte(length: u64) -> Result<SqlType> {
    const MOST: u32 = SqlType::MAX_VARBYTE_BYTES;
    match u32::try_from(length) {
        Ok(length @ 1..=MOST) => Ok(SqlType::Varbyte(length)),
        _ => bail!(INVALID_PARAMETER_VALUE, "the length {length} of a VARBYTE must be between 1 and {MOST}"),
    }
}

fn decimal(digits: &ExactNumberInfo) -> Result<SqlType> {
    let (precision, scale) = match *digits {
        ExactNumberInfo::None => (18, 0),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    let Ok(precision @ 1..=SqlType::MAX_PRECISION) = u8::try_from(precision) else {
        bail!(INVALID_PARAMETER_VALUE, "DECIMAL precision {precision} must be between 1 and {}", SqlType::MAX_PRECISION)
    };
    let most = precision.min(SqlType::MAX_SCALE);
    match u8::try_from(scale) {
        Ok(scale) if scale <= most => Ok(SqlType::decimal(precision, scale)),
        _ => bail!(INVALID_PARAMETER_VALUE, "DECIMAL scale {scale} must be between 0 and {most}"),
    }
}

fn length(bytes: &Option<CharacterLength>, default: u16, most: u16) -> Result<u16> {
    match *bytes {
        None => Ok(default),
        Some(CharacterLength::Max) => Ok(most),
        Some(CharacterLength::IntegerLength { unit: Some(unit), .. }) => {
            Err(Error::not_supported(format_args!("a length in {unit}")))
        }
        Some(CharacterLength::IntegerLength { length, unit: None }) => match u16::try_from(length) {
            Ok(length) if (1..=most).contains(&length) => Ok(length),
            _ => bail!(INVALID_PARAMETER_VALUE, "the length {length} of a string type must be between 1 and {most}"),
        },
    }
}

/// PostgreSQL's own name for the type, which also names a column that is only a cast.
pub fn short_name(ty: &DataType) -> &'static str {
    if let Some((whole, _)) = with_fewer_digits(ty) {
        return short_name(&whole);
    }
    match (ty, of_catalogs(ty).transpose().unwrap_or_else(|| resolve(ty))) {
        (DataType::Custom(name, _), _) if plain_name(name) == "oid" => "oid",
        (DataType::Text, _) => "text",
        (_, Ok(SqlType::Boolean)) => "bool",
        (_, Ok(SqlType::SmallInt)) => "int2",
        (_, Ok(SqlType::Integer)) => "int4",
        (_, Ok(SqlType::BigInt)) => "int8",
        (_, Ok(SqlType::Decimal { .. })) => "numeric",
        (_, Ok(SqlType::Real)) => "float4",
        (_, Ok(SqlType::Double)) => "float8",
        (_, Ok(SqlType::Char(_) | SqlType::CaselessChar(_))) => "bpchar",
        (_, Ok(SqlType::Varchar(_) | SqlType::CaselessVarchar(_))) => "varchar",
        (_, Ok(SqlType::Varbyte(_))) => "varbyte",
        (_, Ok(SqlType::Catalog(ty))) => builtin_type(ty.oid()).map_or("array", |ty| ty.name.trim_start_matches('_')),
        (_, Ok(SqlType::Super)) => "super",
        (_, Ok(SqlType::HllSketch)) => "hllsketch",
        (_, Ok(SqlType::TimeTz)) => "timetz",
        (_, Ok(SqlType::Date)) => "date",
        (_, Ok(SqlType::Time)) => "time",
        (_, Ok(SqlType::Timestamp)) => "timestamp",
        (_, Ok(SqlType::TimestampTz)) => "timestamptz",
        // Of the types that do not resolve, only a bare INTERVAL can be cast to.
        (_, Ok(SqlType::IntervalYearToMonth | SqlType::IntervalDayToSecond) | Err(_)) => "interval",
    }
}
