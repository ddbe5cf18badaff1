//! How the parts of a view are kept in its table.
//!
//! Each part has hidden columns of its own for its state, which are NULL in the rows of other parts. A lone part finds
//! what it can among the visible columns. A group that fails HAVING is stored too, since later rows may make it pass.

use std::sync::Arc;

use slipher_catalog::{Catalog, Column, ColumnId, Table, TableLayout, storage_name};
use slipher_plan::{Expr, Field, Op, Operator, Plan, Scan, Slot, Slots};
use slipher_planner::toolkit::{PlanExt, fresh, null};
use slipher_types::SqlType;

use crate::shape::{self, Kind, Part};

pub struct Storage {
    /// With the hidden columns.
    pub layout: Arc<TableLayout>,
    pub parts: Vec<StoredPart>,
}

pub struct StoredPart {
    pub part: Part,
    /// The part's [state](Part::state), with the column that holds each value.
    pub state: Vec<(Field, ColumnId)>,
}

impl Storage {
    /// `None` if the query cannot be refreshed incrementally.
    pub fn of(table: &Table, query: &Plan, slots: &mut Slots) -> Option<Self> {
        let (parts, visible) = (shape::parts(query, slots)?, table.columns());
        let mut columns = visible.to_vec();
        if parts.iter().any(|part| !part.conditions.is_empty()) {
            columns.push(Column::new(ColumnId::SHOWN, "shown".into(), SqlType::Boolean));
        }
        let (is_lone, mut free_ids) = (parts.len() == 1, ColumnId::VIEW_STATE.map(ColumnId));
        let mut store = |part: Part| {
            let mut place = |field: Field| {
                let output = part.outputs.iter().position(|output| is_lone && *output == field.expr());
                let id = output.map(|at| visible[at].id).or_else(|| free_ids.next())?;
                columns.extend(output.is_none().then(|| Column::new(id, format!("state {id}"), field.ty)));
                Some((field, id))
            };
            Some(StoredPart { state: part.state().into_iter().map(&mut place).collect::<Option<_>>()?, part })
        };
        let parts = parts.into_iter().map(&mut store).collect::<Option<_>>()?;
        Some(Self { layout: Arc::new(TableLayout { columns, ..TableLayout::clone(&table.layout) }), parts })
    }

    pub fn fits(&self, layout: &TableLayout) -> bool {
        let shape = |column: &Column| (column.id, column.ty);
        self.layout.columns.iter().map(shape).eq(layout.columns.iter().map(shape))
    }

    pub fn rows(&self, slots: &mut Slots) -> Plan {
        let each = self.parts.iter().map(|stored| self.rows_from(stored, stored.part.source.clone(), slots)).collect();
        union(each, slots).expect("a view has a part")
    }

    /// The table's rows for some of the rows of a part's source.
    pub fn rows_from(&self, stored: &StoredPart, source: Plan, slots: &mut Slots) -> Plan {
        let input = match &stored.part.kind {
            Kind::Rows(_) => source,
            Kind::Groups(grouping) => source.aggregate(grouping.groups.clone(), grouping.calls.clone()),
        };
        project(input, self.row(stored, None), slots)
    }

    /// A value for each of the table's columns. Outputs are computed only for rows that are shown and pass `guard`, as
    /// they may raise errors for others.
    pub fn row(&self, StoredPart { part, state }: &StoredPart, guard: Option<Expr>) -> Vec<Expr> {
        let conditions: Vec<_> = guard.into_iter().chain(part.conditions.iter().cloned()).collect();
        let guarded = |value: Expr, otherwise: Expr| match conditions.is_empty() || value.as_column().is_some() {
            true => value,
            false => choose(Expr::all(conditions.clone()), value, otherwise),
        };
        let value = |(at, column): (usize, &Column)| match part.outputs.get(at) {
            Some(output) => guarded(output.clone(), null(column.ty)),
            None if column.id == ColumnId::SHOWN => guarded(Expr::boolean(true), Expr::boolean(false)),
            None => state.iter().find(|(_, id)| *id == column.id).map_or(null(column.ty), |(field, _)| field.expr()),
        };
        self.layout.columns.iter().enumerate().map(value).collect()
    }

    /// Reads some of the table's columns, into new slots.
    pub fn scan(&self, ids: impl IntoIterator<Item = ColumnId>, catalog: &Catalog, slots: &mut Slots) -> Plan {
        let mut slot = |id| slots.add(self.layout.column(id).map_or("", |column| &column.name));
        let scan = Scan {
            table: Arc::new(TableLayout { name: storage_name(&self.layout.name), ..TableLayout::clone(&self.layout) }),
            columns: ids.into_iter().map(|id| (slot(id), id)).collect(),
            segments: catalog.segments(self.layout.id).cloned().collect(),
            replicated: false,
            external: None,
        };
        Plan::new(Operator::Scan(scan), [])
    }
}

/// The rows of a view that can only be recomputed, though its table may have hidden columns.
pub fn without_state(layout: &TableLayout, query: Plan, slots: &mut Slots) -> Plan {
    let visible: Vec<_> = query.fields().into_iter().map(Field::expr).collect();
    let filler = |column: &Column| if column.id == ColumnId::SHOWN { Expr::boolean(true) } else { null(column.ty) };
    let hidden = layout.columns[visible.len()..].iter().map(filler);
    project(query, visible.iter().cloned().chain(hidden).collect(), slots)
}

pub fn choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    let ty = then.ty;
    Expr::new(Op::Case, [condition, then, otherwise], ty)
}

/// Outputs `exprs`, each in a new slot.
pub fn project(input: Plan, exprs: Vec<Expr>, slots: &mut Slots) -> Plan {
    let columns: Vec<(Slot, Expr)> = exprs.into_iter().map(|expr| (slots.add("?column?"), expr)).collect();
    input.under(Operator::Project(columns))
}

/// UNION ALL of plans that have no slot in common. `None` if there are none.
pub fn union(mut inputs: Vec<Plan>, slots: &mut Slots) -> Option<Plan> {
    if inputs.len() < 2 {
        return inputs.pop();
    }
    let fields = inputs[0].fields().into_iter().map(|field| fresh(field, slots)).collect();
    Some(Plan::new(Operator::Union(fields), inputs))
}
