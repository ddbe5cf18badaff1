//! Columns and their defaults.

use slipher_types::SqlType::{Boolean, Integer, SmallInt};
use slipher_types::postgres::oid;

use super::types::storage;
use super::{LETTER, OID};
use crate::definition::{Column, Definition, always, column, never, zero};
use crate::model::{Attribute, ENCODINGS, Entry};
use crate::views::{ACL, NAME, TEXT, int, text};

const RELATION: Column<Attribute> = column("attrelid", OID, "The relation.", |it| int(it.entry.oid));
const NUMBER: Column<Attribute> = column("attnum", SmallInt, "The column's position, from 1.", |it| int(it.number()));
const DEFAULT: Column<Attribute> = column("adbin", TEXT, "The default, as SQL.", |it| it.default().as_deref().into());

pub(super) static ATTRIBUTES: Definition<Attribute> = Definition {
    name: "pg_attribute",
    doc: "The columns of the relations in `pg_class`. A late-binding view has none.",
    rows: |state| state.viewer().classes().into_iter().flat_map(Entry::attributes).collect(),
    columns: &[
        RELATION,
        column("attname", NAME, "The column's name.", |it| text(&it.column().name)),
        column("atttypid", OID, "Its type.", |it| int(oid::of(it.column().ty))),
        column("attstattarget", Integer, "-1.", |_| int(-1)),
        column("attlen", SmallInt, "The bytes of a value, or -1 if that varies.", |it| int(oid::size(it.column().ty))),
        NUMBER,
        zero("attndims", Integer),
        column("atttypmod", Integer, "Its length, or precision and scale, for `format_type`.", |it| {
            int(oid::modifier(it.column().ty))
        }),
        column("attstorage", LETTER, "As in `pg_type`.", |it| storage(oid::size(it.column().ty))),
        column("attnotnull", Boolean, "Whether it is NOT NULL.", |it| it.column().not_null.into()),
        column("atthasdef", Boolean, "Whether it has a row in `pg_attrdef`.", |it| it.default().is_some().into()),
        never("attisdropped"),
        always("attislocal"),
        zero("attinhcount", Integer),
        zero("attcollation", OID),
        column("attacl", ACL, "What has been granted on it alone.", Attribute::acl),
        column("attisdistkey", Boolean, "Whether it is the DISTKEY.", |it| it.is_dist_key().into()),
        column("attsortkeyord", Integer, "As `sortkey` in `pg_table_def`.", |it| int(it.sort_position())),
        column("attencodingtype", SmallInt, "Its encoding, for `format_encoding`.", |it| {
            ENCODINGS.iter().find(|(_, name)| *name == it.encoding()).map(|(number, _)| int(*number)).into()
        }),
    ],
};

pub(super) static DEFAULTS: Definition<Attribute> = Definition {
    name: "pg_attrdef",
    doc: "The defaults of columns, as they were written. An IDENTITY is one too.",
    rows: |state| {
        let has_any =
            |entry: &Entry| entry.table().is_some_and(|it| !it.defaults.is_empty() || !it.identities.is_empty());
        let tables = state.viewer().relations().into_iter().filter(|entry| has_any(entry));
        tables.flat_map(Entry::attributes).filter(|attribute| attribute.default().is_some()).collect()
    },
    columns: &[RELATION.named("adrelid"), NUMBER.named("adnum"), DEFAULT, DEFAULT.named("adsrc")],
};
