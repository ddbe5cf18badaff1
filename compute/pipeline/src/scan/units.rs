//! Finds sets of segments that share no group, so that each can be aggregated alone, in a small table and with no merge.

use std::sync::Arc;

use slipher_catalog::{ColumnId, Segment};
use slipher_plan::{JoinKind, Scan, Slot};
use slipher_types::Value;

use super::own_segments;
use crate::Resources;
use crate::node::{Kind, Node, origin, same_values};

pub type Units = Vec<Vec<Arc<Segment>>>;

/// Units of the one scan that feeds `node`, such that rows from different units differ in one of the `groups`. `None`
/// if there are none that would keep all threads busy.
pub fn independent_units(node: &Node, groups: Vec<Slot>, resources: &Resources) -> Option<Units> {
    let (scan, groups) = feeding_scan(node, groups).filter(|(scan, _)| scan.external.is_none())?;
    let segments = own_segments(scan, &resources.share);
    let columns = scan.columns.iter().filter(|(slot, _)| groups.contains(slot));
    let split = |&(_, column): &(Slot, ColumnId)| {
        let buckets = |segment: &Segment| Some((segment.buckets.start.into(), i128::from(segment.buckets.end) - 1));
        let zone = |segment: &Segment| match segment.zone(column).filter(|zone| zone.nulls == 0)?.bounds {
            Some((Value::Int(min), Value::Int(max))) => Some((min, max)),
            _ => None,
        };
        if scan.table.dist_key().is_none_or(|key| key.id != column) {
            return by_range(&segments, zone);
        }
        let finer = |unit: Vec<_>| by_range(&unit, zone).unwrap_or_else(|| vec![unit]);
        Some(by_range(&segments, buckets)?.into_iter().flat_map(finer).collect())
    };
    let mut units = columns.filter_map(split).max_by_key(Vec::len)?;
    units.sort_by_key(|unit| std::cmp::Reverse(rows(unit)));
    is_balanced(&units, resources.threads).then_some(units)
}

/// The scan from which all of a node's rows stream, and its slots that equal any of `slots`.
fn feeding_scan(mut node: &Node, mut slots: Vec<Slot>) -> Option<(&Scan, Vec<Slot>)> {
    loop {
        node = match &node.kind {
            Kind::Scan(scan, _) => return Some((scan, slots)),
            Kind::Filter(_, input) => input,
            Kind::Project(columns, input) => {
                slots = slots.into_iter().filter_map(|slot| origin(columns, slot)).collect();
                input
            }
            Kind::Join(join, [left, _]) if !join.keeps_right() => {
                for key in join.keys.iter().filter(|_| join.kind == JoinKind::Inner) {
                    if same_values(&key.right).is_some_and(|right| slots.contains(&right)) {
                        slots.extend(same_values(&key.left));
                    }
                }
                left
            }
            _ => return None,
        };
    }
}

/// Puts together the segments whose ranges overlap.
fn by_range(segments: &[Arc<Segment>], range: impl Fn(&Segment) -> Option<(i128, i128)>) -> Option<Units> {
    let mut ranged = segments.iter().map(|segment| Some((range(segment)?, segment))).collect::<Option<Vec<_>>>()?;
    ranged.sort_by_key(|(range, _)| *range);
    let mut units: Units = Vec::new();
    let mut end = i128::MIN;
    for ((first, last), segment) in ranged {
        match units.last_mut().filter(|_| first <= end) {
            Some(unit) => unit.push(Arc::clone(segment)),
            None => units.push(vec![Arc::clone(segment)]),
        }
        end = end.max(last);
    }
    Some(units)
}

fn rows(unit: &[Arc<Segment>]) -> u64 {
    unit.iter().map(|segment| u64::from(segment.rows)).sum()
}

/// Whether the busiest thread, with each taking the next unit when it is free, has little more than its share.
fn is_balanced(units: &Units, threads: usize) -> bool {
    let mut loads = vec![0; threads.max(1)];
    for unit in units {
        loads.sort_unstable();
        loads[0] += rows(unit);
    }
    loads.iter().all(|load| load * threads as u64 * 3 <= loads.iter().sum::<u64>() * 4)
}
