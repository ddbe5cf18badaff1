use slipher_types::SqlType::{Boolean, Integer, Varchar};
use slipher_types::Value;

use crate::definition::{Definition, column};
use crate::model::{Attribute, Entry, Kind};
use crate::views::{NAME, int, text};

pub(super) static VIEW: Definition<Attribute> = Definition {
    name: "pg_table_def",
    doc: "The columns of the tables and views in the schemas of the search path, and of the session's temporary ones.",
    rows: |state| {
        let viewer = state.viewer();
        let relations = viewer.relations().into_iter();
        let on_path = relations.filter(|entry| entry.kind != Kind::SystemView && viewer.is_on_path(entry.schema.id));
        on_path.flat_map(Entry::attributes).collect()
    },
    columns: &[
        column("schemaname", NAME, "The table's schema.", |it| text(&it.entry.schema.name)),
        column("tablename", NAME, "Its name.", |it| text(&it.entry.name)),
        column("column", NAME, "The column's name.", |it| text(&it.column().name)),
        column("type", Varchar(256), "Its type.", |it| Value::Text(it.column().ty.to_string())),
        column(
            "encoding",
            Varchar(32),
            "Its ENCODE, or else the one that Redshift would start with. RAW is `none`.",
            |it| text(it.encoding()),
        ),
        column("distkey", Boolean, "Whether it is the DISTKEY.", |it| it.is_dist_key().into()),
        column(
            "sortkey",
            Integer,
            "Its place in the sort key, or 0. In an interleaved key, odd places are negative.",
            |it| int(it.sort_position()),
        ),
        column("notnull", Boolean, "Whether it is NOT NULL.", |it| it.column().not_null.into()),
    ],
};
