//! Computes a projection or an aggregate from the columns of one view.

use slipher_catalog::{Catalog, ColumnId};
use slipher_functions::typing::average;
use slipher_plan::{Aggregate, AggregateCall, AggregateFunction, Expr, Op, Operator, Plan, Slot, Slots};
use slipher_planner::toolkit::{PlanExt, bigint, coalesce, wide_sum, without_widening};
use slipher_types::{CastMode, Repr, SqlType};

use super::block::Block;
use crate::shape::Kind;
use crate::storage::Storage;

/// A view, with what its columns hold in the form of its block.
pub struct Candidate<'a> {
    storage: &'a Storage,
    block: Block,
    /// Its outputs, or its groups.
    values: Vec<(Expr, ColumnId)>,
    /// `None` if it has no aggregate.
    calls: Option<Vec<(AggregateCall, ColumnId)>>,
}

impl<'a> Candidate<'a> {
    pub fn of(storage: &'a Storage) -> Option<Self> {
        let [stored] = &storage.parts[..] else { return None };
        let block = Block::of(&stored.part.source)?;
        let value = |(expr, id): (&Expr, ColumnId)| Some((block.resolve(expr)?, id));
        let Kind::Groups(grouping) = &stored.part.kind else {
            let ids = storage.layout.columns.iter().map(|column| column.id);
            let values = stored.part.outputs.iter().zip(ids).map(value).collect::<Option<_>>()?;
            // A mere copy of a table is no quicker to read.
            return (!block.conditions.is_empty()).then_some(Self { storage, block, values, calls: None });
        };
        let mut ids = stored.state.iter().map(|(_, id)| *id);
        let values = grouping.groups.iter().map(|(_, group)| group).zip(&mut ids).map(value).collect::<Option<_>>()?;
        let call =
            |((_, call), id): (&(Slot, AggregateCall), _)| Some((with_args(call, |arg| block.resolve(arg))?, id));
        let calls = Some(grouping.calls.iter().zip(ids).map(call).collect::<Option<_>>()?);
        Some(Self { storage, block, values, calls })
    }

    /// A plan that gives what `operator` does over `block`, in the same slots.
    pub fn answer(&self, operator: &Operator, block: &Block, catalog: &Catalog, slots: &mut Slots) -> Option<Plan> {
        let narrowing = block.narrowing(&self.block)?;
        let scan = self.storage.scan(self.storage.layout.columns.iter().map(|column| column.id), catalog, slots);
        let reader =
            Reader { view: self, block, columns: scan.fields().into_iter().map(|field| field.expr()).collect() };
        let conditions = narrowing.into_iter().map(|condition| reader.express(condition, false));
        let rows = scan.filter(conditions.collect::<Option<_>>()?);
        match (operator, &self.calls) {
            (Operator::Aggregate(aggregate), Some(calls)) => reader.roll_up(aggregate, calls, rows, slots),
            (_, Some(_)) => None,
            (_, None) => {
                let mut operator = operator.clone();
                for expr in operator.expressions_mut() {
                    *expr = reader.translate(expr, false)?;
                }
                Some(rows.under(operator))
            }
        }
    }
}

/// One scan of a view, for one block of a query.
struct Reader<'a> {
    view: &'a Candidate<'a>,
    block: &'a Block,
    /// By position in the view's table.
    columns: Vec<Expr>,
}

