//! Leaves out the partitions whose keys fail a scan's conditions.

use slipher_catalog::{ExternalTable, Partition};
use slipher_error::Result;
use slipher_expression::{Evaluator, Rows};
use slipher_plan::{Expr, External, Origin, Scan};
use slipher_types::{SqlType, Value};
use slipher_vector::Vector;

/// All of a table's.
pub struct Partitions {
    pub all: Vec<(Partition, Vec<Value>)>,
    types: Vec<SqlType>,
}

impl Partitions {
    pub fn new(table: &ExternalTable, listed: Vec<Partition>) -> Result<Self> {
        let types = table.key_types()?;
        let typed = |partition: Partition| partition.typed_values(&types).map(|values| (partition, values));
        Ok(Self { all: listed.into_iter().map(typed).collect::<Result<_>>()?, types })
    }

    /// The positions of those that may have rows which pass. The scan still tests every condition.
    pub fn passing(&self, scan: &Scan, external: &External, conditions: &[Expr]) -> Vec<usize> {
        let key = |&(slot, id): &(_, _)| {
            let Origin::Partition(key) = external.origin(id) else { return None };
            Some((slot, Vector::from_values(self.all.iter().map(|(_, values)| &values[key]), self.types[key])))
        };
        let keys: Vec<_> = scan.columns.iter().filter_map(key).collect();
        let is_on_keys = |condition: &&Expr| {
            !condition.is_volatile() && condition.slots().all(|slot| keys.iter().any(|(key, _)| *key == slot))
        };
        let conditions: Vec<_> = conditions.iter().filter(is_on_keys).collect();
        let (mut rows, mut passing) = (Rows::new(self.all.len(), keys), Vec::from_iter(0..self.all.len()));
        for condition in conditions {
            // An error waits for a row that needs the value, which another condition may prevent.
            if let Ok(kept) = Evaluator::new(condition).and_then(|mut evaluator| evaluator.select(&mut rows)) {
                passing = kept.iter().map(|&at| passing[at as usize]).collect();
                rows = rows.take(&kept);
            }
        }
        passing
    }
}
