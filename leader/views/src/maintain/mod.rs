//! Turns the changes to a view's sources into writes to its table.

mod delta;
mod groups;
mod rows;

use slipher_catalog::Catalog;
use slipher_plan::{Effect, Plan, Slots};

use crate::shape::Kind;
use crate::sources::Changes;
use crate::storage::{Storage, StoredPart};

/// One write. Each reads the view as it was before the first, and no two delete the same row.
pub struct Step {
    pub effect: Effect,
    pub rows: Plan,
    /// A query that costs far less. The step is needed only if it gives a row.
    pub only_if: Option<Plan>,
}

impl Step {
    fn new(effect: Effect, rows: Plan) -> Self {
        Self { effect, rows, only_if: None }
    }
}

/// What the steps of one part are made from.
struct Maintenance<'a> {
    storage: &'a Storage,
    stored: &'a StoredPart,
    changes: &'a Changes,
    catalog: &'a Catalog,
}

pub fn steps(storage: &Storage, changes: &Changes, catalog: &Catalog, slots: &mut Slots) -> Vec<Step> {
    let of_part = |stored: &StoredPart| {
        let maintenance = Maintenance { storage, stored, changes, catalog };
        match &stored.part.kind {
            Kind::Rows(_) => maintenance.rows(slots),
            Kind::Groups(grouping) => maintenance.groups(grouping, slots),
        }
    };
    storage.parts.iter().flat_map(of_part).collect()
}
