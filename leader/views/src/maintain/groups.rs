//! A part with an aggregate. The rows that came and went are aggregated, and merged into the groups that they touch.
//!
//! Counts and exact sums can be taken back. A group that loses its least or greatest value, or any term of a sum of floats,
//! is *spoilt*: it is deleted, and a second step computes it again from the base tables. So is one that loses a row, if its
//! key has more than one [`spelling`].

use slipher_catalog::ColumnId;
use slipher_plan::{
    AggregateCall, AggregateFunction, Arithmetic, Comparison, Effect, Expr, Field, JoinKind, Op, Operator, Plan, Slot,
    Slots,
};
use slipher_planner::toolkit::{PlanExt, bigint, coalesce, copy, fresh, null, pass, wide_sum};
use slipher_types::{CastMode, Repr, SqlType};

use super::delta::terms;
use super::{Maintenance, Step};
use crate::shape::Grouping;
use crate::sources::Version;
use crate::spelling;
use crate::storage::{choose, project, union};

/// One call's values for a group: in the view, and over the rows that were added and removed. Each may be NULL.
struct Values {
    old: Expr,
    added: Expr,
    removed: Expr,
}

impl Maintenance<'_> {
    pub(super) fn groups(&self, grouping: &Grouping, slots: &mut Slots) -> Vec<Step> {
        let [added, removed] =
            [Version::Added, Version::Removed].map(|change| terms(&self.stored.part.source, self.changes, change));
        let is_fragile = grouping.spellings.is_some() || grouping.calls.iter().any(|(_, call)| !can_take_back(call));
        let may_spoil = is_fragile && !removed.is_empty();
        let Some(delta) = aggregate_changes(grouping, added, removed, slots) else { return Vec::new() };
        let (merged, [id, is_written, is_spoilt]) = self.merge(grouping, delta, slots);

        let mut row = self.storage.row(self.stored, Some(is_written.expr()));
        row.extend([id.expr(), is_written.expr()]);
        let recompute =
            may_spoil.then(|| self.recompute(grouping, merged.clone().filter(vec![is_spoilt.expr()]), slots));
        [Step::new(Effect::Merge, project(merged, row, slots))].into_iter().chain(recompute).collect()
    }

    /// The new state of each group in `delta`, in the part's own slots. Also gives the columns for the id of the group's
    /// old row, for whether to write the state, and for whether the group is spoilt.
    fn merge(&self, grouping: &Grouping, delta: Plan, slots: &mut Slots) -> (Plan, [Field; 3]) {
        let Grouping { groups, calls, spellings } = grouping;
        let ids = self.stored.state.iter().map(|(_, id)| *id).chain([ColumnId::ROW_ID]);
        let view = self.storage.scan(ids, self.catalog, slots);
        let (old, changed, keys) = (view.fields(), delta.fields(), groups.len());
        let values = |call: usize| Values {
            old: old[keys + call].expr(),
            added: changed[keys + call].expr(),
            removed: changed[keys + calls.len() + call].expr(),
        };
        let has_any = |args: &[Expr]| {
            let counts =
                |(_, call): &(Slot, AggregateCall)| call.function == AggregateFunction::Count && call.args == args;
            let count = calls.iter().position(counts).expect("rows, and the terms of each sum, are counted");
            values(count).total(SqlType::BigInt).compare(Comparison::Greater, bigint(0))
        };

        let mut columns: Vec<_> = (0..keys).map(|key| (groups[key].0, changed[key].expr())).collect();
        let mut spoilers = vec![Expr::boolean(false)];
        for (at, (slot, call)) in calls.iter().enumerate() {
            let state = match call.function {
                AggregateFunction::Count => values(at).total(call.ty),
                AggregateFunction::Sum if can_take_back(call) => {
                    choose(has_any(&call.args), values(at).total(call.ty), null(call.ty))
                }
                function => {
                    let (state, is_spoilt) = values(at).unless_spoilt(function);
                    spoilers.push(is_spoilt);
                    state
                }
            };
            if spellings.as_ref().and_then(Expr::as_column) == Some(*slot) {
                // The key is that of any changed row, which may be one that is gone.
                let hash = spelling::hash(columns[..keys].iter().map(|(_, key)| key)).expect("these keys were hashed");
                let varies = spelling::varies(hash, state.clone(), values(0).total(SqlType::BigInt));
                spoilers.push(Expr::all([not(is_null(values(at).removed)), varies]));
            }
            columns.push((*slot, state));
        }

        // Without GROUP BY there is a row even for no input.
        let lives = if keys == 0 { Expr::boolean(true) } else { has_any(&[]) };
        let is_spoilt = coalesce(Expr::predicate(Op::Or, spoilers), Expr::boolean(false));
        let [written, spoilt] = ["written", "spoilt"].map(|name| Field { slot: slots.add(name), ty: SqlType::Boolean });
        let id = old[keys + calls.len()];
        columns.push(pass(id));
        columns.push((written.slot, Expr::all([lives.clone(), not(is_spoilt.clone())])));
        columns.push((spoilt.slot, Expr::all([lives, is_spoilt])));

        let same_group = (0..keys).map(|key| not_distinct(changed[key].expr(), old[key].expr())).collect();
        let of_this_part = view.filter(vec![not(is_null(old[keys].expr()))]);
        (delta.join(JoinKind::Left, of_this_part, same_group).under(Operator::Project(columns)), [id, written, spoilt])
    }

    fn recompute(&self, grouping: &Grouping, spoilt: Plan, slots: &mut Slots) -> Step {
        let (keys, mut source) = (copy(&spoilt, slots).0, self.stored.part.source.clone());
        if !grouping.groups.is_empty() {
            let pairs = grouping.groups.iter().zip(keys.fields());
            let same_group = pairs.map(|((_, group), key)| not_distinct(group.clone(), key.expr())).collect();
            source = source.join(JoinKind::Semi, keys, same_group);
        }
        let first =
            project(spoilt, vec![Expr::boolean(true)], slots).under(Operator::Limit { offset: 0, count: Some(1) });
        Step { effect: Effect::Insert, rows: self.storage.rows_from(self.stored, source, slots), only_if: Some(first) }
    }
}

