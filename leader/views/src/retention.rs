//! Limits on what views keep of their base tables' past.
//!
//! A view that would exceed one is *released*. It keeps its rows and its position, and is as fresh as it was. But it forgets
//! its tables' segments, so it is recomputed once it is stale.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use slipher_catalog::{Catalog, Change, Held, SeenSegment, Segment, SegmentData, SegmentId, TableId, ViewPosition};
use slipher_error::Result;

/// The old files of a table that all views together may keep: this many times its own size, and [`SPARE_BYTES`].
const OLD_COPIES: u64 = 2;
const SPARE_BYTES: u64 = 8 << 20;
/// Small writes that have not been flushed have no file to keep, so a refresh copies them into its log entry.
const MAX_INLINE_BYTES: usize = 8 << 20;
/// A design that no table has.
const RELEASED: u32 = u32::MAX;

pub(crate) fn is_released(position: &ViewPosition) -> bool {
    position.tables.iter().any(|(_, design)| *design == RELEASED)
}

pub(crate) fn released(position: &ViewPosition) -> ViewPosition {
    ViewPosition { tables: position.tables.iter().map(|(id, _)| (*id, RELEASED)).collect(), ..position.clone() }
}

/// Whether a refresh may record the segments of these tables.
pub(crate) fn may_follow(catalog: &Catalog, tables: &[TableId]) -> bool {
    let segments = tables.iter().flat_map(|table| catalog.segments(*table));
    segments.map(|segment| segment.data.inline_bytes()).sum::<usize>() <= MAX_INLINE_BYTES
}

/// The views that keep too many old files, each with the changes that release it. Those refreshed last are spared first.
pub fn releases(catalog: &Catalog) -> Result<Vec<(TableId, Vec<Change>)>> {
    let positions: Vec<Held<ViewPosition>> = catalog.all_resources().try_collect()?;
    let (mut kept, mut releases) = (OldFiles::default(), Vec::new());
    for position in positions.iter().sorted_by_key(|position| Reverse(position.version)) {
        let seen: Vec<Held<SeenSegment>> = catalog.resources(position.parent, "").try_collect()?;
        if !kept.admit(&seen, catalog) {
            let changes = seen.iter().map(Held::remove).chain([position.replace(&released(position))]);
            releases.push((TableId(position.parent.0.0), changes.collect()));
        }
    }
    Ok(releases)
}

/// The sizes of the files that tables no longer have, and views keep.
#[derive(Default)]
struct OldFiles(HashMap<TableId, HashMap<SegmentId, u64>>);

impl OldFiles {
    /// Adds those of one view, unless a table would then have too many.
    fn admit(&mut self, seen: &[Held<SeenSegment>], catalog: &Catalog) -> bool {
        let is_old = |it: &&Held<SeenSegment>| catalog.segment(it.table, it.segment.id).is_none();
        let is_counted =
            |it: &SeenSegment| self.0.get(&it.table).is_some_and(|files| files.contains_key(&it.segment.id));
        let added = seen.iter().filter(is_old).filter(|it| !is_counted(it));
        let added = added.map(|it| (it.table, (it.segment.id, bytes(&it.segment)))).into_group_map();
        let all_fit = added.iter().all(|(table, files)| {
            let counted = self.0.get(table).into_iter().flat_map(HashMap::values);
            let old: u64 = files.iter().map(|(_, bytes)| bytes).chain(counted).sum();
            old <= OLD_COPIES * catalog.segments(*table).map(|segment| bytes(segment)).sum::<u64>() + SPARE_BYTES
        });
        if all_fit {
            added.into_iter().for_each(|(table, files)| self.0.entry(table).or_default().extend(files));
        }
        all_fit
    }
}

fn bytes(segment: &Segment) -> u64 {
    match &segment.data {
        SegmentData::File { bytes, .. } => *bytes,
        SegmentData::Inline(bytes) => bytes.len() as u64,
    }
}
