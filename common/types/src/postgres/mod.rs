//! Types as PostgreSQL's protocol and catalogs know them, and the types that only those catalogs have.

pub mod array;
pub mod bytea;
pub mod oid;
pub mod reference;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::SqlType;

/// A type that the catalogs' columns have, and that no table's column can be declared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u32)]
pub enum CatalogType {
    /// This and the next seven are held as [`array`] describes.
    SmallIntArray = 1005,
    IntegerArray = 1007,
    BigIntArray = 1016,
    OidArray = 1028,
    TextArray = 1009,
    AclArray = 1034,
    SmallIntVector = 22,
    OidVector = 30,
    /// This and the next two are held as [`reference`] describes.
    RegClass = 2205,
    RegType = 2206,
    RegProc = 24,
    /// Held as its text, in the form with octal escapes.
    Bytea = 17,
}

impl CatalogType {
    pub fn from_oid(oid: u32) -> Option<Self> {
        use CatalogType::*;
        let arrays = [SmallIntArray, IntegerArray, BigIntArray, OidArray, TextArray, AclArray];
        let others = [SmallIntVector, OidVector, RegClass, RegType, RegProc, Bytea];
        arrays.into_iter().chain(others).find(|ty| ty.oid() == oid)
    }

    pub fn oid(self) -> u32 {
        self as u32
    }

    /// `None` if it is no array.
    pub fn element(self) -> Option<SqlType> {
        match self {
            Self::SmallIntArray | Self::SmallIntVector => Some(SqlType::SmallInt),
            Self::IntegerArray | Self::OidArray | Self::OidVector => Some(SqlType::Integer),
            Self::BigIntArray => Some(SqlType::BigInt),
            Self::TextArray | Self::AclArray => Some(SqlType::VARCHAR_MAX),
            Self::RegClass | Self::RegType | Self::RegProc | Self::Bytea => None,
        }
    }

    pub fn array_of(element: SqlType) -> Option<Self> {
        match element {
            SqlType::SmallInt => Some(Self::SmallIntArray),
            SqlType::Integer => Some(Self::IntegerArray),
            SqlType::BigInt => Some(Self::BigIntArray),
            _ => element.is_text().then_some(Self::TextArray),
        }
    }

    /// An array that counts from 0, and is written without braces or commas.
    pub fn is_vector(self) -> bool {
        matches!(self, Self::SmallIntVector | Self::OidVector)
    }
}

impl SqlType {
    /// `None` unless it is an array.
    pub fn element(self) -> Option<Self> {
        if let Self::Catalog(ty) = self { ty.element() } else { None }
    }

    /// `regclass` or its kin.
    pub fn is_reference(self) -> bool {
        matches!(self, Self::Catalog(CatalogType::RegClass | CatalogType::RegType | CatalogType::RegProc))
    }
}

/// A row of `pg_type`.
#[derive(Clone, Debug)]
pub struct BuiltinType {
    pub oid: u32,
    pub name: String,
    /// What `format_type` gives.
    pub sql_name: String,
    /// The bytes of a value, or -1 if that varies.
    pub length: i16,
    /// The OID of its elements' type, or 0.
    pub element: u32,
    /// The OID of the type of its arrays, or 0.
    pub array: u32,
}

/// The OID, name, name in SQL, length and array's OID of each type that is not itself an array.
const SCALARS: &[(u32, &str, &str, i16, u32)] = &[
    (oid::BOOL, "bool", "boolean", 1, 1000),
    (oid::BYTEA, "bytea", "bytea", -1, 1001),
    (oid::CHAR, "char", "\"char\"", 1, 1002),
    (oid::NAME, "name", "name", 128, 1003),
    (oid::INT8, "int8", "bigint", 8, 1016),
    (oid::INT2, "int2", "smallint", 2, 1005),
    (22, "int2vector", "int2vector", -1, 0),
    (oid::INT4, "int4", "integer", 4, 1007),
    (24, "regproc", "regproc", 4, 0),
    (oid::TEXT, "text", "text", -1, 1009),
    (oid::OID, "oid", "oid", 4, 1028),
    (30, "oidvector", "oidvector", -1, 0),
    (oid::FLOAT4, "float4", "real", 4, 1021),
    (oid::FLOAT8, "float8", "double precision", 8, 1022),
    (oid::UNKNOWN, "unknown", "\"unknown\"", -2, 0),
    (1033, "aclitem", "aclitem", 12, 1034),
    (oid::BPCHAR, "bpchar", "character", -1, 1014),
    (oid::VARCHAR, "varchar", "character varying", -1, 1015),
    (oid::DATE, "date", "date", 4, 1182),
    (oid::TIME, "time", "time without time zone", 8, 1183),
    (oid::TIMESTAMP, "timestamp", "timestamp without time zone", 8, 1115),
    (oid::TIMESTAMPTZ, "timestamptz", "timestamp with time zone", 8, 1185),
    (oid::INTERVAL, "interval", "interval", 12, 1187),
    (oid::INTERVAL_YEAR_TO_MONTH, "intervaly2m", "interval year to month", 4, 0),
    (oid::INTERVAL_DAY_TO_SECOND, "intervald2s", "interval day to second", 8, 0),
    (oid::TIMETZ, "timetz", "time with time zone", 12, 1270),
    (oid::NUMERIC, "numeric", "numeric", -1, 1231),
    (oid::REFCURSOR, "refcursor", "refcursor", -1, 0),
    (2205, "regclass", "regclass", 4, 0),
    (2206, "regtype", "regtype", 4, 0),
    (oid::RECORD, "record", "record", -1, 0),
    (oid::VOID, "void", "void", 4, 0),
    (oid::TRIGGER, "trigger", "trigger", 4, 0),
    (oid::HLLSKETCH, "hllsketch", "hllsketch", -1, 0),
    (oid::SUPER, "super", "super", -1, 0),
    (oid::VARBYTE, "varbyte", "binary varying", -1, 0),
];

/// In order of OID.
pub fn builtin_types() -> &'static [BuiltinType] {
    static ALL: LazyLock<Vec<BuiltinType>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for &(oid, name, sql_name, length, array) in SCALARS {
            all.push(BuiltinType { oid, name: name.into(), sql_name: sql_name.into(), length, element: 0, array });
            if array != 0 {
                let (name, sql_name) = (format!("_{name}"), format!("{sql_name}[]"));
                all.push(BuiltinType { oid: array, name, sql_name, length: -1, element: oid, array: 0 });
            }
        }
        all.sort_by_key(|ty| ty.oid);
        all
    });
    &ALL
}

pub fn builtin_type(oid: u32) -> Option<&'static BuiltinType> {
    let all = builtin_types();
    all.binary_search_by_key(&oid, |ty| ty.oid).ok().map(|at| &all[at])
}

/// The name in SQL of the type with this OID and [modifier](oid::modifier), as `format_type` gives it.
pub fn format_type(oid: u32, modifier: i32) -> String {
    let Some(ty) = builtin_type(oid) else { return if oid == 0 { "-" } else { "???" }.into() };
    match (oid, modifier.checked_sub(oid::MODIFIER_OFFSET)) {
        (oid::NUMERIC, Some(digits @ 0..)) => format!("numeric({},{})", digits >> 16, digits & 0xffff),
        (oid::BPCHAR | oid::VARCHAR | oid::VARBYTE, Some(length @ 0..)) => format!("{}({length})", ty.sql_name),
        _ => ty.sql_name.clone(),
    }
}
