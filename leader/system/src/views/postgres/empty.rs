//! The catalogs of what Redshift does not have.

use slipher_types::SqlType::{Integer, Real};

use super::OID;
use crate::definition::Empty;
use crate::views::NAME;

pub(super) static COLLATIONS: Empty = Empty {
    name: "pg_collation",
    doc: "Empty. A column's collation is in `svv_columns`.",
    columns: &[("oid", OID), ("collname", NAME), ("collnamespace", OID)],
};

pub(super) static ENUMS: Empty = Empty {
    name: "pg_enum",
    doc: "Empty, as there are no enumerated types.",
    columns: &[("oid", OID), ("enumtypid", OID), ("enumsortorder", Real), ("enumlabel", NAME)],
};

pub(super) static INHERITANCE: Empty = Empty {
    name: "pg_inherits",
    doc: "Empty, as no table inherits from another.",
    columns: &[("inhrelid", OID), ("inhparent", OID), ("inhseqno", Integer)],
};
