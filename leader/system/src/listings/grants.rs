//! Privileges.

use slipher_catalog::{Grant, Object};
use slipher_types::SqlType::Varchar;

use super::{Focus, Listing};
use crate::definition::{Column, column};
use crate::model::GrantRow;
use crate::views::columns::of_grant::{
    COLUMN, DATABASE, GRANTEE, GRANTOR, ID, KIND, OBJECT, OPTION, PRIVILEGE, SCHEMA,
};

const OBJECT_KIND: Column<GrantRow> =
    column("object_type", Varchar(16), "DATABASE, SCHEMA, TABLE, COLUMN or FUNCTION.", |row| {
        object_kind(&row.grant).into()
    });
const SCOPE: Column<GrantRow> = OBJECT_KIND.named("privilege_scope");

pub(super) static OBJECTS: Listing<GrantRow> = Listing {
    name: "SHOW GRANTS",
    usage: " [ON {DATABASE | SCHEMA | [TABLE] | FUNCTION | PROCEDURE} name] [FOR {user | ROLE role | PUBLIC}] [LIMIT n]",
    doc: "The privileges on an object, with its owner's, or else all that were granted to a user or a role in the current \
          database.\nA user sees the rows that it would in `svv_relation_privileges`.",
    rows: |_, focus| match focus.object {
        Some(object) => {
            focus.viewer.privileges_on(object).into_iter().filter(|row| is_for(focus, &row.grant)).collect()
        }
        None => focus.viewer.grants(|grant| {
            let is_whole = object_kind(grant).is_some() && !matches!(grant.object, Object::Column(..));
            let is_here = !matches!(grant.object, Object::Database(id) if id != focus.viewer.database);
            is_whole && is_here && is_for(focus, grant)
        }),
    },
    columns: &[
        DATABASE,
        SCHEMA.named("schema_name"),
        OBJECT.named("object_name"),
        OBJECT_KIND,
        PRIVILEGE,
        ID,
        GRANTEE,
        KIND,
        OPTION,
        SCOPE,
        GRANTOR,
    ],
};

pub(super) static COLUMNS: Listing<GrantRow> = Listing {
    name: "SHOW COLUMN GRANTS",
    usage: " ON TABLE [[database.]schema.]table [FOR {user | ROLE role | PUBLIC}] [LIKE pattern] [LIMIT n]",
    doc: "What has been granted on single columns of a table.",
    rows: |_, focus| {
        let table = focus.object.and_then(Object::relation);
        focus
            .viewer
            .grants(|grant| matches!(grant.object, Object::Column(id, _) if Some(id) == table) && is_for(focus, grant))
    },
    columns: &[
        DATABASE,
        SCHEMA.named("schema_name"),
        OBJECT.named("table_name"),
        COLUMN,
        OBJECT_KIND,
        PRIVILEGE,
        ID,
        GRANTEE,
        KIND,
        OPTION,
        SCOPE,
        GRANTOR,
    ],
};

fn is_for(focus: &Focus, grant: &Grant) -> bool {
    focus.grantee.is_none_or(|grantee| grantee == grant.grantee)
}

fn object_kind(grant: &Grant) -> Option<&'static str> {
    match grant.object {
        Object::Database(_) => Some("DATABASE"),
        Object::Schema(_) => Some("SCHEMA"),
        Object::Relation(_) => Some("TABLE"),
        Object::Column(..) => Some("COLUMN"),
        Object::Routine(_) => Some("FUNCTION"),
        _ => None,
    }
}