impl Reader<'_> {
    fn column(&self, id: ColumnId) -> Option<Expr> {
        Some(self.columns[self.view.storage.layout.position(id)?].clone())
    }

    fn translate(&self, expr: &Expr, any_equal: bool) -> Option<Expr> {
        self.express(&self.block.resolve(expr)?, any_equal)
    }

    /// An expression in a block's form, over the view's columns. A group stands for values that are equal but may differ,
    /// such as `'a'` and `'a '`. Such a group is of use only where `any_equal` value would do.
    #[recursive::recursive]
    fn express(&self, expr: &Expr, any_equal: bool) -> Option<Expr> {
        if expr.as_literal().is_some() {
            return Some(expr.clone());
        }
        let is_exact = self.view.calls.is_none() || expr.ty.repr() == Repr::Int || matches!(expr.ty, SqlType::Char(_));
        if let Some((_, id)) = self.view.values.iter().find(|(value, _)| value == expr && (is_exact || any_equal)) {
            return self.column(*id);
        }
        let any_equal = match expr.op {
            Op::Column(_) => return None,
            Op::Compare(_) | Op::NotDistinct | Op::InList(_) | Op::IsNull => true,
            _ => any_equal && without_widening(expr) != expr,
        };
        let args: Vec<_> = expr.args.iter().map(|arg| self.express(arg, any_equal)).collect::<Option<_>>()?;
        Some(Expr::new(expr.op.clone(), args, expr.ty))
    }

    /// Merges the view's groups into those of the query.
    fn roll_up(
        &self,
        aggregate: &Aggregate,
        kept: &[(AggregateCall, ColumnId)],
        rows: Plan,
        slots: &mut Slots,
    ) -> Option<Plan> {
        // A view without GROUP BY has a row even where the query has no group.
        let has_groups = !self.view.values.is_empty();
        if !has_groups && !aggregate.groups.is_empty() {
            return None;
        }
        let groups = aggregate.groups.iter().map(|(slot, group)| Some((*slot, self.translate(group, true)?)));
        let groups: Vec<_> = groups.collect::<Option<_>>()?;
        let (mut merges, mut outputs) = (Merges { calls: Vec::new(), slots }, Vec::new());
        for (slot, call) in &aggregate.calls {
            let call = with_args(call, |arg| self.block.resolve(arg))?;
            let value = self.merge(&call, kept, &mut merges).or_else(|| {
                let ignores_repeats = call.distinct && call.function == AggregateFunction::Count
                    || matches!(call.function, AggregateFunction::Min | AggregateFunction::Max);
                let over_groups = with_args(&call, |arg| self.express(arg, true))?;
                (has_groups && ignores_repeats).then(|| merges.add(over_groups))
            });
            outputs.push((*slot, value?));
        }
        let passed = groups.iter().map(|(slot, group)| (*slot, Expr::column(*slot, group.ty)));
        let columns = passed.chain(outputs).collect();
        Some(rows.aggregate(groups, merges.calls).under(Operator::Project(columns)))
    }

    /// A call's value, from the same call over each of the view's groups.
    fn merge(&self, call: &AggregateCall, kept: &[(AggregateCall, ColumnId)], merges: &mut Merges) -> Option<Expr> {
        use AggregateFunction::{Avg, Count, Max, Min, Sum};
        let mut merged = |part, function, ty| {
            let (_, id) = kept.iter().find(|(kept, _)| kept.function == part && kept.args == call.args)?;
            Some(merges.add(AggregateCall { function, args: vec![self.column(*id)?], distinct: false, ty }))
        };
        match call.function {
            Min | Max => merged(call.function, call.function, call.ty),
            _ if call.distinct => None,
            Count => Some(coalesce(merged(Count, Sum, call.ty)?, bigint(0))),
            Sum => Some(merged(Sum, Sum, wide_sum(call.ty))?.cast(call.ty, CastMode::Assignment)),
            Avg => {
                let sum = merged(Sum, Sum, wide_sum(call.args[0].ty))?;
                Some(average(sum, merged(Count, Sum, SqlType::BigInt)?, call.ty))
            }
            _ => None,
        }
    }
}

/// The calls of the aggregate over a view.
struct Merges<'a> {
    calls: Vec<(Slot, AggregateCall)>,
    slots: &'a mut Slots,
}

impl Merges<'_> {
    fn add(&mut self, call: AggregateCall) -> Expr {
        let (slot, ty) = (self.slots.add(format!("{:?}", call.function).to_lowercase()), call.ty);
        self.calls.push((slot, call));
        Expr::column(slot, ty)
    }
}

fn with_args(call: &AggregateCall, convert: impl FnMut(&Expr) -> Option<Expr>) -> Option<AggregateCall> {
    Some(AggregateCall { args: call.args.iter().map(convert).collect::<Option<_>>()?, ..call.clone() })
}
