//! Users, groups and roles.

use std::collections::BTreeSet;
use std::sync::Arc;

use slipher_catalog::{Defaults, DefaultsKind, Grant, Grantee, Object, Privilege, Team, TeamKind, User};
use slipher_types::SqlType::{self, Boolean, Integer, TimestampTz, Varchar};
use slipher_types::Value;
use slipher_types::postgres::CatalogType::{IntegerArray, TextArray};

use super::{LETTER, OID};
use crate::State;
use crate::definition::{Definition, Extension, always, column, never, zero};
use crate::model::Viewer;
use crate::views::access::visible_roles;
use crate::views::{ACL, NAME, TEXTS, array, int, text};

pub(super) static USERS: Definition<User> = Definition {
    name: "pg_user",
    doc: "The cluster's users.",
    rows: users,
    columns: &[
        column("usename", NAME, "The user's name.", |user| text(&user.name)),
        column("usesysid", Integer, "Its id.", |user| int(user.id.0)),
        column("usecreatedb", Boolean, "Whether it may create databases.", |user| creates_databases(user).into()),
        column("usesuper", Boolean, "Whether it is a superuser.", |user| user.superuser.into()),
        column("usecatupd", Boolean, "False, as no one may write to the catalogs.", |_| false.into()),
        column("passwd", Varchar(8), "Always `********`.", |_| text("********")),
        column("valuntil", TimestampTz, "When its password expires.", |user| user.valid_until.into()),
        column("useconfig", TEXTS, "Its default settings. Only it and superusers see them.", |user| {
            let settings = user.defaults.iter().map(|(name, value)| format!("{name}={value}"));
            (!user.defaults.is_empty()).then(|| array(settings, TextArray)).into()
        }),
    ],
};

pub(super) static USER_INFO: Extension<User> = Extension {
    name: "pg_user_info",
    doc: "Redshift's view of the same.",
    base: &USERS,
    columns: &[column("useconnlimit", Varchar(16), "Its CONNECTION LIMIT, or UNLIMITED.", |user| {
        user.connection_limit.map_or(text("UNLIMITED"), |limit| Value::Text(limit.to_string()))
    })],
};

pub(super) static GROUPS: Definition<(Arc<Team>, Vec<u32>)> = Definition {
    name: "pg_group",
    doc: "The cluster's groups.",
    rows: |state| {
        let members = |group: &Team| state.catalog.grants_on(Object::Team(group.id)).filter_map(member).collect();
        state.catalog.teams(TeamKind::Group).map(|group| (group.clone(), members(group))).collect()
    },
    columns: &[
        column("groname", NAME, "The group's name.", |(group, _)| text(&group.name)),
        column("grosysid", Integer, "Its id.", |(group, _)| int(group.id.0)),
        column("grolist", SqlType::Catalog(IntegerArray), "Its members' ids, or NULL.", |(_, members)| {
            (!members.is_empty()).then(|| array(members, IntegerArray)).into()
        }),
    ],
};

pub(super) struct Role {
    oid: u32,
    name: String,
    user: Option<User>,
}

pub(super) static ROLES: Definition<Role> = Definition {
    name: "pg_roles",
    doc: "Users, groups, and the roles of `svv_roles`.",
    rows: |state| {
        let users = users(state).into_iter().map(|it| Role { oid: it.id.0, name: it.name.clone(), user: Some(it) });
        users.chain(teams(state).iter().map(|it| Role { oid: it.id.0, name: it.name.clone(), user: None })).collect()
    },
    columns: &[
        column("oid", OID, "The id.", |role| int(role.oid)),
        column("rolname", NAME, "The name.", |role| text(&role.name)),
        column("rolsuper", Boolean, "Whether it is a superuser.", is_superuser),
        always("rolinherit"),
        column("rolcreaterole", Boolean, "The same.", is_superuser),
        column("rolcreatedb", Boolean, "Whether it may create databases.", |role| {
            role.user.as_ref().is_some_and(creates_databases).into()
        }),
        column("rolcanlogin", Boolean, "Whether it is a user.", |role| role.user.is_some().into()),
        never("rolreplication"),
        column("rolconnlimit", Integer, "Its CONNECTION LIMIT, or -1.", |role| {
            role.user.as_ref().and_then(|user| user.connection_limit).map_or(int(-1), int)
        }),
        column("rolvaliduntil", TimestampTz, "When its password expires.", |role| {
            role.user.as_ref().and_then(|user| user.valid_until).into()
        }),
    ],
};

