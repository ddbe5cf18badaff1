//! PostgreSQL's catalogs, which drivers and tools read.

mod description;
mod table_def;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new("PostgreSQL's catalogs", &[&table_def::VIEW, &description::VIEW]);
