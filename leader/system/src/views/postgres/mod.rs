//! PostgreSQL's catalogs, which drivers and tools read. They have the columns of version 8.0 that mean something here,
//! Redshift's additions, and the later ones that clients ask for whatever version a server reports.

mod attributes;
mod classes;
mod constraints;
mod dependencies;
pub(crate) mod description;
mod empty;
mod namespaces;
mod roles;
mod routines;
mod settings;
mod table_def;
mod triggers;
mod types;

pub(crate) use namespaces::UTF8;
use slipher_types::SqlType;
pub(crate) use types::input_function;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new(
    "PostgreSQL's catalogs",
    &[
        &namespaces::DATABASES,
        &namespaces::DATABASE_INFO,
        &namespaces::SCHEMAS,
        &namespaces::TABLESPACES,
        &classes::CLASSES,
        &classes::CLASS_INFO,
        &classes::TABLES,
        &classes::VIEWS,
        &attributes::ATTRIBUTES,
        &attributes::DEFAULTS,
        &table_def::VIEW,
        &constraints::CONSTRAINTS,
        &constraints::INDEX,
        &constraints::INDEXES,
        &constraints::METHODS,
        &triggers::VIEW,
        &dependencies::DEPENDENCIES,
        &dependencies::RULES,
        &description::VIEW,
        &routines::ROUTINES,
        &routines::ROUTINE_INFO,
        &routines::LANGUAGES,
        &types::TYPES,
        &roles::USERS,
        &roles::USER_INFO,
        &roles::GROUPS,
        &roles::ROLES,
        &roles::MEMBERS,
        &roles::DEFAULT_PRIVILEGES,
        &settings::SETTINGS,
        &empty::COLLATIONS,
        &empty::ENUMS,
        &empty::INHERITANCE,
    ],
)
.read_committed();

const OID: SqlType = SqlType::Integer;
/// PostgreSQL's `"char"`.
const LETTER: SqlType = SqlType::Varchar(1);
