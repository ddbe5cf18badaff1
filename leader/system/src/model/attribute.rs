//! A column of an [`Entry`].

use std::sync::Arc;

use slipher_catalog::{Column, Encoding, Object, Part, TableId};
use slipher_types::postgres::{format_type, oid};
use slipher_types::{SqlType, Value};

use super::Entry;

/// The numbers that `pg_attribute` has for encodings, and their names.
pub const ENCODINGS: [(i16, &str); 13] = [
    (0, "none"),
    (1, "bytedict"),
    (2, "delta"),
    (3, "lzo"),
    (4, "runlength"),
    (5, "delta32k"),
    (7, "text255"),
    (15, "mostly8"),
    (16, "mostly16"),
    (17, "mostly32"),
    (18, "text32k"),
    (19, "zstd"),
    (20, "az64"),
];

pub struct Attribute {
    pub entry: Arc<Entry>,
    pub position: usize,
}

impl Attribute {
    pub fn column(&self) -> &Column {
        &self.entry.columns()[self.position]
    }

    /// From 1.
    pub fn number(&self) -> u32 {
        self.position as u32 + 1
    }

    pub fn facts(&self) -> TypeFacts {
        TypeFacts(self.column().ty)
    }

    /// An IDENTITY is written as Redshift writes it, which is how drivers know one.
    pub fn default(&self) -> Option<String> {
        let (table, id) = (self.entry.table()?, self.column().id);
        let Some(identity) = table.identities.get(&id) else { return table.defaults.get(&id).cloned() };
        let function = if identity.by_default { "default_identity" } else { "\"identity\"" };
        Some(format!("{function}({}, {}, '{},{}'::text)", self.entry.oid, self.position, identity.seed, identity.step))
    }

    pub fn is_nullable(&self) -> &'static str {
        if self.column().not_null { "NO" } else { "YES" }
    }

    pub fn comment(&self) -> Option<&str> {
        self.entry.viewer.comment(self.entry.oid, &Part::Column(self.column().id))
    }

    pub fn acl(&self) -> Value {
        self.entry.viewer.acl(Object::Column(TableId(self.entry.oid), self.column().id))
    }

    pub fn is_dist_key(&self) -> bool {
        self.entry.table().and_then(|table| table.layout.dist_key()).is_some_and(|key| key.id == self.column().id)
    }

    /// Its place in the sort key, or 0. In an interleaved key, odd places are negative.
    pub fn sort_position(&self) -> i32 {
        let Some(layout) = self.entry.table().map(|table| &table.layout) else { return 0 };
        let place = (1..).zip(&layout.sort_key).find(|(_, id)| **id == self.column().id).map_or(0, |(place, _)| place);
        if layout.interleaved && place % 2 == 1 { -place } else { place }
    }

    /// Its ENCODE, or else the one that Redshift would start with. RAW is `none`.
    pub fn encoding(&self) -> &'static str {
        let shown =
            self.entry.table().map(|_| self.column().encoding.shown(self.column().ty, self.sort_position() != 0));
        shown.filter(|shown| *shown != Encoding::Raw).map_or("none", Encoding::name)
    }

    pub fn collation(&self) -> Option<&'static str> {
        let ty = self.column().ty;
        ty.is_text().then_some(if ty.is_caseless() { "case_insensitive" } else { "case_sensitive" })
    }
}

/// A type as the standard's views take it apart.
#[derive(Clone, Copy)]
pub struct TypeFacts(pub SqlType);

impl TypeFacts {
    /// Without a length or a precision.
    pub fn name(self) -> Value {
        if self.0.element().is_some() { "ARRAY".into() } else { Value::Text(format_type(oid::of(self.0), -1)) }
    }

    pub fn length(self) -> Value {
        match self.0.plain() {
            SqlType::Char(bytes) | SqlType::Varchar(bytes) => Value::Int(bytes.into()),
            SqlType::Varbyte(bytes) => Value::Int(bytes.into()),
            _ => Value::Null,
        }
    }

    /// In digits of the [`radix`](Self::radix).
    pub fn precision(self) -> Value {
        Value::Int(match self.0 {
            SqlType::SmallInt => 16,
            SqlType::Integer => 32,
            SqlType::BigInt => 64,
            SqlType::Real => 24,
            SqlType::Double => 53,
            SqlType::Decimal { precision, .. } => precision.into(),
            _ => return Value::Null,
        })
    }

    pub fn radix(self) -> Value {
        self.0.is_numeric().then_some(if matches!(self.0, SqlType::Decimal { .. }) { 10 } else { 2 }).into()
    }

    pub fn scale(self) -> Value {
        self.0.is_exact().then_some(i64::from(self.0.scale())).into()
    }

    /// The digits of a second.
    pub fn datetime_precision(self) -> Value {
        use SqlType::*;
        matches!(self.0, Time | TimeTz | Timestamp | TimestampTz | IntervalDayToSecond).then_some(6).into()
    }
}
