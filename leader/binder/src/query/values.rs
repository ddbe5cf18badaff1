//! VALUES and `generate_series`.

use slipher_error::{Error, Result, bail};
use slipher_functions::typing::{self, Operand};
use slipher_parser::ast;
use slipher_plan::{Arithmetic, Comparison, Expr, JoinKind, Op};
use slipher_types::{CastMode, SqlType, Value};

use super::{Output, Relation};
use crate::binder::{Binder, refuse};
use crate::{limits, plans};

pub const GENERATE_SERIES: &str = "generate_series";
const MAX_SERIES_ROWS: i128 = 1_000_000_000;
/// A longer series is the sum of digits in this base, each digit a small table.
const SERIES_BASE: i128 = 1024;

impl<'a> Binder<'a> {
    /// The rows, which are checked to be of one length.
    pub fn value_rows(values: &ast::Values) -> Result<impl Iterator<Item = &[ast::Expr]> + Clone> {
        let ast::Values { explicit_row, value_keyword, rows } = values;
        refuse(*explicit_row || *value_keyword, "this form of VALUES")?;
        let width = rows.first().map_or(0, |row| row.len());
        limits::check_columns(width, "VALUES")?;
        if width == 0 || rows.iter().any(|row| row.len() != width) {
            bail!(SYNTAX_ERROR, "VALUES lists must all be the same length");
        }
        Ok(rows.iter().map(|row| row.as_slice()))
    }

    pub(super) fn values(&mut self, values: &'a ast::Values) -> Result<Relation> {
        self.in_block(|binder| {
            let bind_row = |row: &'a [ast::Expr]| row.iter().map(|expr| binder.root(expr)).collect();
            let rows: Vec<Vec<Operand>> = Self::value_rows(values)?.map(bind_row).collect::<Result<_>>()?;
            let column = |index: usize| {
                let ty = typing::common_type(rows.iter().map(|row| &row[index]), "VALUES")?;
                Ok(binder.output(format!("column{}", index + 1), ty))
            };
            let columns: Vec<Output> = (0..rows[0].len()).map(column).collect::<Result<_>>()?;
            let convert = |row: Vec<Operand>| {
                let cells = row.into_iter().zip(&columns);
                cells.map(|(operand, column)| typing::coerce(operand, column.field.ty, binder.env())).collect()
            };
            let rows = rows.into_iter().map(convert).collect::<Result<_>>()?;
            binder.table_of(columns, rows)
        })
    }

