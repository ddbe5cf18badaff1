//! Users, roles and what has been granted to them.

mod keys;
mod privileges;
mod users;

pub(super) use users::visible_roles;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new(
    "Users and privileges",
    &[
        &users::ROLES,
        &users::USER_GRANTS,
        &users::ROLE_GRANTS,
        &keys::KEYS,
        &privileges::DATABASES,
        &privileges::SCHEMAS,
        &privileges::RELATIONS,
        &privileges::COLUMNS,
        &privileges::ROUTINES,
        &privileges::DEFAULTS,
    ],
);