pub(super) struct Membership {
    team: u32,
    member: u32,
    admin: bool,
}

pub(super) static MEMBERS: Definition<Membership> = Definition {
    name: "pg_auth_members",
    doc: "Who is in each group, and who holds each role. Only superusers see the roles of other users.",
    rows: memberships,
    columns: &[
        column("roleid", OID, "The group or role.", |row| int(row.team)),
        column("member", OID, "The user or role that is in it.", |row| int(row.member)),
        zero("grantor", OID),
        column("admin_option", Boolean, "Whether the member may grant it.", |row| row.admin.into()),
    ],
};

pub(super) static DEFAULT_PRIVILEGES: Definition<(Arc<Viewer>, Defaults)> = Definition {
    name: "pg_default_acl",
    doc: "What ALTER DEFAULT PRIVILEGES has granted, as in `svv_default_privileges`.",
    rows: |state| {
        let viewer = state.viewer();
        let grants = viewer.grants(|grant| matches!(grant.object, Object::Defaults(_)));
        let all =
            grants.iter().filter_map(|row| if let Object::Defaults(it) = row.grant.object { Some(it) } else { None });
        all.collect::<BTreeSet<_>>().into_iter().map(|defaults| (viewer.clone(), defaults)).collect()
    },
    columns: &[
        column("defacluser", Integer, "The user whose new objects it covers.", |(_, it)| int(it.owner.0)),
        column("defaclrole", OID, "The same.", |(_, it)| int(it.owner.0)),
        column("defaclnamespace", OID, "The schema, or 0 for all.", |(_, it)| int(it.schema.map_or(0, |id| id.0))),
        column("defaclobjtype", LETTER, "`r` relations, `f` functions or `p` procedures.", |(_, it)| {
            text(match it.kind {
                DefaultsKind::Tables => "r",
                DefaultsKind::Functions => "f",
                DefaultsKind::Procedures => "p",
            })
        }),
        column("defaclacl", ACL, "What they start with.", |(viewer, it)| viewer.acl(Object::Defaults(*it))),
    ],
};

fn users(state: &State) -> Vec<User> {
    let shown = |user: &Arc<User>| match state.is_superuser() || user.id == state.user {
        true => User::clone(user),
        false => User { defaults: Default::default(), ..User::clone(user) },
    };
    state.catalog.users().map(shown).collect()
}

fn teams(state: &State) -> Vec<Arc<Team>> {
    state.catalog.teams(TeamKind::Group).cloned().chain(visible_roles(state)).collect()
}

fn creates_databases(user: &User) -> bool {
    user.create_database || user.superuser
}

fn is_superuser(role: &Role) -> Value {
    role.user.as_ref().is_some_and(|user| user.superuser).into()
}

fn member(grant: &Grant) -> Option<u32> {
    match grant.grantee {
        Grantee::User(id) if grant.privilege == Privilege::Member => Some(id.0),
        Grantee::Team(id) if grant.privilege == Privilege::Member => Some(id.0),
        _ => None,
    }
}

fn memberships(state: &State) -> Vec<Membership> {
    let (teams, mut rows) = (teams(state), Vec::new());
    for team in &teams {
        let is_shown = |grantee| match grantee {
            Grantee::Team(id) => teams.iter().any(|known| known.id == id),
            _ => team.kind == TeamKind::Group || state.is_superuser() || grantee == Grantee::User(state.user),
        };
        let grants: Vec<&Grant> = state.catalog.grants_on(Object::Team(team.id)).collect();
        for held in grants.chunk_by(|a, b| a.grantee == b.grantee).filter(|held| is_shown(held[0].grantee)) {
            let admin = held.iter().any(|grant| grant.privilege == Privilege::Administer);
            rows.extend(held.iter().find_map(|grant| member(grant)).map(|member| Membership {
                team: team.id.0,
                member,
                admin,
            }));
        }
    }
    rows
}
