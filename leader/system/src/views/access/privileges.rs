//! What has been granted in the current database.

use slipher_catalog::{Catalog, DatabaseId, DefaultsKind, Grant, Grantee, Object, Privilege, SchemaId};
use slipher_types::SqlType::{Boolean, Integer, Varchar};

use crate::State;
use crate::definition::{Column, Definition, column};
use crate::views::{NAME, int, text};

pub(super) struct Row {
    grant: Grant,
    /// The grantee's id, name and kind.
    grantee: (u32, String, &'static str),
    schema: Option<String>,
    /// The relation, or the user whose defaults they are.
    subject: (u32, String),
    /// The column, or the kind of object that the defaults are for.
    part: String,
}

const SCHEMA: Column<Row> = column("namespace_name", NAME, "The schema.", |row| row.schema.as_deref().into());
const RELATION: Column<Row> = column("relation_name", NAME, "The table or view.", |row| text(&row.subject.1));
const PRIVILEGE: Column<Row> =
    column("privilege_type", Varchar(32), "The privilege.", |row| text(row.grant.privilege.name()));
const ID: Column<Row> = column("identity_id", Integer, "The grantee's id, or 0 for PUBLIC.", |row| int(row.grantee.0));
const GRANTEE: Column<Row> = column("identity_name", NAME, "Its name.", |row| text(&row.grantee.1));
const KIND: Column<Row> =
    column("identity_type", Varchar(8), "user, group, role or public.", |row| text(row.grantee.2));
const OPTION: Column<Row> =
    column("admin_option", Boolean, "Whether it has the grant option.", |row| row.grant.grantable.into());

pub(super) static RELATIONS: Definition<Row> = Definition {
    name: "svv_relation_privileges",
    doc: "Grants on the tables and views of the current database. Superusers see all, and others the grants on what they \
          own,\nand those that they made or benefit from.",
    rows: |state| rows(state, |object| matches!(object, Object::Relation(_))),
    columns: &[SCHEMA, RELATION, PRIVILEGE, ID, GRANTEE, KIND, OPTION],
};

pub(super) static COLUMNS: Definition<Row> = Definition {
    name: "svv_column_privileges",
    doc: "Like `svv_relation_privileges`, for columns.",
    rows: |state| rows(state, |object| matches!(object, Object::Column(..))),
    columns: &[
        SCHEMA,
        RELATION,
        column("column_name", NAME, "The column.", |row| text(&row.part)),
        PRIVILEGE,
        ID,
        GRANTEE,
        KIND,
    ],
};

pub(super) static SCHEMAS: Definition<Row> = Definition {
    name: "svv_schema_privileges",
    doc: "Like `svv_relation_privileges`, for schemas.",
    rows: |state| rows(state, |object| matches!(object, Object::Schema(_))),
    columns: &[SCHEMA, PRIVILEGE, ID, GRANTEE, KIND, OPTION],
};

pub(super) static DEFAULTS: Definition<Row> = Definition {
    name: "svv_default_privileges",
    doc: "Like `svv_relation_privileges`, for what ALTER DEFAULT PRIVILEGES has granted.",
    rows: |state| rows(state, |object| matches!(object, Object::Defaults(_))),
    columns: &[
        column("schema_name", NAME, "The schema. NULL for all.", |row| row.schema.as_deref().into()),
        column("object_type", Varchar(16), "RELATION, FUNCTION or PROCEDURE.", |row| text(&row.part)),
        column("owner_id", Integer, "The user whose new objects it covers.", |row| int(row.subject.0)),
        column("owner_name", NAME, "Its name.", |row| text(&row.subject.1)),
        column("owner_type", Varchar(8), "user.", |_| text("user")),
        PRIVILEGE,
        column("grantee_id", Integer, "The grantee's id, or 0 for PUBLIC.", |row| int(row.grantee.0)),
        column("grantee_type", Varchar(8), "user, group, role or public.", |row| text(row.grantee.2)),
        column("grantee_name", NAME, "Its name.", |row| text(&row.grantee.1)),
        OPTION,
    ],
};

fn rows(state: &State, listed: fn(Object) -> bool) -> Vec<Row> {
    let (catalog, user) = (state.catalog, state.user);
    let teams = catalog.teams_of(Grantee::User(user));
    let visible = |grant: &&Grant| {
        let benefits = match grant.grantee {
            Grantee::Public => grant.privilege != Privilege::NoExecute,
            Grantee::User(id) => id == user,
            Grantee::Team(id) => teams.contains(&id),
        };
        benefits
            || grant.grantor == Some(user)
            || grant.grantee != Grantee::Public && catalog.allows(user, Privilege::Own, grant.object)
    };
    let grants = catalog.grants().filter(|grant| listed(grant.object)).filter(visible);
    grants.filter_map(|grant| describe(catalog, state.database, *grant)).collect()
}

/// `None` if the grant is in another database.
fn describe(catalog: &Catalog, database: DatabaseId, grant: Grant) -> Option<Row> {
    let (schema, subject, part): (Option<SchemaId>, _, &str) = match grant.object {
        Object::Schema(id) => (Some(id), Default::default(), ""),
        Object::Defaults(defaults) if defaults.database == database => {
            let kind = match defaults.kind {
                DefaultsKind::Tables => "RELATION",
                DefaultsKind::Functions => "FUNCTION",
                DefaultsKind::Procedures => "PROCEDURE",
            };
            (defaults.schema, (defaults.owner.0, catalog.user(defaults.owner)?.name.clone()), kind)
        }
        object => {
            let relation = catalog.relation(object.relation()?)?;
            let column = relation.columns().iter().find(|column| object == Object::Column(relation.id(), column.id));
            (
                Some(relation.schema()),
                (relation.id().0, relation.name().to_owned()),
                column.map_or("", |column| &column.name),
            )
        }
    };
    let schema = match schema {
        Some(id) => Some(catalog.schema(id).filter(|schema| schema.database == database)?.name.clone()),
        None => None,
    };
    let grantee = match grant.grantee {
        Grantee::Public => (0, "public".to_owned(), "public"),
        Grantee::User(id) => (id.0, catalog.user(id)?.name.clone(), "user"),
        Grantee::Team(id) => catalog.team(id).map(|team| (id.0, team.name.clone(), team.kind.name()))?,
    };
    Some(Row { grant, grantee, schema, subject, part: part.to_owned() })
}
