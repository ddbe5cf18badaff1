//! No type holds what `age` gives, so a client gets its text.

use slipher_functions::typing::age_as_text;
use slipher_plan::{Expr, Operator, Plan, Slot};
use slipher_types::SqlType;

use crate::query::Relation;

pub fn show_as_text(Relation { plan, columns }: &mut Relation) {
    for column in columns.iter_mut().filter(|column| column.field.ty == SqlType::IntervalDayToSecond) {
        column.field.ty = rewrite(plan, column.field.slot).unwrap_or(column.field.ty);
    }
}

/// Gives the slot's new type, if it holds an age that nothing in the plan reads.
#[recursive::recursive]
fn rewrite(Plan { operator, inputs, .. }: &mut Plan, slot: Slot) -> Option<SqlType> {
    match operator {
        Operator::Limit { .. } => rewrite(&mut inputs[0], slot),
        Operator::Sort { keys, .. } if keys.iter().all(|key| key.field.slot != slot) => rewrite(&mut inputs[0], slot),
        Operator::Project(columns) => {
            let only_keeps = columns.iter().all(|(own, expr)| expr.as_column() == Some(*own));
            let (_, expr) = columns.iter_mut().find(|(own, _)| *own == slot)?;
            *expr = if only_keeps { Expr::column(slot, rewrite(&mut inputs[0], slot)?) } else { age_as_text(expr)? };
            Some(expr.ty)
        }
        _ => None,
    }
}
