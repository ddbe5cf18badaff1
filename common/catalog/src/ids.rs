//! Ids, which never change and are never reused, so that a rename rewrites nothing.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $raw);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A table or a view. Unique among all of the cluster's objects, and shown to clients as the OID.
    TableId(u32)
}
id! {
    /// Unique within its table.
    ColumnId(u16)
}
id! {
    /// Random, and so unique without asking the catalog.
    SegmentId(u128)
}
id! {
    /// A running write's claim on the files that it makes, which keeps them from being collected.
    LeaseId(u64)
}
id! {
    /// A leader or a compute node.
    NodeId(u64)
}
id! {
    /// Drawn from [`IdKind::Object`], like a table's.
    UserId(u32)
}
id! {
    /// Drawn from [`IdKind::Object`], like a table's.
    DatabaseId(u32)
}
id! {
    /// Drawn from [`IdKind::Object`], like a table's.
    SchemaId(u32)
}
id! {
    /// Drawn from [`IdKind::Object`], like a table's.
    FunctionId(u32)
}
id! {
    /// The id of an object of any kind.
    ObjectId(u32)
}
id! {
    /// A group or a role. Drawn from [`IdKind::Object`], like a table's.
    TeamId(u32)
}
id! {
    /// Drawn from [`IdKind::Object`], like a table's.
    ProcedureId(u32)
}
id! {
    /// Random, and chosen at the first start.
    ClusterId(u128)
}

/// The cluster-wide sequences. Each leader reserves blocks of them, so an id is known before its object commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IdKind {
    /// Users, databases, schemas, tables and views.
    Object,
    Node,
    Session,
    Query,
}

impl IdKind {
    /// The ids that the sequence gives out. Lower ones are for built-in objects and the leaders that found a cluster.
    pub fn range(self) -> Range<u64> {
        match self {
            // The OIDs above these are for what the catalogs show beside an object, such as a key's index.
            Self::Object => 100_000..1 << 29,
            Self::Node => 4..i32::MAX as u64,
            Self::Session => 1..i32::MAX as u64,
            Self::Query => 1..i64::MAX as u64,
        }
    }
}
