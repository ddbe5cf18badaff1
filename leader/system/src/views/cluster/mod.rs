//! The nodes and their state.

mod nodes;
mod parameters;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new("The cluster", &[&nodes::VIEW, &parameters::VIEW]);
