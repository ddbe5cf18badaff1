//! The arrays and references of PostgreSQL's catalogs. Their kernels take and give elements as text.

use slipher_error::{Error, Result, bail};
use slipher_plan::{Comparison, Expr, Op};
use slipher_types::postgres::{CatalogType, array};
use slipher_types::{CastMode, SqlType, Value};

use super::{Environment, Operand, Param, cast_to_text, coerce, common_type, compare, in_list, navigate, unify};
use crate::library::apply;

const TEXT: SqlType = SqlType::VARCHAR_MAX;

pub fn array_type(element: SqlType) -> Result<SqlType> {
    let ty = CatalogType::array_of(element).map(SqlType::Catalog);
    ty.ok_or_else(|| Error::not_supported(format_args!("an array of type {element}")))
}

/// What has no type is an array of strings.
pub fn as_array(operand: Operand, env: &Environment) -> Result<Expr> {
    match operand.ty() {
        None => coerce(operand, array_type(TEXT)?, env),
        Some(ty) if ty.element().is_some() => operand.resolve(),
        Some(ty) => bail!(DATATYPE_MISMATCH, "an array is needed, not a value of type {ty}"),
    }
}

fn element_type(array: &Expr) -> SqlType {
    array.ty.element().unwrap_or(TEXT)
}

/// `ARRAY[a, b]`.
pub fn array(elements: Vec<Operand>, env: &Environment) -> Result<Expr> {
    let ty = array_type(common_type(&elements, "ARRAY")?)?;
    let texts = unify(elements, "ARRAY", env)?.into_iter().map(|element| cast_to_text(element.into(), env));
    Ok(env.fold(apply("array_of", texts.collect::<Result<Vec<_>>>()?, ty)))
}

/// A value as it stands between the commas of an array.
pub fn quoted_element(value: Expr, env: &Environment) -> Result<Expr> {
    Ok(apply("array_quote", [cast_to_text(value.into(), env)?], TEXT))
}

pub fn subscript(array: Expr, index: Operand, env: &Environment) -> Result<Expr> {
    if !Param::Int.accepts(&index) {
        bail!(DATATYPE_MISMATCH, "an array's subscript must be an integer, not of type {index}");
    }
    let ty = element_type(&array);
    // The text always converts, and a cast that cannot fail may move freely.
    let mode = if ty.is_text() { CastMode::Explicit } else { CastMode::Try };
    Ok(apply("array_element", [array, Param::Int.convert(index, env)?], TEXT).cast(ty, mode))
}

/// `||`, where either side is an array.
pub(super) fn join(left: Operand, right: Operand, env: &Environment) -> Result<Expr> {
    let listed = |side: Operand| match side.ty() {
        Some(ty) if ty.element().is_none() => array(vec![side], env).map(Operand::from),
        _ => Ok(side),
    };
    let sides = unify(vec![listed(left)?, listed(right)?], "||", env)?;
    let ty = array_type(element_type(&sides[0]))?;
    Ok(apply("array_join", sides, ty))
}

/// `value <comparison> ANY (array)`.
pub fn any(value: Operand, comparison: Comparison, array: Operand, env: &Environment) -> Result<Expr> {
    let is_untyped = array.ty().is_none();
    let array = as_array(array, env)?;
    let ty = element_type(&array);
    if let Some(Value::Text(held)) = env.constant(&array) {
        let element = |element: array::Element| {
            let element = element.map_or(Operand::Null, |text| Operand::Text(text.into_owned()));
            if is_untyped { Ok(element) } else { coerce(element, ty, env).map(Operand::from) }
        };
        let elements = array::elements(&held).into_iter().map(element).collect::<Result<Vec<_>>>()?;
        return any_of(value, comparison, elements, env);
    }
    if array.as_literal().is_some() {
        return Ok(Expr::literal(Value::Null, SqlType::Boolean));
    }
    if comparison != Comparison::Equal {
        return Err(Error::not_supported("ANY or ALL of an array that is not a constant, but for = ANY and <> ALL,"));
    }
    let value = match value.ty() {
        Some(own) if own.is_text() && ty.is_text() && !own.is_caseless() => value,
        Some(own) if ty.is_integer() && (own.is_integer() || own.is_reference() || own.is_text()) => {
            coerce(value, SqlType::BigInt, env)?.into()
        }
        None => coerce(value, ty, env)?.into(),
        Some(own) => return Err(Error::not_supported(format_args!("looking for {own} in a column of {}", array.ty))),
    };
    Ok(apply("array_has", [array, cast_to_text(value, env)?], SqlType::Boolean))
}

fn any_of(value: Operand, comparison: Comparison, elements: Vec<Operand>, env: &Environment) -> Result<Expr> {
    if elements.is_empty() {
        return Ok(Expr::boolean(false));
    } else if comparison == Comparison::Equal {
        return in_list(value, elements, env);
    }
    value.check_repeatable(elements.len(), "ANY")?;
    let tests = elements.into_iter().map(|element| compare(comparison, value.clone(), element, env));
    Ok(Expr::predicate(Op::Or, tests.collect::<Result<Vec<_>>>()?))
}

/// A SUPER array with a record for each element. See [`record_field`].
pub fn records(array: Expr) -> Expr {
    let holds_numbers = Expr::boolean(element_type(&array).is_integer());
    apply("array_records", [array, holds_numbers], SqlType::Super)
}

/// Of one of the [`records`] of an array of `element`: `x` is the element, and `n` its position from 1.
pub fn record_field(record: Expr, name: &str, element: SqlType, env: &Environment) -> Result<Expr> {
    let ty = match name {
        "x" => element,
        "n" => SqlType::Integer,
        _ => bail!(UNDEFINED_COLUMN, "the record has no field \"{name}\""),
    };
    Ok(navigate(record, Operand::Text(name.into()), env)?.cast(ty, CastMode::Try))
}

/// A SUPER array of the integers from the first argument to the second, by the third.
pub fn series(bounds: Vec<Expr>) -> Expr {
    apply("series", bounds, SqlType::Super)
}

/// A `regclass` or its kin. `name` may be NULL.
pub fn reference(oid: Expr, name: Expr, ty: CatalogType) -> Expr {
    apply("reference", [oid, name], SqlType::Catalog(ty))
}

/// `oid`, which was looked up for `name`, or else the error that no `kind` has that name.
pub fn found(oid: Expr, name: Expr, kind: &str) -> Expr {
    apply("found", [oid, name, Expr::literal(kind, TEXT)], SqlType::Integer)
}

/// One side of a comparison. A reference is its name beside a string that is no number, and otherwise its OID.
pub(super) fn dereferenced(side: Operand, other: &Operand, env: &Environment) -> Result<Operand> {
    match (side.ty(), other) {
        (Some(ty), _) if !ty.is_reference() => Ok(side),
        (None, _) => Ok(side),
        (_, Operand::Text(text)) if text.parse::<u32>().is_err() => cast_to_text(side, env).map(Into::into),
        _ if other.ty().is_some_and(SqlType::is_text) => cast_to_text(side, env).map(Into::into),
        _ => coerce(side, SqlType::Integer, env).map(Into::into),
    }
}
