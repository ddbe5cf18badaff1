//! What a plan is expected to cost, from the planner's estimates of its rows.

use slipher_plan::{Operator, Plan};

/// About a millisecond's work.
const SHORT_ROWS: f64 = 100_000.0;
/// What a row costs that a scan's own filter drops, mostly by zone maps, against one that it keeps.
const DROPPED_ROW_COST: f64 = 0.001;
/// Parsing or writing a row takes this many times the work of passing it through an operator.
const FILE_ROW_COST: f64 = 10.0;
const ROW_OVERHEAD_BYTES: f64 = 16.0;
const NUMBER_BYTES: f64 = 8.0;
const TEXT_BYTES: f64 = 24.0;

/// The rows that all operators handle, as a measure of time.
pub fn estimated_work(plan: &Plan) -> f64 {
    // With each operator, the most rows that a LIMIT lets it produce, and what each costs.
    let (mut work, mut pending) = (0.0, vec![(plan, f64::INFINITY, 1.0)]);
    while let Some((plan, wanted, cost)) = pending.pop() {
        let own = plan.estimated_rows.min(wanted) * cost;
        let (more, wanted, cost) = match (&plan.operator, &plan.inputs[..]) {
            (Operator::Limit { offset, count: Some(count) }, _) => (0.0, *offset as f64 + *count as f64, 1.0),
            (Operator::Project(_) | Operator::Exchange(_) | Operator::Union(_), _) => (0.0, wanted, 1.0),
            (Operator::Filter(_), [Plan { operator: Operator::Scan(scan), .. }]) if scan.external.is_none() => {
                (own, f64::INFINITY, DROPPED_ROW_COST)
            }
            (Operator::Join(join), [left, right]) if join.keys.is_empty() => {
                (left.estimated_rows * right.estimated_rows, f64::INFINITY, 1.0)
            }
            (Operator::ReadFiles(_), _) => (own * FILE_ROW_COST, wanted, 1.0),
            (Operator::Write(_) | Operator::WriteFiles(_), [rows]) => {
                (rows.estimated_rows * FILE_ROW_COST, f64::INFINITY, 1.0)
            }
            _ => (own, f64::INFINITY, 1.0),
        };
        work += more;
        pending.extend(plan.inputs.iter().map(|input| (input, wanted, cost)));
    }
    work
}

pub(crate) fn is_long(plan: &Plan) -> bool {
    estimated_work(plan) > SHORT_ROWS
}

/// The bytes that joins, groupings, sorts and windows hold, over all nodes.
pub fn estimated_memory(plan: &Plan) -> u64 {
    let held = plan.nodes().filter_map(|plan| match plan.operator {
        Operator::Join(_) => plan.inputs.get(1),
        Operator::Window(_) | Operator::Sort { limit: None, .. } => plan.inputs.first(),
        Operator::Aggregate(_) | Operator::GroupingSets(_) | Operator::Sort { .. } => Some(plan),
        _ => None,
    });
    let bytes = |held: &Plan| {
        let fields = held.fields().into_iter().map(|field| if field.ty.is_text() { TEXT_BYTES } else { NUMBER_BYTES });
        held.estimated_rows * (ROW_OVERHEAD_BYTES + fields.sum::<f64>())
    };
    held.map(bytes).sum::<f64>() as u64
}
