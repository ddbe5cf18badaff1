//! Puts a bound plan into the form that the other passes expect.
//!
//! ```text
//! Limit 10                 Project a + b
//!   Project a + b    ->      Limit 10
//!     Sort c                   Sort c
//! ```
//!
//! - Where columns count by position (the root, and the inputs of a union or a write) a projection lists them. Later
//!   passes keep those projections, and so are free to reorder columns anywhere else.
//! - Right joins are left joins, and a join's keys are among its conditions.
//! - A limit sits directly on its sort, and a sort whose order nothing sees is gone.

use slipher_plan::{Comparison, Expr, Op, Operator, Plan};

use crate::tree::{PlanExt, mirrored, only, pads, reads_by_position};

pub fn normalize(plan: Plan) -> Plan {
    match plan.operator {
        Operator::Write(_) => rewrite(plan, false),
        Operator::WriteFiles(_) => plan.map_inputs(|rows| anchor(rows, true)),
        _ => anchor(plan, true),
    }
}

fn anchor(plan: Plan, ordered: bool) -> Plan {
    let fields = plan.fields();
    let plan = rewrite(plan, ordered);
    let is_anchored = matches!(plan.operator, Operator::Project(_)) && plan.fields() == fields;
    if is_anchored { plan } else { plan.select(fields) }
}

#[recursive::recursive]
fn rewrite(mut plan: Plan, ordered: bool) -> Plan {
    if reads_by_position(&plan.operator) {
        return plan.map_inputs(|input| anchor(input, false));
    }
    match &mut plan.operator {
        Operator::Sort { limit: None, .. } if !ordered => rewrite(only(plan.inputs), false),
        Operator::Limit { offset: 0, count: None } => rewrite(only(plan.inputs), ordered),
        Operator::Limit { .. } => sink_limit(rewrite(only(plan.inputs), true), plan.operator),
        Operator::Project(_) => plan.map_inputs(|input| rewrite(input, ordered)),
        Operator::Join(join) => {
            join.conditions.extend(join.keys.drain(..).map(|key| {
                let op = if key.nulls_match { Op::NotDistinct } else { Op::Compare(Comparison::Equal) };
                Expr::predicate(op, [key.left, key.right])
            }));
            let keeps_right = !join.kind.outputs_left() || pads(&join.kind) == [true, false];
            if let Some(kind) = mirrored(&join.kind).filter(|_| keeps_right) {
                join.kind = kind;
                plan.inputs.reverse();
            }
            plan.map_inputs(|input| rewrite(input, false))
        }
        _ => plan.map_inputs(|input| rewrite(input, false)),
    }
}

#[recursive::recursive]
fn sink_limit(input: Plan, limit: Operator) -> Plan {
    match input.operator {
        Operator::Project(_) => sink_limit(only(input.inputs), limit).then(input.operator),
        _ => input.then(limit),
    }
}
