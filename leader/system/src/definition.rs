//! How a view is declared.

use slipher_binder::{ResultColumn, SystemView};
use slipher_types::{SqlType, Value};

use crate::State;

/// Views that share a section of the manual.
pub(crate) struct Family {
    pub title: &'static str,
    pub views: &'static [&'static dyn View],
}

impl Family {
    pub const fn new(title: &'static str, views: &'static [&'static dyn View]) -> Self {
        Self { title, views }
    }
}

pub(crate) struct Definition<Row: 'static> {
    pub name: &'static str,
    pub doc: &'static str,
    /// Only those that the state's user may see.
    pub rows: fn(&State) -> Vec<Row>,
    pub columns: &'static [Column<Row>],
}

pub(crate) struct Column<Row> {
    name: &'static str,
    ty: SqlType,
    doc: &'static str,
    value: fn(&Row) -> Value,
}

pub(crate) const fn column<Row>(
    name: &'static str,
    ty: SqlType,
    doc: &'static str,
    value: fn(&Row) -> Value,
) -> Column<Row> {
    Column { name, ty, doc, value }
}

/// A [`Definition`] of any kind of row.
pub(crate) trait View: Sync {
    fn name(&self) -> &'static str;

    fn read(&self, state: &State) -> SystemView;

    /// Its section of the manual.
    fn documentation(&self) -> String;
}

impl<Row> View for Definition<Row> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn read(&self, state: &State) -> SystemView {
        let values = |row: &Row| self.columns.iter().map(|column| (column.value)(row)).collect();
        SystemView {
            columns: self
                .columns
                .iter()
                .map(|column| ResultColumn { name: column.name.into(), ty: column.ty })
                .collect(),
            rows: (self.rows)(state).iter().map(values).collect(),
        }
    }

    fn documentation(&self) -> String {
        let line = |column: &Column<Row>| format!("| `{}` | {} | {} |\n", column.name, column.ty, column.doc);
        let columns: String = self.columns.iter().map(line).collect();
        format!("\n### {}\n\n{}\n\n| Column | Type | Meaning |\n|---|---|---|\n{columns}", self.name, self.doc)
    }
}
