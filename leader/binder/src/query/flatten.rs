//! Paths in FROM: `t, t.items AS item AT i` unnests an array, and `t, UNPIVOT t.doc AS value AT name` an object.

use itertools::Itertools;
use slipher_catalog::ExternalType;
use slipher_error::{Error, Result, bail};
use slipher_functions::typing::Operand;
use slipher_parser::ast::{self, Expr as Ast, Ident, JoinConstraint, TableFactor};
use slipher_parser::is_unpivot_marker;
use slipher_plan::{Expr, Flatten, JoinKind, Operator, Parts, Plan};
use slipher_types::SqlType;

use super::from::Source;
use super::{Output, Scope};
use crate::binder::{Binder, refuse};

pub(super) struct Path<'a> {
    source: Expr,
    parts: Parts,
    alias: Option<&'a ast::TableAlias>,
}

impl<'a> Binder<'a> {
    /// `None` unless `table` is a path that starts at a SUPER column of `left` or of an enclosing query.
    pub(super) fn path_in_from(&mut self, left: &mut Source, table: &'a TableFactor) -> Result<Option<Path<'a>>> {
        let TableFactor::Table { name, alias, json_path, args: None, sample: None, .. } = table else {
            return Ok(None);
        };
        let mut names: Vec<Ident> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        let parts = if names.first().is_some_and(is_unpivot_marker) { Parts::Members } else { Parts::Elements };
        names.drain(..usize::from(parts == Parts::Members));

        std::mem::swap(&mut self.block.scope, &mut left.scope);
        let start = self.column_or_path(&names);
        let is_path = parts == Parts::Members
            || matches!(&start, Ok(Operand::Typed(start)) if start.ty == SqlType::Super
                && (names.len() > 1 || json_path.is_some() || is_element(start, &left.plan)));
        let source = is_path.then(|| match json_path {
            Some(steps) => self.follow(start?, steps)?.resolve(),
            None => start?.resolve(),
        });
        std::mem::swap(&mut self.block.scope, &mut left.scope);

        let Some(source) = source.transpose()? else { return Ok(None) };
        if source.ty != SqlType::Super {
            bail!(DATATYPE_MISMATCH, "UNPIVOT of {} needs a value of type super", names.iter().join("."));
        }
        crate::limits::check_expression(&source)?;
        self.block.forbid_aggregates(&source, "FROM")?;
        Ok(Some(Path { source, parts, alias: alias.as_ref() }))
    }

    pub(super) fn join_path(
        &mut self,
        kind: JoinKind,
        left: Source,
        path: Path,
        on: &'a JoinConstraint,
    ) -> Result<Source> {
        let condition = match (&kind, on) {
            (JoinKind::Inner, JoinConstraint::None) => None,
            (JoinKind::Inner, JoinConstraint::On(condition)) => Some(condition),
            (JoinKind::Left, JoinConstraint::On(condition)) if is_true(condition) => None,
            _ => return Err(Error::not_supported("joining a path other than by JOIN ... ON or LEFT JOIN ... ON true")),
        };
        let Source { plan, scope } = self.flatten(left, path, kind == JoinKind::Left)?;
        self.block.scope = scope;
        let condition = condition.map(|condition| self.condition(condition, "JOIN/ON")).transpose()?;
        condition.iter().try_for_each(|condition| self.block.forbid_aggregates(condition, "JOIN conditions"))?;
        Ok(Source { plan: self.block.filter(plan, condition), scope: std::mem::take(&mut self.block.scope) })
    }

    pub(super) fn flatten(
        &mut self,
        left: Source,
        Path { source, parts, alias }: Path,
        keeps_empty: bool,
    ) -> Result<Source> {
        self.shared.budget.spend_join()?;
        let Some(ast::TableAlias { explicit: _, name, columns, at }) = alias else {
            bail!(SYNTAX_ERROR, "a path in FROM needs an alias")
        };
        refuse(!columns.is_empty(), "a list of column aliases after a path")?;
        let names: Vec<String> = [name].into_iter().chain(at).map(|name| self.fold(name)).collect();
        let (value, place) = (self.slot(&names[0]), self.slot(&names[names.len() - 1]));
        let input = self.block.attach(left.plan, [&source]);
        let flatten = Flatten { source, parts, value, place, keeps_empty };
        if let Some(ty) = self.nested_type(&flatten.source)?.filter(|ty| ty.is_nested() && parts == Parts::Elements) {
            let qualifier = if matches!(ty, ExternalType::Map(..)) { names[..1].to_vec() } else { Vec::new() };
            let (relation, mut scope) = (self.unnest_declared(input, flatten, ty, &names)?, left.scope);
            scope.append(Scope::new(qualifier, &relation.columns))?;
            return Ok(Source { plan: relation.plan, scope });
        }
        let output = |(name, field)| Output { name, field, untyped: None };
        let columns: Vec<Output> = names.into_iter().zip(flatten.fields()).map(output).collect();
        let mut scope = left.scope;
        scope.append(Scope::new(Vec::new(), &columns))?;
        Ok(Source { plan: input.then(Operator::Flatten(flatten)), scope })
    }
}

/// A name of one part is a table's, unless it is the alias of an earlier path.
fn is_element(column: &Expr, plan: &Plan) -> bool {
    plan.nodes()
        .any(|node| matches!(&node.operator, Operator::Flatten(flatten) if Some(flatten.value) == column.as_column()))
}

fn is_true(mut condition: &Ast) -> bool {
    while let Ast::Nested(inner) = condition {
        condition = inner;
    }
    match condition {
        Ast::Value(value) => value.value == ast::Value::Boolean(true),
        Ast::BinaryOp { left, op: ast::BinaryOperator::Eq, right } => {
            matches!((&**left, &**right), (Ast::Value(a), Ast::Value(b)) if a.value == b.value && matches!(a.value, ast::Value::Number(..)))
        }
        _ => false,
    }
}
