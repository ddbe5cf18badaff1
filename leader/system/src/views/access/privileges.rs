//! What has been granted in the current database.

use slipher_catalog::Object;
use slipher_types::SqlType::{Integer, Varchar};
use slipher_types::Value;

use crate::definition::{Definition, column};
use crate::model::GrantRow;
use crate::views::columns::of_grant::{COLUMN, GRANTEE, ID, KIND, OBJECT, OPTION, PRIVILEGE, SCHEMA};
use crate::views::{NAME, TEXT, int, text};

pub(super) static RELATIONS: Definition<GrantRow> = Definition {
    name: "svv_relation_privileges",
    doc: "Grants on the tables and views of the current database. Superusers see all, and others the grants on what they \
          own,\nand those that they made or benefit from.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Relation(_))),
    columns: &[SCHEMA, OBJECT, PRIVILEGE, ID, GRANTEE, KIND, OPTION],
};

pub(super) static COLUMNS: Definition<GrantRow> = Definition {
    name: "svv_column_privileges",
    doc: "Like `svv_relation_privileges`, for columns.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Column(..))),
    columns: &[SCHEMA, OBJECT, COLUMN, PRIVILEGE, ID, GRANTEE, KIND],
};

pub(super) static SCHEMAS: Definition<GrantRow> = Definition {
    name: "svv_schema_privileges",
    doc: "Like `svv_relation_privileges`, for schemas.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Schema(_))),
    columns: &[SCHEMA, PRIVILEGE, ID, GRANTEE, KIND, OPTION],
};

pub(super) static DATABASES: Definition<GrantRow> = Definition {
    name: "svv_database_privileges",
    doc: "Like `svv_relation_privileges`, for all databases.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Database(_))),
    columns: &[OBJECT.named("database_name"), PRIVILEGE, ID, GRANTEE, KIND, OPTION],
};

pub(super) static ROUTINES: Definition<GrantRow> = Definition {
    name: "svv_function_privileges",
    doc: "Like `svv_relation_privileges`, for functions and procedures.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Routine(_))),
    columns: &[
        SCHEMA,
        OBJECT.named("function_name"),
        column("argument_types", TEXT, "The types of its inputs.", |row| text(&row.part)),
        PRIVILEGE,
        ID,
        GRANTEE,
        KIND,
        OPTION,
    ],
};

pub(super) static DEFAULTS: Definition<GrantRow> = Definition {
    name: "svv_default_privileges",
    doc: "Like `svv_relation_privileges`, for what ALTER DEFAULT PRIVILEGES has granted.",
    rows: |state| state.viewer().grants(|grant| matches!(grant.object, Object::Defaults(_))),
    columns: &[
        column("schema_name", NAME, "The schema. NULL for all.", |row| row.schema.as_deref().into()),
        column("object_type", Varchar(16), "RELATION, FUNCTION or PROCEDURE.", |row| text(&row.part)),
        column("owner_id", Integer, "The user whose new objects it covers.", |row| match row.grant.object {
            Object::Defaults(defaults) => int(defaults.owner.0),
            _ => Value::Null,
        }),
        column("owner_name", NAME, "Its name.", |row| text(&row.name)),
        column("owner_type", Varchar(8), "user.", |_| text("user")),
        PRIVILEGE,
        ID.named("grantee_id"),
        KIND.named("grantee_type"),
        GRANTEE.named("grantee_name"),
        OPTION,
    ],
};
