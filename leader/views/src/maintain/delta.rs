//! The rows that a linear plan has gained or lost.
//!
//! ```text
//! added(a ⋈ b)    =  added(a) ⋈ after(b)     +  kept(a) ⋈ added(b)
//! removed(a ⋈ b)  =  removed(a) ⋈ before(b)  +  kept(a) ⋈ removed(b)
//! ```
//!
//! No term cancels another. So each combination of rows in them has really existed, and none raises an error that the
//! query itself would not.

use slipher_plan::{Field, Operator, Plan};
use slipher_planner::toolkit::PlanExt;

use crate::sources::{Changes, Version};

/// Plans whose rows together are those that `plan` has gained (`Added`) or lost (`Removed`). All use its slots.
#[recursive::recursive]
pub fn terms(plan: &Plan, changes: &Changes, change: Version) -> Vec<Plan> {
    let over = |inputs: Vec<Plan>| Plan::new(plan.operator.clone(), inputs);
    match (&plan.operator, &plan.inputs[..]) {
        (_, []) => Vec::from_iter(changes.leaf(plan, change)),
        (Operator::Union(fields), inputs) => {
            let renamed = |term: Plan| {
                let columns = fields.iter().map(|field| field.slot).zip(term.fields().into_iter().map(Field::expr));
                let columns = columns.collect();
                term.under(Operator::Project(columns))
            };
            inputs.iter().flat_map(|input| terms(input, changes, change)).map(renamed).collect()
        }
        (_, [left, right]) => {
            let whole = if change == Version::Added { Version::After } else { Version::Before };
            let on_left = terms(left, changes, change).into_iter().map(|term| vec![term, at(right, changes, whole)]);
            let on_right = terms(right, changes, change).into_iter();
            on_left.chain(on_right.map(|term| vec![at(left, changes, Version::Kept), term])).map(over).collect()
        }
        (_, inputs) => terms(&inputs[0], changes, change).into_iter().map(|term| over(vec![term])).collect(),
    }
}

#[recursive::recursive]
fn at(plan: &Plan, changes: &Changes, version: Version) -> Plan {
    if plan.inputs.is_empty() {
        return changes.leaf(plan, version).expect("only a change can be missing");
    }
    Plan::new(plan.operator.clone(), Vec::from_iter(plan.inputs.iter().map(|input| at(input, changes, version))))
}
