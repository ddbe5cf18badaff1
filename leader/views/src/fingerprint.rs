//! Tells whether a view's text still means what it did at the last refresh.
//!
//! The bound plan holds the time zone, the values of stable functions, and the bodies of views and functions. What does
//! not bear on the meaning is left out: the tables' segments, their names and keys, and the columns that are not read.

use std::collections::HashSet;
use std::sync::Arc;

use slipher_catalog::{DistStyle, TableLayout};
use slipher_error::{Error, Result};
use slipher_plan::{Operator, Plan};
use slipher_planner::toolkit::{reads, renumbered};
use twox_hash::XxHash64;

use crate::sources::scans_mut;

pub fn fingerprint(query: &Plan) -> Result<u64> {
    let read: HashSet<_> = query.nodes().flat_map(|node| reads(&node.operator)).map(|field| field.slot).collect();
    let mut bare = query.clone();
    for scan in scans_mut(&mut bare) {
        let (name, columns, sort_key, interleaved) = Default::default();
        let (id, dist_style) = (scan.table.id, DistStyle::Even);
        scan.table = Arc::new(TableLayout { id, name, columns, dist_style, sort_key, interleaved });
        scan.columns.retain(|(slot, _)| read.contains(slot));
        scan.segments.clear();
    }
    let bare = renumbered(bare);
    let operators: Vec<(&Operator, usize)> = bare.nodes().map(|node| (&node.operator, node.inputs.len())).collect();
    Ok(XxHash64::oneshot(0, &bincode::serialize(&operators).map_err(Error::internal)?))
}
