//! Takes a view's query apart, if it can be refreshed incrementally.
//!
//! A plan is *linear* if each of its rows comes from one row of each of some of its leaves, whatever other rows they have:
//! filters, projections, inner joins, unnesting and UNION ALL. A view is the UNION ALL of parts, and each part is a
//! linear plan, perhaps aggregated, with conditions and outputs on top.

use std::collections::HashMap;

use slipher_catalog::ColumnId;
use slipher_functions::typing::average;
use slipher_plan::{AggregateCall, AggregateFunction, Expr, Field, JoinKind, Operator, Plan, Slot, Slots};
use slipher_planner::toolkit::{PlanExt, fresh, is_volatile, null, pass, substitute, wide_sum};
use slipher_types::SqlType;

use crate::sources::is_tracked;
use crate::spelling;

/// A refresh has a copy of the query for each table that has changed.
const MAX_JOINS: usize = 32;
/// Nested projections can double an expression at each level.
const MAX_EXPRESSION_NODES: usize = 2_000;

pub struct Part {
    /// Linear.
    pub source: Plan,
    pub kind: Kind,
    /// These two read the [`state`](Self::state) of a grouped part, and the source's columns of another.
    pub conditions: Vec<Expr>,
    pub outputs: Vec<Expr>,
}

pub enum Kind {
    /// With the source's columns that hold the keys of the base rows from which a row comes.
    Rows(Vec<Field>),
    Groups(Grouping),
}

/// Its calls are COUNT, SUM, MIN and MAX. The first is `count(*)`, and each sum has a count of its argument.
pub struct Grouping {
    pub groups: Vec<(Slot, Expr)>,
    pub calls: Vec<(Slot, AggregateCall)>,
    /// The sum of the [hashes of its keys' spellings](spelling), among the calls.
    pub spellings: Option<Expr>,
}

impl Part {
    /// What the view must keep of each row.
    pub fn state(&self) -> Vec<Field> {
        match &self.kind {
            Kind::Rows(keys) => keys.clone(),
            Kind::Groups(Grouping { groups, calls, .. }) => {
                let groups = groups.iter().map(|(slot, group)| Field { slot: *slot, ty: group.ty });
                groups.chain(calls.iter().map(|(slot, call)| Field { slot: *slot, ty: call.ty })).collect()
            }
        }
    }
}

pub fn parts(query: &Plan, slots: &mut Slots) -> Option<Vec<Part>> {
    let joins = query.nodes().filter(|node| matches!(node.operator, Operator::Join(_))).count();
    let is_simple = joins <= MAX_JOINS && !query.nodes().any(|node| is_volatile(&node.operator));
    is_simple.then(|| split(query, slots))?
}

fn is_linear(plan: &Plan) -> bool {
    plan.nodes().all(|node| match &node.operator {
        Operator::Filter(_) | Operator::Project(_) | Operator::Union(_) | Operator::Flatten(_) => true,
        Operator::Join(join) => join.kind == JoinKind::Inner,
        _ => node.inputs.is_empty() && is_tracked(node),
    })
}

/// The outputs of each part match the plan's fields.
#[recursive::recursive]
fn split(plan: &Plan, slots: &mut Slots) -> Option<Vec<Part>> {
    if is_linear(plan) {
        let (outputs, mut source) = (plan.fields().into_iter().map(Field::expr).collect(), plan.clone());
        let kind = Kind::Rows(add_keys(&mut source, slots));
        return Some(vec![Part { source, kind, conditions: Vec::new(), outputs }]);
    }
    match &plan.operator {
        Operator::Aggregate(aggregate) if is_linear(&plan.inputs[0]) => {
            let mut grouping = Grouping { groups: aggregate.groups.clone(), calls: Vec::new(), spellings: None };
            grouping.keep(AggregateFunction::Count, &[], SqlType::BigInt, slots);
            grouping.keep_spellings(slots);
            let groups = aggregate.groups.iter().map(|(slot, group)| Some(Expr::column(*slot, group.ty)));
            let calls = aggregate.calls.iter().map(|(_, call)| grouping.value_of(call, slots));
            let outputs = groups.chain(calls).collect::<Option<_>>()?;
            let (source, kind) = (plan.inputs[0].clone(), Kind::Groups(grouping));
            Some(vec![Part { source, kind, conditions: Vec::new(), outputs }])
        }
        Operator::Union(_) => {
            let each: Vec<_> = plan.inputs.iter().map(|input| split(input, slots)).collect::<Option<_>>()?;
            Some(each.into_iter().flatten().collect())
        }
        Operator::Filter(_) | Operator::Project(_) => {
            let (fields, mut parts) = (plan.inputs[0].fields(), split(&plan.inputs[0], slots)?);
            for part in &mut parts {
                let columns = fields.iter().map(|field| field.slot).zip(part.outputs.iter().cloned()).collect();
                let exprs = plan.operator.expressions().into_iter().map(|expr| inline(expr, &columns));
                let exprs = exprs.collect::<Option<Vec<_>>>()?;
                match plan.operator {
                    Operator::Filter(_) => part.conditions.extend(exprs),
                    _ => part.outputs = exprs,
                }
            }
            Some(parts)
        }
        _ => None,
    }
}

