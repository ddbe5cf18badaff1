//! Grouping sets. Each is aggregated from the smallest result so far whose set contains it.

use std::cmp::Reverse;

use slipher_error::Result;
use slipher_plan::{Aggregate, AggregateCall, Expr, Field, GroupingSets, Slot};
use slipher_types::Value;

use crate::aggregate;
use crate::held::Held;
use crate::node::{Kind, Node};
use crate::run::{Demand, Downstream, Run};
use crate::sink::Sink;
use crate::step::{Step, StepSpec};

/// The rows of one set, in the operator's own slots.
struct Level {
    set: Vec<usize>,
    rows: Held,
}

pub async fn feed<S: Sink>(
    run: &Run,
    node: &Node,
    spec: &GroupingSets,
    input: &Node,
    steps: Downstream,
    sinks: &mut Vec<S>,
) -> Result<()> {
    let Aggregate { groups, calls } = &spec.aggregate;
    let finest = Held::of(run, input).await?;
    let arguments = calls.iter().map(|(slot, call)| (*slot, &call.args[0]));
    let columns = groups.iter().map(|(slot, key)| (*slot, key)).chain(arguments);
    let slots: Vec<_> = columns.map(|(slot, from)| (from.as_column().expect("it is planned"), slot)).collect();
    let mut levels = vec![Level { set: (0..groups.len()).collect(), rows: finest.renamed(&slots) }];

    let mut sets: Vec<_> = spec.sets.iter().enumerate().collect();
    sets.sort_by_key(|(_, set)| Reverse(set.len()));
    for (number, set) in sets {
        let containing = levels.iter().filter(|level| set.iter().all(|key| level.set.contains(key)));
        let parent =
            containing.min_by_key(|level| (level.set != *set, level.rows.rows())).expect("the finest has all keys");
        let mut rows = parent.rows.clone();
        if parent.set != *set {
            // A guess. Each key that is dropped merges some groups.
            let estimated_rows = rows.rows() as f64 / 4.0;
            let source = Node { id: node.id, estimated_rows, kind: Kind::Held(rows), fields: Vec::new() };
            let groups = aggregate::run(run, &source, &regrouping(spec, set), &source, Demand::default()).await?;
            rows = groups.into_held(run).await?;
            levels.push(Level { set: set.clone(), rows: rows.clone() });
        }
        let step = Step::Project { computed: constants(spec, number).into(), outputs: node.slots().into() };
        let own = vec![StepSpec { counts_for: Some(node.id), step }, Step::Split.into()];
        run.pump(rows.source(), [steps.clone(), own].concat(), sinks).await?;
    }
    Ok(())
}

/// Makes the rows of `set` from those of a set that contains it.
fn regrouping(spec: &GroupingSets, set: &[usize]) -> Aggregate {
    let key = |(slot, key): &(Slot, Expr)| (*slot, Expr::column(*slot, key.ty));
    let call = |(slot, call): &(Slot, AggregateCall)| {
        (*slot, AggregateCall { args: vec![Field { slot: *slot, ty: call.ty }.expr()], ..call.clone() })
    };
    Aggregate {
        groups: set.iter().map(|position| key(&spec.aggregate.groups[*position])).collect(),
        calls: spec.aggregate.calls.iter().map(call).collect(),
    }
}

/// The number of a set, and NULL for the keys that it lacks.
fn constants(spec: &GroupingSets, number: usize) -> Vec<(Slot, Expr)> {
    let keys = spec.aggregate.groups.iter().enumerate();
    let lacking = keys.filter(|(position, _)| !spec.sets[number].contains(position));
    let nulls = lacking.map(|(_, (slot, key))| (*slot, Expr::literal(Value::Null, key.ty)));
    nulls.chain([(spec.number, Expr::literal(number as i64, spec.number().ty))]).collect()
}
