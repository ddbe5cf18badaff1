//! Users, roles and what has been granted to them.

mod privileges;
mod users;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new(
    "Users and privileges",
    &[
        &users::USERS,
        &users::GROUPS,
        &users::ROLES,
        &users::USER_GRANTS,
        &users::ROLE_GRANTS,
        &privileges::SCHEMAS,
        &privileges::RELATIONS,
        &privileges::COLUMNS,
        &privileges::DEFAULTS,
    ],
);
