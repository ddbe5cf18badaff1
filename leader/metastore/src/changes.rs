//! What sets one version of a table apart from the one before.

use std::collections::HashMap;

use slipher_catalog::{ExternalColumn, ExternalTable};

/// In words, such as `added humidity double, changed id from bigint to string`.
pub fn changes(before: Option<&ExternalTable>, after: &ExternalTable) -> String {
    let Some(before) = before else { return format!("created with {}", listed(after.all_columns())) };
    let mut old: HashMap<_, _> = before.columns.iter().map(|column| (&column.name, &column.ty)).collect();
    let mut changes = Vec::new();
    for ExternalColumn { name, ty } in &after.columns {
        match old.remove(name) {
            None => changes.push(format!("added {name} {ty}")),
            Some(was) if was != ty => changes.push(format!("changed {name} from {was} to {ty}")),
            Some(_) => {}
        }
    }
    let dropped = before.columns.iter().filter(|column| old.contains_key(&column.name));
    changes.extend(dropped.map(|column| format!("dropped {}", column.name)));
    let others = [
        (before.partition_keys != after.partition_keys, "partition keys"),
        (before.storage.location != after.storage.location, "location"),
        (before.storage.format != after.storage.format, "format"),
        (before.properties != after.properties, "properties"),
    ];
    changes.extend(others.iter().filter(|(differs, _)| *differs).map(|(_, what)| format!("changed the {what}")));
    changes.join(", ")
}

/// Names and types.
pub fn listed<'a>(columns: impl Iterator<Item = &'a ExternalColumn>) -> String {
    columns.map(|column| format!("{} {}", column.name, column.ty)).collect::<Vec<_>>().join(", ")
}