/// `expr` with each column replaced by its definition. `None` if one has none, or the result would be huge.
pub fn inline(expr: &Expr, columns: &HashMap<Slot, Expr>) -> Option<Expr> {
    let mut added = 0;
    for slot in expr.slots() {
        added += columns.get(&slot)?.nodes().count() - 1;
        if added > MAX_EXPRESSION_NODES {
            return None;
        }
    }
    let mut expr = expr.clone();
    substitute(&mut expr, &|slot| columns.get(&slot).cloned());
    Some(expr)
}

impl Grouping {
    /// The value of a call, from the calls that are kept for it.
    fn value_of(&mut self, call: &AggregateCall, slots: &mut Slots) -> Option<Expr> {
        use AggregateFunction::{Avg, Count, Max, Min, Sum};
        let mut keep = |function, ty| self.keep(function, &call.args, ty, slots);
        match call.function {
            Min | Max => Some(keep(call.function, call.ty)),
            _ if call.distinct => None,
            Count => Some(keep(Count, call.ty)),
            Sum => {
                keep(Count, SqlType::BigInt);
                Some(keep(Sum, call.ty))
            }
            Avg => Some(average(keep(Sum, wide_sum(call.args[0].ty)), keep(Count, SqlType::BigInt), call.ty)),
            _ => None,
        }
    }

    fn keep_spellings(&mut self, slots: &mut Slots) {
        let Some(hash) = spelling::hash(self.groups.iter().map(|(_, group)| group)) else { return };
        let (function, ty) = (AggregateFunction::Sum, wide_sum(hash.ty));
        self.spellings = self.value_of(&AggregateCall { function, args: vec![hash], distinct: false, ty }, slots);
    }

    fn keep(&mut self, function: AggregateFunction, args: &[Expr], ty: SqlType, slots: &mut Slots) -> Expr {
        let call = AggregateCall { function, args: args.to_vec(), distinct: false, ty };
        let known = self.calls.iter().find(|(_, kept)| *kept == call).map(|(slot, _)| *slot);
        let slot = known.unwrap_or_else(|| slots.add(format!("{function:?}").to_lowercase()));
        self.calls.extend(known.is_none().then_some((slot, call)));
        Expr::column(slot, ty)
    }
}

/// Makes a linear plan output the key of each base row, and gives those columns in the order of its scans. A branch of a
/// union has NULL for the keys of the others.
#[recursive::recursive]
fn add_keys(plan: &mut Plan, slots: &mut Slots) -> Vec<Field> {
    let width = plan.inputs.first().map_or(0, |input| input.fields().len());
    let own: Vec<_> = plan.inputs.iter().map(Plan::fields).collect();
    let each: Vec<_> = plan.inputs.iter_mut().map(|input| add_keys(input, slots)).collect();
    let keys = each.concat();
    match &mut plan.operator {
        Operator::Scan(scan) => {
            let key = Field { slot: slots.add("row key"), ty: SqlType::BigInt };
            scan.columns.push((key.slot, ColumnId::ROW_KEY));
            return vec![key];
        }
        Operator::Project(columns) => columns.extend(keys.iter().copied().map(pass)),
        Operator::Union(fields) => {
            let inputs = std::mem::take(&mut plan.inputs).into_iter().zip(own).zip(&each);
            for ((input, own), its_keys) in inputs {
                let key = |key: &Field| {
                    if its_keys.contains(key) { pass(*key) } else { (slots.add("row key"), null(key.ty)) }
                };
                plan.inputs.push(
                    input.under(Operator::Project(own.into_iter().map(pass).chain(keys.iter().map(key)).collect())),
                );
            }
            fields.extend(keys.iter().map(|key| fresh(*key, slots)));
            return fields[width..].to_vec();
        }
        _ => {}
    }
    keys
}
