use std::sync::Arc;

use slipher_catalog::{DistStyle, Object, Overlaps, Privilege, Relation, Schema, Segment, SegmentData, TableLayout};
use slipher_types::SqlType::{self, BigInt, Integer, Varchar};
use slipher_types::Value;

use crate::State;
use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

pub(super) struct TableInfo {
    database: String,
    schema: Arc<Schema>,
    layout: Arc<TableLayout>,
    segments: Vec<Arc<Segment>>,
}

pub(super) static VIEW: Definition<TableInfo> = Definition {
    name: "svv_table_info",
    doc: "The tables of the current database that the user may read. As on Redshift, empty tables are left out.",
    rows: tables,
    columns: &[
        column("database", NAME, "The table's database.", |table| text(&table.database)),
        column("schema", NAME, "Its schema.", |table| text(&table.schema.name)),
        column("table_id", Integer, "Its id.", |table| int(table.layout.id.0)),
        column("table", NAME, "Its name.", |table| text(&table.layout.name)),
        column(
            "diststyle",
            Varchar(133),
            "`AUTO(ALL)` while small, then `AUTO(EVEN)`; `EVEN`, `KEY(column)` or `ALL`.",
            dist_style,
        ),
        column("sortkey1", NAME, "The first column of its sort key, or `INTERLEAVED`.", |table| {
            let first = table.layout.sort_key.first().and_then(|id| table.layout.column(*id));
            first.map(|column| if table.layout.interleaved { "INTERLEAVED" } else { &column.name }).into()
        }),
        column("sortkey_num", Integer, "The columns in its sort key.", |table| int(table.layout.sort_key.len() as u64)),
        column("size", BigInt, "Its stored size in MB, rounded up.", |table| int(table.sum(bytes).div_ceil(1 << 20))),
        column(
            "unsorted",
            SqlType::decimal(5, 2),
            "The percentage of rows in segments whose sort keys overlap those of a larger one. NULL without a sort key.",
            unsorted,
        ),
        column("tbl_rows", SqlType::decimal(38, 0), "Its rows, with deleted ones that are still stored.", |table| {
            int(table.sum(|segment| segment.rows.into()))
        }),
        column(
            "estimated_visible_rows",
            SqlType::decimal(38, 0),
            "Its rows that are not deleted. The count is exact.",
            |table| int(table.sum(live_rows)),
        ),
        column(
            "stats_off",
            SqlType::decimal(5, 2),
            "The percentage of the rows in its statistics that are deleted.",
            |table| {
                int(table.sum(|segment| segment.deleted_rows().into()) * 100 * 100
                    / table.sum(|segment| segment.rows.into()))
            },
        ),
        column("segments", BigInt, "Its segments.", |table| int(table.sum(|_| 1))),
        column(
            "inline_segments",
            BigInt,
            "Those of them that are small writes, not yet flushed to the store.",
            |table| int(table.sum(|segment| matches!(segment.data, SegmentData::Inline(_)).into())),
        ),
    ],
};

fn tables(state: &State) -> Vec<TableInfo> {
    let catalog = state.catalog;
    let Some(database) = catalog.database(state.database) else { return Vec::new() };
    let describe = |schema: &Arc<Schema>, relation: &Relation| {
        let id = relation.id();
        let shown = catalog.row_count(id) > 0 && catalog.allows(state.user, Privilege::Select, Object::Relation(id));
        catalog.table(id).filter(|_| shown).map(|table| TableInfo {
            database: database.name.clone(),
            schema: schema.clone(),
            layout: table.layout.clone(),
            segments: catalog.segments(id).cloned().collect(),
        })
    };
    let schemas = state.schemas();
    schemas.flat_map(|schema| catalog.relations(schema.id).filter_map(|relation| describe(schema, relation))).collect()
}

impl TableInfo {
    fn sum(&self, measure: fn(&Segment) -> u64) -> u64 {
        self.segments.iter().map(|segment| measure(segment)).sum()
    }
}

fn bytes(segment: &Segment) -> u64 {
    match &segment.data {
        SegmentData::File { bytes, .. } => *bytes,
        SegmentData::Inline(bytes) => bytes.len() as u64,
    }
}

fn dist_style(table: &TableInfo) -> Value {
    match table.layout.dist_style {
        DistStyle::Auto if table.sum(|segment| segment.live_rows().into()) <= TableLayout::AUTO_ALL_ROWS => {
            text("AUTO(ALL)")
        }
        DistStyle::Auto => text("AUTO(EVEN)"),
        DistStyle::Even => text("EVEN"),
        DistStyle::All => text("ALL"),
        DistStyle::Key(_) => {
            table.layout.dist_key().map_or(Value::Null, |key| Value::Text(format!("KEY({})", key.name)))
        }
    }
}

fn unsorted(table: &TableInfo) -> Value {
    if table.layout.sort_key.is_empty() {
        return Value::Null;
    }
    let unsorted = Overlaps::of(&table.layout, &table.segments).unsorted;
    int(unsorted.iter().map(|segment| live_rows(segment)).sum::<u64>() * 100 * 100 / table.sum(live_rows))
}

fn live_rows(segment: &Segment) -> u64 {
    segment.live_rows().into()
}
