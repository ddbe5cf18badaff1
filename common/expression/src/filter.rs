//! Many conditions, run in the order that removes rows most cheaply.

use std::sync::Arc;

use slipher_error::Result;
use slipher_plan::{Expr, Op, Slot};
use slipher_types::Value;
use slipher_vector::{Bounds, count_true, positions};

use crate::{Evaluator, KeySet, Rows, Truth, can_fail, compare};

/// Keeps the rows that pass all conditions, and learns from each batch how to order them for the next.
pub struct Filter {
    conditions: Vec<Condition>,
    batches: usize,
}

struct Condition {
    test: Test,
    /// It can raise an error or is volatile, so it runs after the others, and only on rows that passed them.
    runs_last: bool,
    cost: f32,
    /// Recent counts.
    seen: usize,
    passed: usize,
}

enum Test {
    Expr(Evaluator),
    /// From a join further on, which would drop these rows anyway. It is skipped while it drops few.
    Keys(Slot, Arc<KeySet>),
    /// An IN list that an exact bitmap holds.
    Listed(Slot, Arc<KeySet>),
}

const REORDER_EVERY: usize = 8;

impl Filter {
    pub fn new(conditions: &[Expr], key_sets: &[(Slot, Arc<KeySet>)]) -> Result<Self> {
        let mut tests = Vec::new();
        let mut ranges: Vec<(Slot, Bounds)> = Vec::new();
        for condition in conditions {
            match compare::as_range(condition) {
                Some((slot, bounds)) => match ranges.iter_mut().find(|(other, _)| *other == slot) {
                    Some((_, both)) => *both = Bounds { min: both.min.max(bounds.min), max: both.max.min(bounds.max) },
                    None => ranges.push((slot, bounds)),
                },
                None if let Some(test) = Test::listed(condition) => tests.push((test, false)),
                None => {
                    tests
                        .push((Test::Expr(Evaluator::new(condition)?), can_fail(condition) || condition.is_volatile()));
                }
            }
        }
        tests.extend(ranges.into_iter().map(|(slot, bounds)| (Test::Expr(Evaluator::within(slot, bounds)), false)));
        tests.extend(key_sets.iter().map(|(slot, keys)| (Test::Keys(*slot, Arc::clone(keys)), false)));
        let condition = |(test, runs_last)| Condition { test, runs_last, cost: 0.0, seen: 0, passed: 0 };
        Ok(Self { conditions: tests.into_iter().map(condition).collect(), batches: 0 })
    }

    pub fn apply(&mut self, rows: Rows) -> Result<Rows> {
        self.run(rows, |_| {})
    }

    /// Like [`Filter::apply`], but also says where the rows that passed were.
    pub fn apply_and_locate(&mut self, rows: Rows) -> Result<(Rows, Vec<u32>)> {
        let mut places: Vec<u32> = (0..rows.count() as u32).collect();
        let rows = self.run(rows, |kept| places = kept.iter().map(|&row| places[row as usize]).collect())?;
        Ok((rows, places))
    }

    fn run(&mut self, mut rows: Rows, mut on_narrowing: impl FnMut(&[u32])) -> Result<Rows> {
        let learning = self.batches.is_multiple_of(REORDER_EVERY);
        if self.batches % REORDER_EVERY == 1 || self.batches == 0 {
            self.reorder(&rows);
        }
        self.batches += 1;

        // Rows that failed stay in the batch, masked, for as long as testing them is cheaper than picking out the rest.
        let mut mask: Option<Vec<bool>> = None;
        let mut passing = rows.count();
        let mut narrow = |rows: &mut Rows, mask: Option<Vec<bool>>| {
            if let Some(kept) = mask.as_deref().map(positions) {
                on_narrowing(&kept);
                *rows = rows.take(&kept);
            }
        };
        for condition in &mut self.conditions {
            if passing == 0 || !learning && condition.is_useless() {
                continue;
            }
            let wasted = (rows.count() - passing) as f32 * condition.cost;
            if condition.runs_last || wasted > passing as f32 * 16.0 {
                narrow(&mut rows, mask.take());
            }
            let mut yes = condition.test.run(&mut rows)?.yes;
            if let Some(mask) = &mask {
                yes.iter_mut().zip(mask).for_each(|(yes, earlier)| *yes &= earlier);
            }
            condition.seen += passing;
            passing = count_true(&yes);
            condition.passed += passing;
            mask = (passing < rows.count()).then_some(yes);
        }
        narrow(&mut rows, mask);
        Ok(rows)
    }

    fn reorder(&mut self, rows: &Rows) {
        for condition in &mut self.conditions {
            condition.cost = match &condition.test {
                Test::Expr(evaluator) => evaluator.cost(rows),
                Test::Keys(..) | Test::Listed(..) => 12.0,
            };
            if condition.seen > 1 << 16 {
                (condition.seen, condition.passed) = (condition.seen / 2, condition.passed / 2);
            }
        }
        // The sort is stable, so those that run last keep their order.
        let rank = |condition: &Condition| match condition.runs_last {
            true => f32::INFINITY,
            false => condition.cost / (1.001 - condition.pass_rate()),
        };
        self.conditions.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    }
}

impl Condition {
    fn pass_rate(&self) -> f32 {
        (self.passed + 1) as f32 / (self.seen + 2) as f32
    }

    fn is_useless(&self) -> bool {
        matches!(self.test, Test::Keys(..)) && self.pass_rate() > 0.8
    }
}

impl Test {
    fn listed(condition: &Expr) -> Option<Self> {
        let (Op::InList(values), [column]) = (&condition.op, &condition.args[..]) else { return None };
        let slot = column.as_column().filter(|_| !column.ty.is_wide())?;
        let number = |value: &Value| if let Value::Int(number) = value { i64::try_from(*number).ok() } else { None };
        let keys = KeySet::new(&values.iter().map(number).collect::<Option<Vec<_>>>()?);
        (!values.is_empty() && keys.bitmap().is_some()).then(|| Self::Listed(slot, Arc::new(keys)))
    }

    fn run(&mut self, rows: &mut Rows) -> Result<Truth> {
        let (slot, keys) = match self {
            Self::Expr(evaluator) => return evaluator.test(rows),
            Self::Keys(slot, keys) | Self::Listed(slot, keys) => (*slot, &**keys),
        };
        if let Some(test) = keys.bitmap_test()
            && let Some((column, selection)) = rows.packed(slot)
            && let Some(yes) = column.test_ints(selection, test)
        {
            return Ok(Truth::new(yes, column.gather_nulls(selection)));
        }
        let column = rows.column(slot);
        Ok(Truth::new(keys.test(column.as_ints()), column.nulls.clone()))
    }
}
