//! Skips segments and blocks on the evidence of their zone maps.

use std::cmp::Ordering;
use std::sync::Arc;

use slipher_catalog::{ColumnId, Zone};
use slipher_expression::KeySet;
use slipher_plan::{Comparison, Expr, Op, Slot};
use slipher_types::Value;

use crate::node::same_values;

pub struct ZoneFilter<'a> {
    pub columns: &'a [(Slot, ColumnId)],
    pub conditions: &'a [Expr],
    pub key_sets: &'a [(Slot, Arc<KeySet>)],
}

type Zones<'a, 'z> = &'a dyn Fn(ColumnId) -> Option<&'z Zone>;

impl ZoneFilter<'_> {
    /// False only if no row can pass.
    pub fn may_pass(&self, zones: Zones) -> bool {
        let may_have_key = |(slot, keys): &(Slot, Arc<KeySet>)| {
            self.zone(*slot, zones).is_none_or(|zone| {
                // Such as a partition key.
                if let Some((Value::Int(min), Value::Int(max))) = zone.bounds
                    && let Some(only) = i64::try_from(min).ok().filter(|_| min == max)
                {
                    return keys.test(&[only])[0];
                }
                may_compare(zone, Comparison::GreaterOrEqual, &keys.bounds().min.into())
                    && may_compare(zone, Comparison::LessOrEqual, &keys.bounds().max.into())
            })
        };
        self.conditions.iter().all(|condition| self.may_hold(condition, zones))
            && self.key_sets.iter().all(may_have_key)
    }

    fn zone<'z>(&self, slot: Slot, zones: Zones<'_, 'z>) -> Option<&'z Zone> {
        zones(self.columns.iter().find(|(other, _)| *other == slot)?.1)
    }

    #[recursive::recursive]
    fn may_hold(&self, condition: &Expr, zones: Zones) -> bool {
        let unless = |column: &Expr, may: &dyn Fn(&Zone) -> bool| {
            same_values(column).and_then(|slot| self.zone(slot, zones)).is_none_or(may)
        };
        match (&condition.op, &condition.args[..]) {
            (Op::And, args) => args.iter().all(|arg| self.may_hold(arg, zones)),
            (Op::Or, args) => args.iter().any(|arg| self.may_hold(arg, zones)),
            (Op::IsNull, [column]) => unless(column, &|zone| zone.nulls > 0),
            (Op::InList(values), [column]) => {
                unless(column, &|zone| values.iter().any(|value| may_compare(zone, Comparison::Equal, value)))
            }
            (Op::Compare(comparison), [left, right]) => match (left.as_literal(), right.as_literal()) {
                (_, Some(value)) => unless(left, &|zone| may_compare(zone, *comparison, value)),
                (Some(value), _) => unless(right, &|zone| may_compare(zone, comparison.mirrored(), value)),
                _ => true,
            },
            _ => true,
        }
    }
}

/// Whether `x comparison value` may be true of some `x` in the zone.
fn may_compare(zone: &Zone, comparison: Comparison, value: &Value) -> bool {
    let Some((min, max)) = &zone.bounds else { return false };
    let (Some(min), Some(max)) = (min.compare(value), max.compare(value)) else { return false };
    match comparison {
        Comparison::Equal => min.is_le() && max.is_ge(),
        Comparison::NotEqual => (min, max) != (Ordering::Equal, Ordering::Equal),
        Comparison::Less => min.is_lt(),
        Comparison::LessOrEqual => min.is_le(),
        Comparison::Greater => max.is_gt(),
        Comparison::GreaterOrEqual => max.is_ge(),
    }
}
