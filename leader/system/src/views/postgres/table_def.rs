use std::sync::Arc;

use slipher_catalog::{Column, Encoding, Object, Privilege, Relation, Schema, TableLayout};
use slipher_types::SqlType::{Boolean, Integer, Varchar};
use slipher_types::Value;

use crate::State;
use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

pub(super) struct ColumnDef {
    schema: Arc<Schema>,
    relation: Relation,
    position: usize,
}

pub(super) static VIEW: Definition<ColumnDef> = Definition {
    name: "pg_table_def",
    doc: "The columns of the tables and views in the schemas of the search path, and of the session's temporary ones.",
    rows: columns,
    columns: &[
        column("schemaname", NAME, "The table's schema.", |def| text(&def.schema.name)),
        column("tablename", NAME, "Its name.", |def| text(def.relation.name())),
        column("column", NAME, "The column's name.", |def| text(&def.column().name)),
        column("type", Varchar(256), "Its type.", |def| Value::Text(def.column().ty.to_string())),
        column(
            "encoding",
            Varchar(32),
            "Its ENCODE, or else the one that Redshift would start with. RAW is `none`.",
            |def| {
                let shown =
                    def.layout().map(|_| def.column().encoding.shown(def.column().ty, def.sort_position() != 0));
                text(shown.filter(|shown| *shown != Encoding::Raw).map_or("none", Encoding::name))
            },
        ),
        column("distkey", Boolean, "Whether it is the DISTKEY.", |def| {
            def.layout().is_some_and(|layout| layout.dist_key() == Some(def.column())).into()
        }),
        column(
            "sortkey",
            Integer,
            "Its place in the sort key, or 0. In an interleaved key, odd places are negative.",
            |def| int(def.sort_position()),
        ),
        column("notnull", Boolean, "Whether it is NOT NULL.", |def| def.column().not_null.into()),
    ],
};

fn columns(state: &State) -> Vec<ColumnDef> {
    let catalog = state.catalog;
    let own = catalog.user(state.user).map_or("", |user| &user.name);
    let on_path = |schema: &Schema| {
        state.search_path.iter().any(|name| schema.name == if name == "$user" { own } else { name })
            && catalog.allows(state.user, Privilege::Usage, Object::Schema(schema.id))
    };
    let mut defs = Vec::new();
    for schema in state.schemas().filter(|schema| schema.is_temporary() || on_path(schema)) {
        for relation in catalog.relations(schema.id) {
            let def = |position| ColumnDef { schema: schema.clone(), relation: relation.clone(), position };
            defs.extend((0..relation.columns().len()).map(def));
        }
    }
    defs
}

impl ColumnDef {
    fn column(&self) -> &Column {
        &self.relation.columns()[self.position]
    }

    fn layout(&self) -> Option<&TableLayout> {
        if let Relation::Table(table) = &self.relation { Some(&table.layout) } else { None }
    }

    fn sort_position(&self) -> i32 {
        let Some(layout) = self.layout() else { return 0 };
        let place = (1..).zip(&layout.sort_key).find(|(_, id)| **id == self.column().id).map_or(0, |(place, _)| place);
        if layout.interleaved && place % 2 == 1 { -place } else { place }
    }
}
