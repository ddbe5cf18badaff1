//! The name of a result column that has no alias, by PostgreSQL 8.0's rules and Redshift's additions.

use slipher_parser::ast::{self, Expr as Ast};

use super::call::trim_function;
use super::path::last_member;
use crate::binder::Binder;
use crate::data_type;

impl Binder<'_> {
    pub fn column_name(&self, mut expr: &Ast) -> String {
        // The outermost cast or CASE names the column, unless a column or a call is inside it.
        let mut fallback = None;
        loop {
            let (name, inner): (_, Option<&Ast>) = match expr {
                Ast::Nested(inner) => (None, Some(inner)),
                Ast::Cast { expr, data_type, .. } | Ast::Convert { expr, data_type: Some(data_type), .. } => {
                    (Some(data_type::short_name(data_type)), Some(expr))
                }
                Ast::Case { else_result, .. } => (Some("case"), else_result.as_deref()),
                Ast::TypedString(literal) => (Some(data_type::short_name(&literal.data_type)), None),
                Ast::Interval(_) => (Some("interval"), None),
                Ast::Value(ast::ValueWithSpan { value: ast::Value::Boolean(_), .. }) => (Some("bool"), None),
                _ if let Some(name) = self.own_name(expr) => return name,
                _ => (None, None),
            };
            fallback = fallback.or(name);
            let Some(inner) = inner else { return fallback.unwrap_or("?column?").into() };
            expr = inner;
        }
    }

    fn own_name(&self, expr: &Ast) -> Option<String> {
        let name = match expr {
            Ast::Identifier(name) => return Some(self.fold(name)),
            Ast::CompoundIdentifier(parts) => return parts.last().map(|name| self.fold(name)),
            Ast::JsonAccess { .. } | Ast::CompoundFieldAccess { .. } => {
                return last_member(expr).map(|name| self.fold(&name));
            }
            Ast::Function(function) => match self.function_name(&function.name).ok()?.as_str() {
                "dateadd" => "date_add",
                "datediff" => "date_diff",
                "date_part" => "pgdate_part",
                "decode" => "case",
                super::ordered::APPROXIMATE_DISC => "percentile_disc",
                "current_date" => "date",
                name => return Some(name.into()),
            },
            Ast::Array(_) => "array",
            Ast::Extract { .. } => "date_part",
            Ast::Substring { shorthand: true, .. } => "substr",
            Ast::Substring { .. } => "substring",
            Ast::Trim { trim_where, .. } => trim_function(trim_where.as_ref()),
            Ast::Position { .. } => "position",
            Ast::AtTimeZone { .. } => "timezone",
            Ast::Ceil { .. } => "ceil",
            Ast::Floor { .. } => "floor",
            _ => return None,
        };
        Some(name.into())
    }
}
