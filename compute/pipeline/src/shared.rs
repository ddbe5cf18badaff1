//! Subplans that a task computes once, for all its pipelines.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use datafusion::physical_plan::ExecutionPlan;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::{self, BoxFuture};
use slipher_error::{Error, Result};
use slipher_plan::{Field, Plan, Slot};

use crate::held::Held;
use crate::node::{Inputs, Node};
use crate::run::Run;

/// Lets the uses of a subplan in one task find each other. They own it, so its rows are freed with the last of them.
#[derive(Default)]
pub struct SharedTables(Mutex<HashMap<Slot, Weak<SharedTable>>>);

/// A tree, and the operators of DataFusion's that it reads.
type Definition = (Arc<Node>, Vec<Arc<dyn ExecutionPlan>>);

type Computing = future::Shared<BoxFuture<'static, Result<Arc<Held>>>>;

#[derive(Default)]
pub struct SharedTable {
    definition: OnceLock<Definition>,
    /// Its inputs can be read only once, so if the use that began is dropped, the next carries on from there.
    rows: OnceLock<Computing>,
}

impl SharedTables {
    fn find(&self, id: Slot) -> Arc<SharedTable> {
        let mut tables = self.0.lock().expect("no holder panics");
        tables.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let table = Arc::default();
            tables.insert(id, Arc::downgrade(&table));
            table
        })
    }
}

impl SharedTable {
    /// For the use `plan`, which may or may not be the one with the input.
    pub fn of(id: Slot, plan: &Plan, inputs: &mut Inputs) -> Result<Arc<Self>> {
        let table = inputs.shared.find(id);
        if let Some(definition) = plan.inputs.first() {
            let mut own = Inputs { lower: &mut *inputs.lower, shared: inputs.shared, operators: Vec::new() };
            let node = Node::whole(definition, &mut own)?;
            table.definition.get_or_init(|| (node, own.operators));
        }
        Ok(table)
    }

    /// The columns at these positions, as these fields.
    pub async fn read(&self, run: &Run, columns: &[(Field, usize)]) -> Result<Held> {
        let (node, inputs) = self.definition.get().ok_or_else(|| Error::internal("a shared subplan has no input"))?;
        let computing = self.rows.get_or_init(|| {
            let (run, node) = (run.another(inputs.clone()), Arc::clone(node));
            async move { Held::of(&run, &node).await.map(Arc::new) }.boxed().shared()
        });
        let slots: Vec<_> = columns.iter().map(|(field, position)| (node.fields[*position].slot, field.slot)).collect();
        Ok(computing.clone().await?.renamed(&slots))
    }
}
