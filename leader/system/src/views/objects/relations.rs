//! Tables, views and their columns. Unlike in PostgreSQL's catalogs, late-binding views have columns here.

use std::sync::Arc;

use slipher_types::SqlType::{Boolean, Varchar};

use crate::State;
use crate::definition::{Definition, column};
use crate::model::{Attribute, Entry, Viewer};
use crate::views::columns::{of_column, of_table};
use crate::views::standard::relations::COLUMN_FACTS;
use crate::views::{TEXT, text};

pub(super) static TABLES: Definition<Arc<Entry>> = Definition {
    name: "svv_tables",
    doc: "The tables and views of the current database, with external tables.",
    rows: |state| with_external(state, &state.viewer()),
    columns: &[
        of_table::DATABASE.named("table_catalog"),
        of_table::SCHEMA.named("table_schema"),
        of_table::OWN_NAME,
        column("table_type", Varchar(32), "BASE TABLE, VIEW or EXTERNAL TABLE.", |it| {
            text(of_table::kind(it, "BASE TABLE"))
        }),
        of_table::REMARKS,
    ],
};

pub(super) static ALL_TABLES: Definition<Arc<Entry>> = Definition {
    name: "svv_all_tables",
    doc: "Those of all databases.",
    rows: all_tables,
    columns: &[
        of_table::DATABASE,
        of_table::SCHEMA,
        of_table::OWN_NAME,
        of_table::KIND,
        of_table::GRANTS,
        of_table::REMARKS,
    ],
};

pub(super) static REDSHIFT_TABLES: Definition<Arc<Entry>> = Definition {
    name: "svv_redshift_tables",
    doc: "The same, without external tables.",
    rows: local_tables,
    columns: &[
        of_table::DATABASE,
        of_table::SCHEMA,
        of_table::OWN_NAME,
        of_table::KIND,
        of_table::GRANTS,
        of_table::REMARKS,
        of_table::OWNER,
    ],
};

pub(super) static COLUMNS: Definition<Attribute> = Definition {
    name: "svv_columns",
    doc: "The columns of `svv_tables`. A late-binding view has those that it would have now, and none if it does not bind.",
    rows: |state| state.columns_of(with_external(state, &state.viewer())),
    columns: COLUMN_FACTS,
};

pub(super) static ALL_COLUMNS: Definition<Attribute> = Definition {
    name: "svv_all_columns",
    doc: "The columns of `svv_all_tables`.",
    rows: |state| state.columns_of(all_tables(state)),
    columns: &[
        of_column::DATABASE,
        of_column::SCHEMA,
        of_column::TABLE,
        of_column::OWN_NAME,
        of_column::POSITION,
        of_column::DEFAULT,
        of_column::NULLABLE,
        of_column::TYPE,
        of_column::LENGTH,
        of_column::PRECISION,
        of_column::SCALE,
        of_column::REMARKS,
    ],
};

pub(super) static REDSHIFT_COLUMNS: Definition<Attribute> = Definition {
    name: "svv_redshift_columns",
    doc: "The columns of `svv_redshift_tables`.",
    rows: |state| state.columns_of(local_tables(state)),
    columns: &[
        of_column::DATABASE,
        of_column::SCHEMA,
        of_column::TABLE,
        of_column::OWN_NAME,
        of_column::POSITION,
        of_column::FULL_TYPE,
        of_column::DEFAULT,
        of_column::NULLABLE,
        of_column::ENCODING,
        column("distkey", Boolean, "Whether it is the DISTKEY.", |it| it.is_dist_key().into()),
        of_column::SORT_KEY,
        column("column_acl", TEXT, "What has been granted on it alone.", Attribute::acl),
        of_column::REMARKS,
    ],
};

fn with_external(state: &State, viewer: &Arc<Viewer>) -> Vec<Arc<Entry>> {
    let mut relations = viewer.relations();
    relations.extend(viewer.schemas().iter().flat_map(|schema| state.external_entries(viewer, schema)));
    relations
}

fn all_tables(state: &State) -> Vec<Arc<Entry>> {
    state.viewer().everywhere().iter().flat_map(|viewer| with_external(state, viewer)).collect()
}

fn local_tables(state: &State) -> Vec<Arc<Entry>> {
    state.viewer().everywhere().iter().flat_map(Viewer::relations).collect()
}
