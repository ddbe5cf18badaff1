//! Redshift's views of databases, schemas, tables and columns.

mod table_info;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new("Objects", &[&table_info::VIEW]);
