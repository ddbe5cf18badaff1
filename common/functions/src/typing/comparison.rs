//! Comparisons, and the constructs that are made of them.

use slipher_error::Result;
use slipher_plan::{Comparison, Expr, Op};
use slipher_types::calendar::MICROS_PER_DAY;
use slipher_types::{Repr, SqlType, Value, pow10};

use super::coercion::{beside, reading_of_text, rescale, supertype, to_float};
use super::operator::no_operator;
use super::{
    Environment, Operand, cast_to_text, coerce, condition, dynamic, folded, intervals, sort_key, unify, whole_digits,
};
use crate::library::apply;

pub fn compare(comparison: Comparison, left: Operand, right: Operand, env: &Environment) -> Result<Expr> {
    let symbol = comparison.symbol();
    if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) && dynamic::meet_as_super(&left, &right) {
        return dynamic::compare_order(comparison, left, right, env);
    }
    hold_alike(left, symbol, right, env).map(|(left, right)| left.compare(comparison, right))
}

/// Both sides held alike, for IS DISTINCT FROM, USING and IN (subquery).
pub fn comparable(left: Operand, right: Operand, env: &Environment) -> Result<(Expr, Expr)> {
    hold_alike(left, "=", right, env)
}

fn hold_alike(left: Operand, symbol: &str, right: Operand, env: &Environment) -> Result<(Expr, Expr)> {
    let keyed = |side: Expr| if side.as_literal().is_some() { env.fold(key_of(side)) } else { key_of(side) };
    let left = super::arrays::dereferenced(left, &right, env)?;
    let right = super::arrays::dereferenced(right, &left, env)?;
    if !matches!(symbol, "=" | "<>")
        && [&left, &right].iter().any(|side| side.ty().and_then(SqlType::element).is_some())
    {
        return Err(no_operator(format_args!("{left} {symbol} {right}")));
    }
    if dynamic::meet_as_super(&left, &right) {
        return Ok((keyed(coerce(left, SqlType::Super, env)?), keyed(coerce(right, SqlType::Super, env)?)));
    }
    if let Some(lengths) = intervals::lengths(&left, &right)? {
        return Ok(lengths);
    }
    let are_caseless_literals = env.caseless && left.ty().is_none() && right.ty().is_none();
    let left = beside(left, right.ty().unwrap_or(SqlType::VARCHAR_MAX), env)?;
    let right = beside(right, left.ty, env)?;
    let (l, r) = (left.ty, right.ty);
    if l.is_text() && r.is_text() && (l.is_caseless() || r.is_caseless() || are_caseless_literals) {
        return Ok((keyed(left), keyed(right)));
    }
    if let Some(right) = constant_as(&right, l, env) {
        return Ok((left, right));
    }
    if let Some(left) = constant_as(&left, r, env) {
        return Ok((left, right));
    }
    let convert = |side: Expr, other: SqlType| match supertype(side.ty, other) {
        _ if side.ty == SqlType::Super => coerce(side.into(), other, env),
        _ if other == SqlType::Super => Ok(side),
        Some(SqlType::Varbyte(_)) => Ok(side),
        Some(ty) if ty.is_text() => Ok(side),
        Some(ty) if ty.is_exact() => at_scale(side, ty.scale(), env),
        Some(ty) if ty.repr() == Repr::Float => to_float(side, env),
        Some(ty) => coerce(side.into(), ty, env),
        None if other.is_text() && is_compared_as_text(side.ty) => cast_to_text(side.into(), env),
        None if side.ty.is_text() && !is_compared_as_text(other) => coerce(side.into(), reading_of_text(other), env),
        None if side.ty.is_text() => Ok(side),
        None if other.is_text() && side.ty.is_exact() => {
            let scale = reading_of_text(side.ty).scale();
            at_scale(side, scale, env)
        }
        None if other.is_text() || (side.ty == SqlType::Boolean && other.is_integer()) => Ok(side),
        None if side.ty.is_integer() && other == SqlType::Boolean => coerce(side.into(), other, env),
        None => Err(no_operator(format_args!("{l} {symbol} {r}"))),
    };
    Ok((convert(left, r)?, convert(right, l)?))
}

