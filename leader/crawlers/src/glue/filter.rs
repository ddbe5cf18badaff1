//! GetPartitions' Expression: comparisons of keys with constants, IN, BETWEEN, LIKE and IS NULL, under AND, OR and NOT.

use std::cmp::Ordering;

use slipher_catalog::{ExternalTable, Partition};
use slipher_error::{Error, Result, bail, err};
use slipher_types::{SqlType, Value};
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value as Literal};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use wildmatch::WildMatchPattern;

/// As on AWS. It also bounds the depth.
const MAX_BYTES: usize = 2048;

/// Keys go by their positions.
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    IsNull(usize),
    Like(usize, WildMatchPattern<'%', '_'>),
    Compare(usize, SqlType, fn(Ordering) -> bool, Value),
}

impl Filter {
    pub fn parse(written: &str, table: &ExternalTable) -> Result<Self> {
        if written.len() > MAX_BYTES {
            bail!(PROGRAM_LIMIT_EXCEEDED, "Expression is longer than {MAX_BYTES} bytes");
        }
        let parsed = Parser::new(&GenericDialect).try_with_sql(written).and_then(|mut parser| {
            let condition = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| condition)
        });
        Self::of(&parsed.map_err(|cause| err!(SYNTAX_ERROR, "Expression is not valid: {cause}"))?, table)
    }

    fn of(condition: &Expr, table: &ExternalTable) -> Result<Self> {
        let of = |inner: &Expr| Self::of(inner, table);
        let compare =
            |name: &Expr, accepts: fn(Ordering) -> bool, value: &Expr| Self::compare(name, accepts, value, table);
        let (filter, negated) = match condition {
            Expr::Nested(inner) => (of(inner)?, false),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (of(expr)?, true),
            Expr::IsNull(name) => (Self::IsNull(key(name, table)?), false),
            Expr::IsNotNull(name) => (Self::IsNull(key(name, table)?), true),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                (Self::Like(key(expr, table)?, WildMatchPattern::new(&constant(pattern)?)), *negated)
            }
            Expr::InList { expr, list, negated } => (
                Self::Any(list.iter().map(|item| compare(expr, Ordering::is_eq, item)).collect::<Result<_>>()?),
                *negated,
            ),
            Expr::Between { expr, negated, low, high } => {
                (Self::All(vec![compare(expr, Ordering::is_ge, low)?, compare(expr, Ordering::is_le, high)?]), *negated)
            }
            Expr::BinaryOp { left, op, right } => {
                let accepts = match op {
                    BinaryOperator::And => return Ok(Self::All(vec![of(left)?, of(right)?])),
                    BinaryOperator::Or => return Ok(Self::Any(vec![of(left)?, of(right)?])),
                    BinaryOperator::Eq => Ordering::is_eq,
                    BinaryOperator::NotEq => Ordering::is_ne,
                    BinaryOperator::Lt => Ordering::is_lt,
                    BinaryOperator::LtEq => Ordering::is_le,
                    BinaryOperator::Gt => Ordering::is_gt,
                    BinaryOperator::GtEq => Ordering::is_ge,
                    _ => return Err(unsupported(condition)),
                };
                return compare(left, accepts, right);
            }
            _ => return Err(unsupported(condition)),
        };
        Ok(if negated { Self::Not(Box::new(filter)) } else { filter })
    }

    fn compare(name: &Expr, accepts: fn(Ordering) -> bool, value: &Expr, table: &ExternalTable) -> Result<Self> {
        let key = key(name, table)?;
        let ty = table.key_types()?[key];
        Ok(Self::Compare(key, ty, accepts, Partition::value(&constant(value)?, ty)?))
    }

    pub fn passes(&self, values: &[String]) -> bool {
        self.truth(values) == Some(true)
    }

    /// `None` is SQL's unknown.
    fn truth(&self, values: &[String]) -> Option<bool> {
        let value = |key: &usize| values.get(*key).filter(|value| *value != Partition::NULL);
        let settled_by = |parts: &[Self], decisive: bool| {
            let truths: Vec<_> = parts.iter().map(|part| part.truth(values)).collect();
            if truths.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!truths.contains(&None)).then_some(!decisive)
            }
        };
        match self {
            Self::All(parts) => settled_by(parts, false),
            Self::Any(parts) => settled_by(parts, true),
            Self::Not(inner) => inner.truth(values).map(|truth| !truth),
            Self::IsNull(key) => Some(value(key).is_none()),
            Self::Like(key, pattern) => Some(pattern.matches(value(key)?)),
            Self::Compare(key, ty, accepts, constant) => match (Partition::value(value(key)?, *ty).ok()?, constant) {
                (Value::Int(own), Value::Int(other)) => Some(accepts(own.cmp(other))),
                (Value::Float(own), Value::Float(other)) => own.partial_cmp(other).map(accepts),
                (Value::Text(own), Value::Text(other)) => Some(accepts(own.cmp(other))),
                _ => None,
            },
        }
    }
}

fn unsupported(part: &Expr) -> Error {
    Error::not_supported(format_args!("{part} in a filter of partitions"))
}

fn key(name: &Expr, table: &ExternalTable) -> Result<usize> {
    let Expr::Identifier(name) = name else { return Err(unsupported(name)) };
    let found = table.partition_keys.iter().position(|key| key.name == name.value.to_lowercase());
    found.ok_or_else(|| err!(UNDEFINED_COLUMN, "\"{}\" is not a partition key", name.value))
}

fn constant(value: &Expr) -> Result<String> {
    match value {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => Ok(format!("-{}", constant(expr)?)),
        // Hive's strings may be in double quotes.
        Expr::Identifier(text) if text.quote_style == Some('"') => Ok(text.value.clone()),
        Expr::Value(literal) => match &literal.value {
            Literal::Number(text, _) | Literal::SingleQuotedString(text) => Ok(text.clone()),
            Literal::Boolean(truth) => Ok(truth.to_string()),
            _ => Err(unsupported(value)),
        },
        _ => Err(unsupported(value)),
    }
}
