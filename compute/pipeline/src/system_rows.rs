//! Reads a system view. Its cells are computed one by one, so the conditions above it go first, and the other columns
//! are made only for the rows that pass.

use std::sync::Arc;

use foldhash::HashMap;
use slipher_error::Result;
use slipher_expression::{Evaluator, Rows, Table, can_fail};
use slipher_plan::{Cells, Expr, Field, SystemRows};
use slipher_types::{Repr, SqlType, Value};
use slipher_vector::{PoolBuilder, Values, Vector};

/// Leaves out some of the rows that fail `conditions`.
pub fn read(view: &SystemRows, conditions: &[Expr], wanted: &[Field]) -> Result<Arc<Table>> {
    let mut rows: Vec<usize> = (0..view.rows).collect();
    let columns = |rows: &[usize], is_read: &dyn Fn(&Field) -> bool| -> Vec<_> {
        let read = view.columns.iter().filter(|(field, _)| is_read(field));
        read.map(|(field, cells)| (field.slot, vector(cells, rows, field.ty))).collect()
    };
    for condition in conditions.iter().filter(|condition| !can_fail(condition) && !condition.is_volatile()) {
        if !rows.is_empty() {
            let read = columns(&rows, &|field| condition.slots().any(|slot| slot == field.slot));
            let passed = Evaluator::new(condition)?.select(&mut Rows::new(rows.len(), read))?;
            rows = passed.into_iter().map(|at| rows[at as usize]).collect();
        }
    }
    Ok(Table::wrap(rows.len(), columns(&rows, &|field| wanted.contains(field))))
}

/// Strings are kept once each, so that a function of them is computed once each.
fn vector(cells: &Cells, rows: &[usize], ty: SqlType) -> Vector {
    let values = rows.iter().map(|&row| cells.get(row));
    if ty.repr() != Repr::Text {
        return Vector::from_values(&values.collect::<Vec<_>>(), ty);
    }
    let (mut pool, mut known) = (PoolBuilder::default(), HashMap::<String, u32>::default());
    let code = |value| match value {
        Value::Text(text) => (*known.entry(text).or_insert_with_key(|text| pool.push(text)), false),
        _ => (0, true),
    };
    let (codes, nulls): (Vec<u32>, Vec<bool>) = values.map(code).unzip();
    Vector { values: Values::Text(codes, pool.finish()), nulls: nulls.contains(&true).then_some(nulls) }
}