/// Outputs the groups, then each call over the added rows, then each over the removed ones.
fn aggregate_changes(grouping: &Grouping, added: Vec<Plan>, removed: Vec<Plan>, slots: &mut Slots) -> Option<Plan> {
    let Grouping { groups, calls, .. } = grouping;
    let argument = |(_, call): &(Slot, AggregateCall)| call.args.first().cloned().unwrap_or(Expr::boolean(true));
    let present: Vec<_> = calls.iter().map(argument).collect();
    let absent: Vec<_> = present.iter().map(|argument| null(argument.ty)).collect();
    let keys: Vec<_> = groups.iter().map(|(_, group)| group.clone()).collect();

    let added = added.into_iter().map(|term| (term, [&keys[..], &present, &absent].concat()));
    let removed = removed.into_iter().map(|term| (term, [&keys[..], &absent, &present].concat()));
    let rows = added.chain(removed).map(|(term, row)| copy(&project(term, row, slots), slots).0).collect();
    let rows = union(rows, slots)?;

    let fields = rows.fields();
    let (keys, arguments) = fields.split_at(groups.len());
    let groups = keys.iter().map(|key| (fresh(*key, slots).slot, key.expr())).collect();
    let over = |((_, call), argument): (&(Slot, AggregateCall), &Field)| {
        let ty = if call.function == AggregateFunction::Sum { wide_sum(call.ty) } else { call.ty };
        (fresh(*argument, slots).slot, AggregateCall { args: vec![argument.expr()], ty, ..call.clone() })
    };
    Some(rows.aggregate(groups, calls.iter().cycle().zip(arguments).map(over).collect()))
}

fn can_take_back(call: &AggregateCall) -> bool {
    matches!(call.function, AggregateFunction::Count | AggregateFunction::Sum) && call.ty.repr() == Repr::Int
}

impl Values {
    /// Of a count or an exact sum.
    fn total(self, ty: SqlType) -> Expr {
        let wide = self.added.ty;
        let term = |value: Expr| coalesce(value.cast(wide, CastMode::Explicit), Expr::literal(0, wide));
        let change = Expr::new(Op::Arithmetic(Arithmetic::Subtract), [term(self.added), term(self.removed)], wide);
        Expr::new(Op::Arithmetic(Arithmetic::Add), [term(self.old), change], wide).cast(ty, CastMode::Assignment)
    }

    /// Of a MIN, a MAX or a sum of floats: the new value, and whether the removed rows make that wrong.
    fn unless_spoilt(self, function: AggregateFunction) -> (Expr, Expr) {
        let Self { old, added, removed } = self;
        let either = coalesce(old.clone(), added.clone());
        let beats = match function {
            AggregateFunction::Min => Comparison::LessOrEqual,
            AggregateFunction::Max => Comparison::GreaterOrEqual,
            _ => {
                let sum = Expr::new(Op::Arithmetic(Arithmetic::Add), [old, added], either.ty);
                return (coalesce(sum, either), not(is_null(removed)));
            }
        };
        let is_replaced = coalesce(added.clone().compare(beats, old.clone()), Expr::boolean(false));
        let is_lost = Expr::all([removed.compare(Comparison::Equal, old), not(is_replaced.clone())]);
        (choose(is_replaced, added, either), is_lost)
    }
}

fn not(condition: Expr) -> Expr {
    Expr::predicate(Op::Not, [condition])
}

fn is_null(value: Expr) -> Expr {
    Expr::predicate(Op::IsNull, [value])
}

fn not_distinct(left: Expr, right: Expr) -> Expr {
    Expr::predicate(Op::NotDistinct, [left, right])
}
