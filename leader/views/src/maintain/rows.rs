//! A part without an aggregate. Each row holds the keys of the base rows that it came from, and goes when one of them does.

use slipher_catalog::ColumnId;
use slipher_plan::{Comparison, Effect, JoinKind, Operator, Plan, Slots};
use slipher_planner::toolkit::{PlanExt, copy};

use super::delta::terms;
use super::{Maintenance, Step};
use crate::sources::Version;
use crate::storage::union;

impl Maintenance<'_> {
    pub(super) fn rows(&self, slots: &mut Slots) -> Vec<Step> {
        let source = &self.stored.part.source;
        let scans = source.nodes().filter(|node| matches!(node.operator, Operator::Scan(_)));
        let orphans = scans.zip(&self.stored.state).filter_map(|(scan, (_, column))| {
            Some(self.made_from(self.changes.leaf(scan, Version::Removed)?, *column, slots))
        });
        let deleted = union(orphans.collect(), slots).map(|rows| Step::new(Effect::Delete, rows));

        let added = terms(source, self.changes, Version::Added).into_iter();
        let added = added.map(|term| copy(&self.storage.rows_from(self.stored, term, slots), slots).0);
        let inserted = union(added.collect(), slots).map(|rows| Step::new(Effect::Insert, rows));
        deleted.into_iter().chain(inserted).collect()
    }

    /// The ids of the view's rows that hold, in `column`, the key of one of the rows of a scan.
    fn made_from(&self, base_rows: Plan, column: ColumnId, slots: &mut Slots) -> Plan {
        let key = *base_rows.fields().last().expect("a scan's last column is its key");
        let view = self.storage.scan([ColumnId::ROW_ID, column], self.catalog, slots);
        let fields = view.fields();
        let same = fields[1].expr().compare(Comparison::Equal, key.expr());
        view.join(JoinKind::Semi, base_rows, vec![same]).select([fields[0]])
    }
}
