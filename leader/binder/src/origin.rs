//! Which column of a table or a view each column of a result shows. Drivers ask the catalogs about it.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use slipher_catalog::TableId;
use slipher_plan::{Aggregate, JoinKind, Operator, Plan, Slot};

use crate::binder::Binder;
use crate::query::Relation;

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub relation: TableId,
    pub schema: String,
    pub table: String,
    /// From 1.
    pub number: u16,
    pub not_null: bool,
}

/// How values move between the slots of a plan.
#[derive(Default)]
struct Flow {
    copied_from: HashMap<Slot, Slot>,
    /// Those that an outer join may fill with NULL.
    padded: HashSet<Slot>,
}

impl Binder<'_> {
    /// A view is noted after the tables that it reads, and so hides them.
    pub fn note_origins(&self, id: TableId, relation: &Relation) {
        let noted = relation.columns.iter().enumerate().map(|(at, column)| (column.field.slot, (id, at)));
        self.shared.origins.borrow_mut().extend(noted);
    }

    /// `None` for what is computed, and for a NOT NULL column that is padded: drivers would believe the catalog.
    pub fn origins(&self, relation: &Relation) -> Vec<Option<Origin>> {
        let (noted, flow) = (self.shared.origins.borrow(), Flow::of(&relation.plan));
        let trace = |slot| {
            let mut is_padded = false;
            let mut slots = successors(Some(slot), |slot| flow.copied_from.get(slot).copied());
            let &(id, at) = slots.find_map(|slot| {
                is_padded |= flow.padded.contains(&slot);
                noted.get(&slot)
            })?;
            self.origin(id, at).filter(|origin| !(is_padded && origin.not_null))
        };
        relation.columns.iter().map(|column| trace(column.field.slot)).collect()
    }

    fn origin(&self, id: TableId, at: usize) -> Option<Origin> {
        let relation = self.catalog().relation(id)?;
        Some(Origin {
            relation: id,
            schema: self.catalog().schema(relation.schema())?.name.clone(),
            table: relation.name().to_owned(),
            number: u16::try_from(at + 1).ok()?,
            not_null: relation.columns().get(at).is_some_and(|column| column.not_null),
        })
    }
}

impl Flow {
    fn of(plan: &Plan) -> Self {
        let mut flow = Self::default();
        for Plan { operator, inputs, .. } in plan.nodes() {
            match operator {
                Operator::Project(columns) | Operator::Aggregate(Aggregate { groups: columns, .. }) => {
                    flow.copy(columns.iter().filter_map(|(slot, expr)| Some((*slot, expr.as_column()?))));
                }
                Operator::Shared(shared) => {
                    let read = inputs[0].fields();
                    flow.copy(shared.columns.iter().map(|(field, at)| (field.slot, read[*at].slot)));
                }
                Operator::Join(join) => {
                    let padded = match join.kind {
                        JoinKind::Left | JoinKind::Single => &inputs[1..],
                        JoinKind::Right => &inputs[..1],
                        JoinKind::Full => &inputs[..],
                        _ => &[],
                    };
                    flow.padded.extend(padded.iter().flat_map(Plan::fields).map(|field| field.slot));
                }
                _ => {}
            }
        }
        flow
    }

    fn copy(&mut self, pairs: impl Iterator<Item = (Slot, Slot)>) {
        self.copied_from.extend(pairs.filter(|(to, from)| to != from));
    }
}
