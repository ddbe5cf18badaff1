//! Keys.

use slipher_types::SqlType::{Integer, Varchar};

use crate::State;
use crate::definition::{Column, Definition, column};
use crate::model::{Key, KeyColumn};
use crate::views::columns::of_key_column;
use crate::views::{NAME, int, text};

const CATALOG: Column<Key> =
    column("constraint_catalog", NAME, "The database.", |key| text(key.table.viewer.database_name()));
const SCHEMA: Column<Key> = column("constraint_schema", NAME, "The schema.", |key| text(&key.table.schema.name));
const KEY: Column<Key> = column("constraint_name", NAME, "The key.", |key| text(key.name()));
const NO: Column<Key> = column("is_deferrable", Varchar(3), "NO.", |_| text("NO"));
const NO_ACTION: Column<Key> = column("update_rule", Varchar(16), "NO ACTION.", |_| text("NO ACTION"));

pub(super) static KEYS: Definition<Key> = Definition {
    name: "table_constraints",
    doc: "Primary, unique and foreign keys.",
    rows: |state| state.viewer().keys(),
    columns: &[
        CATALOG,
        SCHEMA,
        KEY,
        CATALOG.named("table_catalog"),
        SCHEMA.named("table_schema"),
        column("table_name", NAME, "Its table.", |key| text(&key.table.name)),
        column("constraint_type", Varchar(16), "PRIMARY KEY, UNIQUE or FOREIGN KEY.", |key| text(key.kind())),
        NO,
        NO.named("initially_deferred"),
    ],
};

pub(super) static KEY_COLUMNS: Definition<KeyColumn> = Definition {
    name: "key_column_usage",
    doc: "Their columns.",
    rows: key_columns,
    columns: &[
        of_key_column::DATABASE.named("constraint_catalog"),
        of_key_column::SCHEMA.named("constraint_schema"),
        of_key_column::KEY,
        of_key_column::DATABASE.named("table_catalog"),
        of_key_column::SCHEMA.named("table_schema"),
        of_key_column::TABLE,
        of_key_column::OWN_NAME,
        of_key_column::POSITION.named("ordinal_position"),
        column(
            "position_in_unique_constraint",
            Integer,
            "For a foreign key, its position in the key it refers to.",
            |it| {
                let place = it.key.target().and_then(|target| {
                    target.key?.columns.iter().position(|id| Some(id) == target.columns.get(it.position))
                });
                place.map(|place| int(place as u64 + 1)).into()
            },
        ),
    ],
};

pub(super) static USED_COLUMNS: Definition<KeyColumn> = Definition {
    name: "constraint_column_usage",
    doc: "The same, but for a foreign key the columns that it refers to.",
    rows: key_columns,
    columns: &[
        of_key_column::DATABASE.named("table_catalog"),
        column("table_schema", NAME, "The column's schema.", |it| {
            text(it.key.target().map_or(&it.key.table.schema.name, |target| &target.schema.name))
        }),
        column("table_name", NAME, "Its table.", |it| {
            text(it.key.target().map_or(&it.key.table.name, |target| target.table.name()))
        }),
        column("column_name", NAME, "Its name.", |it| it.target_name().or(it.name()).into()),
        of_key_column::DATABASE.named("constraint_catalog"),
        of_key_column::SCHEMA.named("constraint_schema"),
        of_key_column::KEY,
    ],
};

pub(super) static REFERENCES: Definition<Key> = Definition {
    name: "referential_constraints",
    doc: "Foreign keys.",
    rows: |state| state.viewer().keys().into_iter().filter(Key::is_foreign).collect(),
    columns: &[
        CATALOG,
        SCHEMA,
        KEY,
        CATALOG.named("unique_constraint_catalog"),
        column("unique_constraint_schema", NAME, "The schema of the key that it refers to.", |key| {
            key.target().map(|target| target.schema.name.as_str()).into()
        }),
        column("unique_constraint_name", NAME, "Its name.", |key| {
            key.target().and_then(|it| it.key?.name.as_deref()).into()
        }),
        column("match_option", Varchar(8), "NONE.", |_| text("NONE")),
        NO_ACTION,
        NO_ACTION.named("delete_rule"),
    ],
};

fn key_columns(state: &State) -> Vec<KeyColumn> {
    state.viewer().keys().into_iter().flat_map(Key::into_columns).collect()
}