    /// `rows` were bound in the current block. Those that read a subquery or an outer column are computed one by one.
    pub fn table_of(&mut self, columns: Vec<Output>, rows: Vec<Vec<Expr>>) -> Result<Relation> {
        rows.iter().flatten().try_for_each(|cell| self.block.forbid_aggregates(cell, "VALUES"))?;
        let (constant, computed): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| row.iter().flat_map(Expr::slots).next().is_none());
        let mut parts = Vec::new();
        for row in computed {
            let input = self.block.attach(plans::one_row(), &row);
            parts.push(self.project(input, columns.iter().map(|column| column.name.clone()).zip(row)));
        }
        if !constant.is_empty() {
            let plan = plans::values(columns.iter().map(|column| column.field).collect(), constant);
            parts.insert(0, Relation { plan, columns });
        }
        Ok(self.union(parts))
    }

    pub fn series(&mut self, args: &[&'a ast::Expr]) -> Result<Relation> {
        if !(2..=3).contains(&args.len()) {
            bail!(UNDEFINED_FUNCTION, "{GENERATE_SERIES} takes a start, an end and perhaps a step");
        }
        let operands = args.iter().map(|arg| self.root(arg)).collect::<Result<Vec<_>>>()?;
        let mut ty = SqlType::Integer;
        for operand in &operands {
            match operand.ty() {
                Some(SqlType::BigInt) => ty = SqlType::BigInt,
                None | Some(SqlType::SmallInt | SqlType::Integer) => {}
                Some(other) => return Err(Error::not_supported(format_args!("{GENERATE_SERIES} of {other}"))),
            }
        }
        if operands.iter().any(|operand| matches!(operand, Operand::Typed(expr) if expr.slots().next().is_some())) {
            return self.varying_series(operands, ty);
        }
        let bound = |operand| Ok(self.evaluate_integer(operand)?.map(i128::from));
        let mut bounds = operands.into_iter().map(bound).collect::<Result<Vec<_>>>()?;
        bounds.resize(3, Some(1));
        let (start, step, count) = match bounds[..] {
            [_, _, Some(0)] => bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero"),
            [Some(start), Some(end), Some(step)] if (end - start) * step.signum() >= 0 => {
                (start, step, (end - start) / step + 1)
            }
            _ => (0, 1, 0),
        };
        if count > MAX_SERIES_ROWS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "{GENERATE_SERIES} gives at most {MAX_SERIES_ROWS} rows");
        }
        if count <= SERIES_BASE {
            return self.progression(start, step, count, ty);
        }
        let (plan, index) = self.count_up_to(count)?;
        // Wide enough for any two BIGINTs' product with an index.
        let wide = SqlType::decimal(SqlType::MAX_PRECISION, 0);
        let fits = (step * count).abs() + start.abs() < i64::MAX.into();
        let work = if fits { SqlType::BigInt } else { wide };
        let apply = |op, left: Expr, right| Expr::new(Op::Arithmetic(op), [left, integer(right, work)], work);
        let value =
            apply(Arithmetic::Add, apply(Arithmetic::Multiply, index.cast(work, CastMode::Explicit), step), start);
        Ok(self.project(plan, [(GENERATE_SERIES.to_owned(), value.cast(ty, CastMode::Explicit))]))
    }

    /// For bounds that differ from one outer row to the next.
    fn varying_series(&mut self, mut bounds: Vec<Operand>, ty: SqlType) -> Result<Relation> {
        bounds.resize(3, integer(1, ty).into());
        let bounds = bounds.into_iter().map(|bound| typing::coerce(bound, ty, self.env())).collect::<Result<_>>()?;
        let Relation { plan, columns } = self.elements_of(typing::arrays::series(bounds))?;
        Ok(self.project(plan, [(GENERATE_SERIES.to_owned(), columns[0].field.expr().cast(ty, CastMode::Try))]))
    }

    fn progression(&self, start: i128, step: i128, count: i128, ty: SqlType) -> Result<Relation> {
        self.shared.budget.spend(count as usize)?;
        let column = self.output(GENERATE_SERIES.into(), ty);
        let rows = (0..count).map(|index| vec![integer(start + index * step, ty)]).collect();
        Ok(Relation { plan: plans::values(vec![column.field], rows), columns: vec![column] })
    }

    /// A plan of `count` rows, and the expression that numbers them from 0.
    fn count_up_to(&self, count: i128) -> Result<(slipher_plan::Plan, Expr)> {
        let digit =
            |weight: i128| self.progression(0, weight, SERIES_BASE.min((count - 1) / weight + 1), SqlType::BigInt);
        let units = digit(1)?;
        let (mut plan, mut index) = (units.plan, units.columns[0].field.expr());
        for weight in (1..).map(|power| SERIES_BASE.pow(power)).take_while(|weight| *weight < count) {
            let digit = digit(weight)?;
            plan = plans::join(JoinKind::Inner, digit.plan, plan, Vec::new());
            index = Expr::new(Op::Arithmetic(Arithmetic::Add), [digit.columns[0].field.expr(), index], SqlType::BigInt);
        }
        let in_range = index.clone().compare(Comparison::Less, integer(count, SqlType::BigInt));
        Ok((plans::filter(plan, vec![in_range]), index))
    }
}

fn integer(value: i128, ty: SqlType) -> Expr {
    Expr::literal(Value::Int(value), ty)
}