/// One side at the other's greater scale. What no decimal holds at that scale still compares as it should.
fn at_scale(side: Expr, scale: u8, env: &Environment) -> Result<Expr> {
    if side.ty.scale() == scale || whole_digits(side.ty) + scale <= SqlType::MAX_PRECISION {
        return rescale(side, scale, env);
    }
    Ok(env.fold(apply("saturating_rescale", [side], SqlType::decimal(SqlType::MAX_PRECISION, scale))))
}

/// Of one side of a comparison that goes by keys.
fn key_of(side: Expr) -> Expr {
    if side.ty.is_text() { folded(side) } else { sort_key(side) }
}

/// Beside a string, an integer or a float is written as text. Beside any other type, the string is read.
fn is_compared_as_text(ty: SqlType) -> bool {
    ty.is_integer() || ty.repr() == Repr::Float
}

/// The same constant as a literal of type `to`, if that type holds it exactly.
fn constant_as(expr: &Expr, to: SqlType, env: &Environment) -> Option<Expr> {
    let (multiplier, divisor) = match (expr.ty, to) {
        (from, to) if from == to => return None,
        (SqlType::Timestamp, SqlType::Date) => (1, MICROS_PER_DAY.into()),
        (from, to) if from.is_exact() && to.is_exact() => {
            let shared = from.scale().min(to.scale());
            (pow10(to.scale() - shared), pow10(from.scale() - shared))
        }
        _ => return None,
    };
    let Value::Int(held) = env.constant(expr)? else { return None };
    let converted = (held / divisor).checked_mul(multiplier)?;
    (held % divisor == 0 && to.holds(converted)).then(|| Expr::literal(Value::Int(converted), to))
}

pub fn in_list(operand: Operand, list: Vec<Operand>, env: &Environment) -> Result<Expr> {
    // Constants are gathered under the form of the operand that they compare with, which is nearly always the same.
    let mut sets: Vec<(Expr, Vec<Value>)> = Vec::new();
    let (mut tests, mut has_null) = (Vec::new(), false);
    for item in list {
        let (tested, item) = comparable(operand.clone(), item, env)?;
        match (env.constant(&item), sets.iter().rposition(|(form, _)| *form == tested)) {
            (Some(Value::Null), _) => has_null = true,
            (Some(value), Some(set)) => sets[set].1.push(value),
            (Some(value), None) if tested.as_literal().is_none() => sets.push((tested, vec![value])),
            _ => tests.push(tested.compare(Comparison::Equal, item)),
        }
        operand.check_repeatable(sets.len() + tests.len(), "IN list")?;
    }
    tests.extend(has_null.then(|| Expr::literal(Value::Null, SqlType::Boolean)));
    let memberships = sets.into_iter().map(|(tested, values)| Expr::predicate(Op::InList(values.into()), [tested]));
    let mut tests: Vec<Expr> = memberships.chain(tests).collect();
    Ok(if tests.len() == 1 { tests.remove(0) } else { Expr::predicate(Op::Or, tests) })
}

/// `CASE [subject] WHEN .. THEN .. [ELSE otherwise] END`.
pub fn case(
    subject: Option<Operand>,
    branches: Vec<(Operand, Operand)>,
    otherwise: Option<Operand>,
    env: &Environment,
) -> Result<Expr> {
    let (whens, mut thens): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    thens.push(otherwise.unwrap_or(Operand::Null));
    let thens = unify(thens, "CASE", env)?;
    let ty = thens[0].ty;
    let whens: Result<Vec<_>> = match subject {
        None => whens.into_iter().map(|when| condition(when, "CASE/WHEN", env)).collect(),
        // A volatile subject must be evaluated once, which takes a kernel that has all branches at hand.
        Some(Operand::Typed(subject)) if subject.is_volatile() && whens.len() > 1 => {
            let mut args = unify([subject.into()].into_iter().chain(whens).collect(), "CASE/WHEN", env)?;
            args = args.into_iter().map(sort_key).collect();
            args.extend(thens);
            return Ok(apply("choose", args, ty));
        }
        Some(subject) => {
            subject.check_repeatable(whens.len(), "CASE")?;
            whens.into_iter().map(|when| compare(Comparison::Equal, subject.clone(), when, env)).collect()
        }
    };
    let mut thens = thens.into_iter();
    let mut args: Vec<Expr> = whens?.into_iter().zip(&mut thens).flat_map(<[Expr; 2]>::from).collect();
    args.extend(thens);
    Ok(Expr::new(Op::Case, args, ty))
}
