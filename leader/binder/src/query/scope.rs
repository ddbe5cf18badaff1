//! The columns that a FROM clause makes visible, and how names find them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use slipher_error::{Result, bail};
use slipher_plan::{Expr, Op, Slot};

use super::Output;

/// What may stand before a column's name: `[database, schema, table]` for a table, or just an alias.
pub type Qualifier = Vec<String>;

pub struct ScopeColumn {
    pub name: String,
    /// A slot, except for a column that USING has merged.
    pub expr: Expr,
    /// Merged by USING, and so found only through its table's name.
    hidden: bool,
    /// False for an external table's pseudocolumns.
    pub in_star: bool,
}

#[derive(Default)]
pub struct Scope {
    columns: Vec<ScopeColumn>,
    by_name: HashMap<String, Vec<usize>>,
    slots: HashSet<Slot>,
    /// The columns of `*`, in order.
    star: Vec<usize>,
    tables: Vec<(Qualifier, Range<usize>)>,
    /// A name, such as LEVEL, that `*` leaves out and that a real column hides.
    pseudocolumn: Option<(&'static str, Expr)>,
}

impl Scope {
    /// A subquery without an alias has an empty `qualifier`.
    pub fn new(qualifier: Qualifier, columns: &[Output]) -> Self {
        let mut scope = Self { tables: vec![(qualifier, 0..columns.len())], ..Self::default() };
        scope.star = columns.iter().map(|column| scope.add(column.name.clone(), column.field.expr(), false)).collect();
        scope
    }

    /// Leaves all but the first `width` columns of its one table out of `*`.
    pub fn with_star_width(mut self, width: usize) -> Self {
        self.star.truncate(width);
        self.columns.iter_mut().skip(width).for_each(|column| column.in_star = false);
        self
    }

    fn add(&mut self, name: String, expr: Expr, hidden: bool) -> usize {
        self.by_name.entry(name.clone()).or_default().push(self.columns.len());
        self.slots.extend(expr.as_column());
        self.columns.push(ScopeColumn { name, expr, hidden, in_star: true });
        self.columns.len() - 1
    }

    /// Adds the tables of the right side of a join.
    pub fn append(&mut self, right: Self) -> Result<()> {
        let shift = self.columns.len();
        for (qualifier, range) in right.tables {
            let clashes = |(other, _): &(Qualifier, _)| {
                !other.is_empty()
                    && !qualifier.is_empty()
                    && (other.ends_with(&qualifier) || qualifier.ends_with(other))
            };
            if self.tables.iter().any(clashes) {
                bail!(DUPLICATE_ALIAS, "table name \"{}\" specified more than once", qualifier[qualifier.len() - 1]);
            }
            self.tables.push((qualifier, range.start + shift..range.end + shift));
        }
        self.star.extend(right.star.iter().map(|index| index + shift));
        for ScopeColumn { name, expr, hidden, in_star } in right.columns {
            let index = self.add(name, expr, hidden);
            self.columns[index].in_star = in_star;
        }
        Ok(())
    }

    /// Puts the columns that USING has merged first, in place of those that they came from.
    pub fn merge(&mut self, merged: Vec<(String, Expr)>) {
        for index in merged.iter().filter_map(|(name, _)| self.by_name.get(name)).flatten() {
            self.columns[*index].hidden = true;
        }
        let mut star: Vec<_> = merged.into_iter().map(|(name, expr)| self.add(name, expr, false)).collect();
        star.extend(self.star.iter().filter(|index| !self.columns[**index].hidden));
        self.star = star;
    }

    pub fn set_pseudocolumn(&mut self, name: &'static str, expr: Expr) {
        self.slots.extend(expr.as_column());
        self.pseudocolumn = Some((name, expr));
    }

    pub fn pseudocolumn(&self, name: &str) -> Option<&Expr> {
        self.pseudocolumn.as_ref().filter(|(own, _)| *own == name).map(|(_, expr)| expr)
    }

    /// Makes the same names stand for other slots.
    pub fn rename(&mut self, slots: &HashMap<Slot, Slot>) {
        let mut pending: Vec<&mut Expr> = self.columns.iter_mut().map(|column| &mut column.expr).collect();
        while let Some(expr) = pending.pop() {
            if let Op::Column(slot) = &mut expr.op {
                *slot = *slots.get(slot).unwrap_or(slot);
            }
            pending.extend(&mut expr.args);
        }
        self.slots = self.columns.iter().filter_map(|column| column.expr.as_column()).collect();
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn has_slot(&self, slot: Slot) -> bool {
        self.slots.contains(&slot)
    }

    pub fn star(&self) -> impl Iterator<Item = &ScopeColumn> {
        self.star.iter().map(|index| &self.columns[*index])
    }

    fn table_range(&self, qualifier: &[String]) -> Result<Option<Range<usize>>> {
        let mut found = self.tables.iter().filter(|(name, _)| name.ends_with(qualifier));
        match (found.next(), found.next()) {
            (_, Some(_)) => bail!(AMBIGUOUS_COLUMN, "table reference \"{}\" is ambiguous", qualifier.join(".")),
            (table, None) => Ok(table.map(|(_, range)| range.clone())),
        }
    }

    /// The columns of `qualifier.*`.
    pub fn table(&self, qualifier: &[String]) -> Result<Option<&[ScopeColumn]>> {
        Ok(self.table_range(qualifier)?.map(|range| &self.columns[range]))
    }

    /// `None` sends the search on to the enclosing query. A table that is here but lacks the column ends it.
    pub fn column(&self, qualifier: &[String], name: &str) -> Result<Option<&Expr>> {
        let named = self.by_name.get(name).into_iter().flatten();
        if qualifier.is_empty() {
            let found = self.only(name, named.filter(|index| !self.columns[**index].hidden))?;
            return Ok(found.or_else(|| self.pseudocolumn(name)));
        }
        let Some(range) = self.table_range(qualifier)? else { return Ok(None) };
        match self.only(name, named.filter(|index| range.contains(index)))? {
            None => bail!(UNDEFINED_COLUMN, "column {}.{name} does not exist", qualifier.join(".")),
            found => Ok(found),
        }
    }

    fn only<'a>(&self, name: &str, mut found: impl Iterator<Item = &'a usize>) -> Result<Option<&Expr>> {
        match (found.next(), found.next()) {
            (_, Some(_)) => bail!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous"),
            (index, None) => Ok(index.map(|index| &self.columns[*index].expr)),
        }
    }
}
