//! A form of filters and inner joins in which a query and a view can be compared.
//!
//! Every expression is written over the tables' own columns, which are numbered by the table's place in the order of ids.
//! So aliases, the order of FROM, and whether a condition stands in ON or in WHERE make no difference.

use std::collections::HashMap;

use itertools::Itertools;
use slipher_catalog::TableId;
use slipher_plan::{Comparison, Expr, JoinKind, Op, Operator, Plan, Slot};
use slipher_planner::toolkit::{into_operands, is_volatile};
use slipher_types::Value;

use crate::shape::inline;
use crate::sources::as_table;

pub struct Block {
    pub tables: Vec<TableId>,
    /// Each after those that guard it against errors.
    pub conditions: Vec<Expr>,
    columns: HashMap<Slot, Expr>,
}

impl Block {
    /// `None` if the plan has another operator, or reads a column of an outer query.
    pub fn of(plan: &Plan) -> Option<Self> {
        let is_plain = |node: &Plan| match &node.operator {
            Operator::Filter(_) | Operator::Project(_) => !is_volatile(&node.operator),
            Operator::Join(join) => {
                join.kind == JoinKind::Inner && join.keys.is_empty() && !is_volatile(&node.operator)
            }
            _ => as_table(node).is_some(),
        };
        if !plan.nodes().all(is_plain) {
            return None;
        }
        let mut block = Self { tables: Vec::new(), conditions: Vec::new(), columns: HashMap::new() };
        for (place, scan) in (0u32..).zip(plan.nodes().filter_map(as_table).sorted_by_key(|scan| scan.table.id)) {
            block.tables.push(scan.table.id);
            for &(slot, id) in &scan.columns {
                block
                    .columns
                    .insert(slot, Expr::column(Slot(place << 16 | u32::from(id.0)), scan.table.column(id)?.ty));
            }
        }
        for node in plan.nodes().collect_vec().into_iter().rev() {
            if let Operator::Project(columns) = &node.operator {
                let defined = columns.iter().map(|(slot, expr)| Some((*slot, block.resolve(expr)?)));
                let defined: Vec<_> = defined.collect::<Option<_>>()?;
                block.columns.extend(defined);
                continue;
            }
            for condition in node.operator.expressions() {
                let conjuncts = into_operands(block.resolve(condition)?, &Op::And);
                block.conditions.extend(conjuncts);
            }
        }
        Some(block)
    }

    /// An expression over the plan's slots, in the block's form.
    pub fn resolve(&self, expr: &Expr) -> Option<Expr> {
        inline(expr, &self.columns).filter(|expr| !expr.is_volatile())
    }

    /// The conditions that take the rows of `wider` down to this block's. `None` if it may lack some of those.
    pub fn narrowing<'a>(&'a self, wider: &Self) -> Option<Vec<&'a Expr>> {
        let is_met = |needed: &Expr| self.conditions.iter().any(|own| is_same(own, needed) || implies(own, needed));
        let is_left = |own: &&Expr| !wider.conditions.iter().any(|applied| is_same(own, applied));
        (self.tables == wider.tables && wider.conditions.iter().all(is_met))
            .then(|| self.conditions.iter().filter(is_left).collect())
    }
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    match (&a.op, &b.op) {
        _ if a == b => true,
        (Op::Compare(first), Op::Compare(second)) => {
            *first == second.mirrored() && a.args.iter().eq(b.args.iter().rev())
        }
        _ => false,
    }
}

/// A comparison of something with a constant, with the constant on the right.
fn as_bound(condition: &Expr) -> Option<(&Expr, Comparison, &Value)> {
    let (Op::Compare(comparison), [left, right]) = (&condition.op, &condition.args[..]) else { return None };
    let as_written = right.as_literal().map(|value| (left, *comparison, value));
    let bound = as_written.or_else(|| Some((right, comparison.mirrored(), left.as_literal()?)));
    bound.filter(|(bounded, ..)| !bounded.ty.is_keyed())
}

/// Whether `x > 20` gives `x >= 10`, or `x = 'a'` gives `x IN ('a', 'b')`, and the like.
fn implies(known: &Expr, needed: &Expr) -> bool {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let Some((bounded, comparison, value)) = as_bound(known) else { return false };
    if let Op::InList(values) = &needed.op {
        return comparison == Equal && needed.args[0] == *bounded && values.contains(value);
    }
    let Some((_, wanted, limit)) = as_bound(needed).filter(|(other, ..)| *other == bounded) else { return false };
    value.compare(limit).is_some_and(|order| match (comparison, wanted) {
        (Greater, Greater | GreaterOrEqual) | (GreaterOrEqual | Equal, GreaterOrEqual) => order.is_ge(),
        (GreaterOrEqual | Equal, Greater) => order.is_gt(),
        (Less, Less | LessOrEqual) | (LessOrEqual | Equal, LessOrEqual) => order.is_le(),
        (LessOrEqual | Equal, Less) => order.is_lt(),
        (Equal, NotEqual) => order.is_ne(),
        _ => false,
    })
}
