//! The types inside an external table's structs, arrays and maps.
//!
//! Such a value is held as SUPER, and the scan makes it fit its declared type. So a path that ends at a scalar is cast
//! to that scalar's type, and loses nothing by it.

use slipher_catalog::ExternalType;
use slipher_error::{Result, bail, err};
use slipher_functions::typing::{self, Operand};
use slipher_plan::{Expr, Flatten, Op, Operator, Parts, Plan, Slot};
use slipher_types::{CastMode, SqlType, Value};

use crate::binder::Binder;
use crate::query::{Output, Relation};

impl Binder<'_> {
    pub fn note_nested(&self, slot: Slot, ty: ExternalType) {
        if ty.is_nested() {
            self.shared.nested.borrow_mut().insert(slot, ty);
        }
    }

    /// The declared type of a nested column, or of the end of a path into one.
    pub fn nested_type(&self, expr: &Expr) -> Result<Option<ExternalType>> {
        let (root, steps) = match (&expr.op, &expr.args[..]) {
            (Op::Call { kernel, .. }, [root, steps @ ..]) if kernel.starts_with("navigate") => (root, steps),
            _ => (expr, &[][..]),
        };
        let nested = self.shared.nested.borrow();
        let Some(mut ty) = root.as_column().and_then(|slot| nested.get(&slot)) else { return Ok(None) };
        for step in steps {
            ty = match (ty, step.as_literal()) {
                (ExternalType::Struct(members), Some(Value::Text(name))) => {
                    let member = members.iter().find(|(own, _)| own == name).map(|(_, ty)| ty);
                    member.ok_or_else(|| err!(UNDEFINED_COLUMN, "type {ty} has no member \"{name}\""))?
                }
                (ExternalType::Array(part), _) if !step.ty.is_text() => part,
                (ExternalType::Map(_, part), _) if step.ty.is_text() => part,
                (ExternalType::Scalar(SqlType::Super), _) => return Ok(None),
                _ => bail!(DATATYPE_MISMATCH, "a value of type {ty} has no such part"),
            };
        }
        Ok(Some(ty.clone()))
    }

    /// Gives the end of a path its declared type, if it has one.
    pub fn as_declared(&self, path: Operand) -> Result<Operand> {
        let Operand::Typed(expr) = &path else { return Ok(path) };
        match self.nested_type(expr)?.filter(|ty| ty.held_as() != SqlType::Super) {
            Some(ty) => Ok(typing::cast(path, ty.held_as(), CastMode::Explicit, self.env())?.into()),
            None => Ok(path),
        }
    }

    /// With `json_serialization_enable`, a nested value in a query's result is JSON text.
    pub fn serialized(&self, relation: Relation) -> Result<Relation> {
        let is_nested = |output: &Output| self.shared.nested.borrow().contains_key(&output.field.slot);
        if !relation.columns.iter().any(is_nested) || !self.env().is_on("json_serialization_enable", false) {
            return Ok(relation);
        }
        let column = |output: &Output| {
            let value = match is_nested(output) {
                true => typing::call("json_serialize", vec![output.operand()], self.env())?,
                false => output.field.expr(),
            };
            Ok((output.name.clone(), value))
        };
        let row: Vec<_> = relation.columns.iter().map(column).collect::<Result<_>>()?;
        Ok(self.project(relation.plan, row))
    }

    /// Unnests a value of type `ty`. An array gives the columns `names`, and a map `key` and `value`.
    pub fn unnest_declared(
        &self,
        input: Plan,
        mut flatten: Flatten,
        ty: ExternalType,
        names: &[String],
    ) -> Result<Relation> {
        let (part, key) = match ty {
            ExternalType::Array(element) => (*element, None),
            ExternalType::Map(key, value) => (*value, Some(key)),
            _ => bail!(DATATYPE_MISMATCH, "a path in FROM must end at an array or a map, not at {ty}"),
        };
        flatten.parts = if key.is_some() { Parts::Members } else { Parts::Elements };
        let [value, place] = flatten.fields();
        let cast = |expr: Expr, ty| typing::cast(expr.into(), ty, CastMode::Explicit, self.env());
        let typed = cast(value.expr(), part.held_as())?;
        self.note_nested(value.slot, part);
        let parts = match key {
            Some(key) => vec![("key".to_owned(), cast(place.expr(), key)?), ("value".to_owned(), typed)],
            None => names.iter().cloned().zip([typed, place.expr()]).collect(),
        };
        let plan = input.then(Operator::Flatten(flatten));
        let mut row: Vec<_> = plan.fields().into_iter().map(|field| (field.slot, field.expr())).collect();
        let output = |(name, expr): (String, Expr)| {
            let mut output = self.output(name, expr.ty);
            match expr.as_column() {
                Some(slot) => output.field.slot = slot,
                None => row.push((output.field.slot, expr)),
            }
            output
        };
        let columns = parts.into_iter().map(output).collect();
        Ok(Relation { plan: plan.then(Operator::Project(row)), columns })
    }
}
