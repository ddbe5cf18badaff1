//! Keeping the positions of materialized views true.

use slipher_error::Result;

use super::Editor;
use crate::{Catalog, Change, Resource, SeenSegment, TableId, ViewPosition};

fn changes_rows(change: &Change, id: TableId) -> bool {
    match *change {
        Change::Append { table, .. } | Change::Delete { table, .. } | Change::Truncate(table) => table == id,
        Change::MoveRows { from, to } => from == id || to == id,
        _ => false,
    }
}

impl Editor {
    pub(super) fn forget_view_position(&mut self, view: TableId) -> Result<()> {
        let position = self.catalog.resources::<ViewPosition>(view, "").map(|held| Ok(held?.remove()));
        let seen = self.catalog.resources::<SeenSegment>(view, "").map(|held| Ok(held?.remove()));
        let removals: Vec<Change> = position.chain(seen).collect::<Result<_>>()?;
        removals.iter().try_for_each(|removal| self.dispatch(removal))
    }

    /// A refresh sees its own transaction's rows, but cannot know the version that they will get. So the commit moves
    /// the position up to itself, unless the view has missed a change: another's, or a later one of the transaction.
    pub(super) fn date_view_positions(&mut self, before: &Catalog, changes: &[Change]) -> Result<()> {
        for (at, change) in changes.iter().enumerate() {
            let Change::SetResource { key, .. } = change else { continue };
            let sets_it_again = |later: &Change| matches!(later, Change::SetResource { key: same, .. } if same == key);
            if key.kind != ViewPosition::KIND || changes[at + 1..].iter().any(sets_it_again) {
                continue;
            }
            let Some(held) = self.catalog.resource::<ViewPosition>(key.parent, &key.name)? else { continue };
            let missed_a_change = |&(table, _): &(TableId, u32)| {
                before.data_version(table) > held.version || changes[at..].iter().any(|it| changes_rows(it, table))
            };
            if !held.tables.iter().any(missed_a_change) {
                self.dispatch(&held.replace(&ViewPosition { version: self.next_version(), ..held.value.clone() }))?;
            }
        }
        Ok(())
    }
}
