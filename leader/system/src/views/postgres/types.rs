//! Data types.

use slipher_catalog::ADMIN_USER_ID;
use slipher_types::SqlType::{self, Integer, SmallInt};
use slipher_types::Value;
use slipher_types::postgres::{BuiltinType, CatalogType, builtin_types, oid, reference};

use super::{LETTER, OID};
use crate::definition::{Definition, always, column, never, null, zero};
use crate::model::built_in::CATALOG_SCHEMA_OID;
use crate::views::{NAME, TEXT, int, text};

pub(super) static TYPES: Definition<&BuiltinType> = Definition {
    name: "pg_type",
    doc: "The data types, with PostgreSQL's and Redshift's OIDs. Some only name a parameter's type, or a catalog column's.",
    rows: |_| builtin_types().iter().collect(),
    columns: &[
        column("oid", OID, "The type's OID.", |ty| int(ty.oid)),
        column("typname", NAME, "Its name.", |ty| text(&ty.name)),
        column("typnamespace", OID, "That of `pg_catalog`.", |_| int(CATALOG_SCHEMA_OID)),
        column("typowner", Integer, "The first superuser's id.", |_| int(ADMIN_USER_ID.0)),
        column("typlen", SmallInt, "The bytes of a value, or below 0 if that varies.", |ty| int(ty.length)),
        column("typtype", LETTER, "`b` for a base type, or `p` for one that has no values.", |ty| {
            text(if [oid::RECORD, oid::VOID, oid::TRIGGER].contains(&ty.oid) { "p" } else { "b" })
        }),
        always("typisdefined"),
        column("typdelim", LETTER, "`,`.", |_| text(",")),
        zero("typrelid", OID),
        column("typelem", OID, "An array's elements' type, or 0.", |ty| int(ty.element)),
        column("typarray", OID, "The type of its arrays, or 0.", |ty| int(ty.array)),
        column("typinput", SqlType::Catalog(CatalogType::RegProc), "`array_in` for an array.", |ty| {
            let (oid, name) = input_function(ty);
            Value::Text(reference::hold(oid, Some(&name)))
        }),
        column("typstorage", LETTER, "`p` if its length is fixed, or else `x`.", |ty| storage(ty.length)),
        never("typnotnull"),
        zero("typbasetype", OID),
        column("typtypmod", Integer, "-1.", |_| int(-1)),
        zero("typndims", Integer),
        zero("typcollation", OID),
        null("typdefault", TEXT),
        null("typacl", crate::views::ACL),
    ],
};

/// The OID and the name of the function that PostgreSQL would read the type with. Drivers tell arrays by it.
pub(crate) fn input_function(ty: &BuiltinType) -> (u32, String) {
    const ARRAY_IN: u32 = 750;
    const FIRST_OTHER: u32 = 10_000;
    if ty.element == 0 { (FIRST_OTHER + ty.oid, format!("{}in", ty.name)) } else { (ARRAY_IN, "array_in".into()) }
}

pub(super) fn storage(length: i16) -> Value {
    text(if length == -1 { "x" } else { "p" })
}
