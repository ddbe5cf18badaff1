use slipher_types::SqlType::{self, Boolean};

use crate::definition::{Definition, column};
use crate::views::{NAME, text};

pub(super) struct Row {
    name: String,
    value: String,
    is_set: bool,
    doc: &'static str,
}

pub(super) static VIEW: Definition<Row> = Definition {
    name: "sys_cluster_parameters",
    doc: "Every cluster parameter, and the session settings that `ALTER CLUSTER SET` has given a default.",
    rows: |state| {
        let stored = slipher_parameters::stored(state.catalog).unwrap_or_default();
        let unset = slipher_parameters::ALL.iter().filter(|known| !stored.iter().any(|(name, _)| name == known.name()));
        let unset: Vec<_> = unset.map(|known| row(known.name().into(), known.default().into(), false)).collect();
        let mut rows: Vec<_> = stored.into_iter().map(|(name, value)| row(name, value, true)).chain(unset).collect();
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        rows
    },
    columns: &[
        column("name", NAME, "The parameter or setting.", |row| text(&row.name)),
        column("value", SqlType::VARCHAR_MAX, "Its value now.", |row| text(&row.value)),
        column("is_default", Boolean, "Whether it was never set, or has been reset.", |row| (!row.is_set).into()),
        column("description", SqlType::Varchar(1024), "What it means.", |row| text(row.doc)),
    ],
};

fn row(name: String, value: String, is_set: bool) -> Row {
    let doc = slipher_parameters::find(&name).map_or("A setting's value in new sessions.", |known| known.doc());
    Row { name, value, is_set, doc }
}
