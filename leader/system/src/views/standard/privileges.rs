//! Privileges.

use slipher_catalog::{Grantee, Object};
use slipher_types::SqlType::Varchar;

use crate::definition::{Column, Definition, Extension, column};
use crate::model::GrantRow;
use crate::views::columns::of_grant;
use crate::views::{NAME, text};

const GRANTOR: Column<GrantRow> = of_grant::GRANTOR.named("grantor");
const GRANTEE: Column<GrantRow> = column("grantee", NAME, "Who has it, or PUBLIC.", |row| {
    text(if row.grant.grantee == Grantee::Public { "PUBLIC" } else { &row.grantee })
});
const CATALOG: Column<GrantRow> = of_grant::DATABASE.named("table_catalog");
const SCHEMA: Column<GrantRow> = of_grant::SCHEMA.named("table_schema");
const TABLE: Column<GrantRow> = of_grant::OBJECT.named("table_name");
const GRANTABLE: Column<GrantRow> =
    column("is_grantable", Varchar(3), "YES with the grant option, or else NO.", |row| {
        text(if row.grant.grantable { "YES" } else { "NO" })
    });

pub(super) static TABLES: Definition<GrantRow> = Definition {
    name: "table_privileges",
    doc: "The rows of `svv_relation_privileges`, and the owners' own privileges.",
    rows: |state| {
        let viewer = state.viewer();
        viewer.relations().iter().flat_map(|it| viewer.privileges_on(Object::Relation(it.relation.id()))).collect()
    },
    columns: &[GRANTOR, GRANTEE, CATALOG, SCHEMA, TABLE, of_grant::PRIVILEGE, GRANTABLE],
};

pub(super) static ROLE_TABLES: Extension<GrantRow> = Extension {
    name: "role_table_grants",
    doc: "The same.",
    base: &TABLES,
    columns: &[column("with_hierarchy", Varchar(3), "NO.", |_| text("NO"))],
};

pub(super) static COLUMNS: Definition<GrantRow> = Definition {
    name: "column_privileges",
    doc: "The rows of `svv_column_privileges`.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Column(..))),
    columns: &[GRANTOR, GRANTEE, CATALOG, SCHEMA, TABLE, of_grant::COLUMN, of_grant::PRIVILEGE, GRANTABLE],
};
