//! Operators, by their symbols.

use std::fmt;

use slipher_error::{Error, Result, err};
use slipher_plan::{Arithmetic, Comparison, Expr, Op};
use slipher_types::{Repr, SqlType, Value};

use super::arithmetic::node;
use super::pattern::matches_regex;
use super::{Environment, Operand, Param, arithmetic, call, compare, is_interval, like, number, unify};
use crate::library::apply;

pub(super) fn no_operator(usage: impl fmt::Display) -> Error {
    err!(UNDEFINED_FUNCTION, "operator does not exist: {usage}").with_hint("You may need to add explicit type casts.")
}

/// One of `+ - * / % ^ || & | # << >> = <> != < <= > >= ~ ~* !~ !~* ~~ ~~* !~~ !~~*`.
pub fn binary(symbol: &str, left: Operand, right: Operand, env: &Environment) -> Result<Expr> {
    match symbol {
        "+" => arithmetic(Arithmetic::Add, left, right, env),
        "-" => arithmetic(Arithmetic::Subtract, left, right, env),
        "*" => arithmetic(Arithmetic::Multiply, left, right, env),
        "/" => arithmetic(Arithmetic::Divide, left, right, env),
        "%" => arithmetic(Arithmetic::Remainder, left, right, env),
        "=" => compare(Comparison::Equal, left, right, env),
        "<>" | "!=" => compare(Comparison::NotEqual, left, right, env),
        "<" => compare(Comparison::Less, left, right, env),
        "<=" => compare(Comparison::LessOrEqual, left, right, env),
        ">" => compare(Comparison::Greater, left, right, env),
        ">=" => compare(Comparison::GreaterOrEqual, left, right, env),
        "^" => call("power", vec![left, right], env),
        "||" if [&left, &right].iter().any(|side| side.ty().and_then(SqlType::element).is_some()) => {
            super::arrays::join(left, right, env)
        }
        "||" => call("concat", vec![left, right], env),
        "~" | "~*" => matches_regex(left, right, symbol == "~*", env),
        "~~" | "~~*" => like(left, right, None, symbol == "~~*", env),
        "!~" | "!~*" | "!~~" | "!~~*" => Ok(Expr::predicate(Op::Not, [binary(&symbol[1..], left, right, env)?])),
        "&" => bitwise("bitwise_and", symbol, left, right, env),
        "|" => bitwise("bitwise_or", symbol, left, right, env),
        "#" => bitwise("bitwise_xor", symbol, left, right, env),
        "<<" => bitwise("shift_left", symbol, left, right, env),
        ">>" => bitwise("shift_right", symbol, left, right, env),
        _ => Err(no_operator(format_args!("{left} {symbol} {right}"))),
    }
}

fn bitwise(kernel: &str, symbol: &str, left: Operand, right: Operand, env: &Environment) -> Result<Expr> {
    if let (Some(ty @ SqlType::Varbyte(_)), _) | (_, Some(ty @ SqlType::Varbyte(_))) = (left.ty(), right.ty())
        && let Some(operation) = kernel.strip_prefix("bitwise_")
        && Param::Bytes.accepts(&left)
        && Param::Bytes.accepts(&right)
    {
        let args = [Param::Bytes.convert(left, env)?, Param::Bytes.convert(right, env)?];
        return Ok(apply(&format!("{operation}_bytes"), args, ty));
    }
    if ![&left, &right].iter().all(|operand| operand.ty().is_none_or(SqlType::is_integer)) {
        return Err(no_operator(format_args!("{left} {symbol} {right}")));
    }
    let mut args = vec![Param::Int.convert(left, env)?, Param::Int.convert(right, env)?];
    if !matches!(symbol, "<<" | ">>") {
        args = unify(args.into_iter().map(Into::into).collect(), symbol, env)?;
    }
    let ty = args[0].ty;
    Ok(apply(kernel, args, ty))
}

/// One of `+ - @ ~ |/ ||/`.
pub fn unary(symbol: &str, operand: Operand, env: &Environment) -> Result<Expr> {
    match (symbol, operand.ty()) {
        ("@", _) => call("abs", vec![operand], env),
        ("|/", _) => call("sqrt", vec![operand], env),
        ("||/", _) => call("cbrt", vec![operand], env),
        ("~", Some(ty @ SqlType::Varbyte(_))) => Ok(apply("not_bytes", [operand.resolve()?], ty)),
        ("+" | "-", Some(SqlType::Super)) => binary("*", operand, number(&format!("{symbol}1"))?.into(), env),
        ("~", ty) if ty.is_none_or(SqlType::is_integer) => {
            let all_bits = Expr::literal(-1, SqlType::SmallInt);
            binary("#", operand, all_bits.into(), env)
        }
        ("+", Some(ty)) if is_interval(ty) => operand.resolve(),
        ("-", Some(ty)) if is_interval(ty) => negate(operand.resolve()?, env),
        ("+", _) if Param::Number.accepts(&operand) => Param::Number.convert(operand, env),
        ("-", _) if Param::Number.accepts(&operand) => negate(Param::Number.convert(operand, env)?, env),
        _ => Err(no_operator(format_args!("{symbol} {operand}"))),
    }
}

fn negate(expr: Expr, env: &Environment) -> Result<Expr> {
    let ty = expr.ty;
    let is_literal = expr.as_literal().is_some();
    let negated = match expr.as_literal() {
        // The digits of the least BIGINT are a decimal until they get their sign.
        Some(&Value::Int(digits)) if ty == SqlType::decimal(20, 0) && -digits == i64::MIN.into() => {
            number(&i64::MIN.to_string())?
        }
        _ if ty.repr() == Repr::Float => node(Arithmetic::Multiply, expr, Expr::literal(Value::Float(-1.0), ty), ty),
        _ => node(Arithmetic::Subtract, Expr::literal(0, ty), expr, ty),
    };
    Ok(if is_literal { env.fold(negated) } else { negated })
}
