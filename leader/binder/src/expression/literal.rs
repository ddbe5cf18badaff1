//! Literals, parameters and casts.

use slipher_error::{Error, Result, bail};
use slipher_functions::typing::{self, Operand};
use slipher_parser::ast::{self, DataType};
use slipher_plan::Expr;
use slipher_types::postgres::bytea;
use slipher_types::{CastMode, DatePart, SqlType, Value};

use crate::binder::{Binder, refuse};
use crate::{data_type, limits};

pub fn string<'a>(value: &'a ast::Value, place: &str) -> Result<&'a str> {
    match value {
        ast::Value::SingleQuotedString(text) => Ok(text),
        _ => bail!(SYNTAX_ERROR, "{place} must be followed by a string"),
    }
}

pub fn date_part_name(field: &ast::DateTimeField) -> String {
    match field {
        ast::DateTimeField::Custom(name) => name.value.to_ascii_lowercase(),
        field => field.to_string().to_ascii_lowercase(),
    }
}

impl Binder<'_> {
    pub(super) fn literal(&self, value: &ast::Value) -> Result<Operand> {
        match value {
            ast::Value::Number(digits, _) => typing::number(digits).map(Operand::Typed),
            ast::Value::SingleQuotedString(text) => {
                self.shared.budget.spend(limits::text_weight(text))?;
                Ok(Operand::Text(text.clone()))
            }
            ast::Value::Boolean(value) => Ok(Expr::boolean(*value).into()),
            ast::Value::Null => Ok(Operand::Null),
            ast::Value::Placeholder(name) => self.copy(self.parameter(name)?),
            _ => Err(Error::not_supported("this kind of literal")),
        }
    }

    pub(super) fn interval(&self, interval: &ast::Interval) -> Result<Operand> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        refuse(
            leading_precision.is_some() || fractional_seconds_precision.is_some(),
            "a precision in an INTERVAL literal",
        )?;
        let text = match value.as_ref() {
            ast::Expr::Value(value) => match &value.value {
                ast::Value::Number(text, _) => text,
                value => string(value, "INTERVAL")?,
            },
            _ => bail!(SYNTAX_ERROR, "INTERVAL must be followed by a string"),
        };
        let unit = |field: &Option<_>| field.as_ref().map(|field| DatePart::parse(&date_part_name(field))).transpose();
        typing::interval(text, unit(leading_field)?, unit(last_field)?)
    }

    pub fn cast(&self, operand: Operand, ty: &DataType, mode: CastMode) -> Result<Operand> {
        if let (DataType::Bytea, Operand::Text(text)) = (ty, &operand) {
            let held = Operand::Typed(Expr::literal(Value::Text(bytea::parse(text.as_bytes())?), SqlType::VARBYTE_MAX));
            return self.cast(held, ty, mode);
        }
        if let Some((whole, digits)) = data_type::with_fewer_digits(ty) {
            return self.rounded_time(self.cast(operand, &whole, mode)?.resolve()?, digits).map(Operand::Typed);
        }
        if let Some(to) = data_type::of_catalogs(ty)? {
            refuse(mode == CastMode::Try && to.is_reference(), format_args!("TRY_CAST to {to}"))?;
            return Ok(match to {
                SqlType::Catalog(kind) if to.is_reference() => self.reference(operand, kind)?.into(),
                _ => typing::cast(operand, to, mode, self.env())?.into(),
            });
        }
        if !matches!(ty, DataType::Interval { fields: None, precision: None }) {
            let cast = match data_type::is_unsized_text(ty) {
                true => typing::cast_to_text(operand, self.env()),
                false => {
                    let to = data_type::resolve(ty)?.collated(operand.ty().is_some_and(SqlType::is_caseless));
                    typing::cast(operand, to, mode, self.env())
                }
            };
            return cast.map(Operand::Typed);
        }
        // A bare INTERVAL is whichever of the two interval types its value needs.
        match &operand {
            Operand::Text(text) if mode == CastMode::Explicit => typing::interval(text, None, None),
            Operand::MixedInterval(_) => Ok(operand),
            Operand::Typed(expr) if expr.ty == SqlType::IntervalYearToMonth => Ok(operand),
            _ => typing::cast(operand, SqlType::IntervalDayToSecond, mode, self.env()).map(Operand::Typed),
        }
    }
}
