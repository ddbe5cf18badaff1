//! Columns that several views and listings have, under their most common names.

use std::sync::Arc;

use slipher_types::SqlType::{Boolean, Integer, Varchar};
use slipher_types::Value;

use super::{NAME, TEXT, int, text};
use crate::definition::{Column, column};

pub(crate) mod of_database {
    use slipher_catalog::Object;

    use super::*;
    use crate::model::DatabaseRow;

    type Of = Column<DatabaseRow>;

    pub const OWN_NAME: Of = column("database_name", NAME, "The database.", |row| text(&row.database.name));
    pub const OWNER: Of = column("database_owner", Integer, "Its owner's id.", |row| int(row.database.owner.0));
    pub const KIND: Of = column("database_type", Varchar(32), "local.", |_| text("local"));
    pub const GRANTS: Of = column("database_acl", TEXT, "What has been granted on it.", |row| {
        row.viewer.acl(Object::Database(row.database.id))
    });
    pub const ISOLATION: Of =
        column("database_isolation_level", Varchar(32), "Serializable or Snapshot Isolation.", |row| {
            text(if row.database.serializable { "Serializable" } else { "Snapshot Isolation" })
        });
}

pub(crate) mod of_schema {
    use super::*;
    use crate::model::SchemaRow;

    type Of = Column<SchemaRow>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |row| text(row.viewer.database_name()));
    pub const OWN_NAME: Of = column("schema_name", NAME, "The schema.", |row| text(&row.schema.name));
    pub const OWNER: Of = column("schema_owner", Integer, "Its owner's id.", |row| int(row.schema.owner.0));
    pub const KIND: Of = column("schema_type", Varchar(32), "local or external.", |row| {
        text(if row.is_external() { "external" } else { "local" })
    });
    pub const GRANTS: Of = column("schema_acl", TEXT, "What has been granted on it.", SchemaRow::acl);
}

pub(crate) mod of_table {
    use super::*;
    use crate::model::{Entry, Kind};

    type Of = Column<Arc<Entry>>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |it| text(it.viewer.database_name()));
    pub const SCHEMA: Of = column("schema_name", NAME, "The schema.", |it| text(&it.schema.name));
    pub const OWN_NAME: Of = column("table_name", NAME, "The table or view.", |it| text(&it.name));
    pub const KIND: Of =
        column("table_type", Varchar(32), "TABLE, VIEW or EXTERNAL TABLE.", |it| text(kind(it, "TABLE")));
    pub const GRANTS: Of = column("table_acl", TEXT, "What has been granted on it.", |it| it.acl());
    pub const REMARKS: Of = column("remarks", TEXT, "Its comment.", |it| it.comment().into());
    pub const OWNER: Of = column("table_owner", NAME, "Its owner.", |it| it.owner_name().into());

    /// `table` is the word for an ordinary table.
    pub fn kind(entry: &Entry, table: &'static str) -> &'static str {
        match entry.kind {
            Kind::ExternalTable => "EXTERNAL TABLE",
            _ if entry.is_view() => "VIEW",
            _ => table,
        }
    }
}

pub(crate) mod of_column {
    use super::*;
    use crate::model::Attribute;

    type Of = Column<Attribute>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |it| text(it.entry.viewer.database_name()));
    pub const SCHEMA: Of = column("schema_name", NAME, "The schema.", |it| text(&it.entry.schema.name));
    pub const TABLE: Of = column("table_name", NAME, "The table or view.", |it| text(&it.entry.name));
    pub const OWN_NAME: Of = column("column_name", NAME, "The column.", |it| text(&it.column().name));
    pub const POSITION: Of = column("ordinal_position", Integer, "Its position, from 1.", |it| int(it.number()));
    pub const DEFAULT: Of =
        column("column_default", TEXT, "Its default or IDENTITY.", |it| it.default().as_deref().into());
    pub const NULLABLE: Of = column("is_nullable", Varchar(3), "YES or NO.", |it| text(it.is_nullable()));
    pub const TYPE: Of =
        column("data_type", NAME, "Its type, without a length or a precision.", |it| it.facts().name());
    pub const FULL_TYPE: Of = column("data_type", NAME, "Its type.", |it| Value::Text(it.column().ty.to_string()));
    pub const LENGTH: Of =
        column("character_maximum_length", Integer, "The most bytes of a string.", |it| it.facts().length());
    pub const PRECISION: Of =
        column("numeric_precision", Integer, "A decimal's digits, or another number's bits.", |it| {
            it.facts().precision()
        });
    pub const RADIX: Of = column("numeric_precision_radix", Integer, "10 or 2, accordingly.", |it| it.facts().radix());
    pub const SCALE: Of =
        column("numeric_scale", Integer, "An exact number's digits after the point.", |it| it.facts().scale());
    pub const FRACTION: Of =
        column("datetime_precision", Integer, "A time's digits after the point.", |it| it.facts().datetime_precision());
    pub const COLLATION: Of =
        column("collation_name", NAME, "For a string, case_sensitive or case_insensitive.", |it| it.collation().into());
    pub const ENCODING: Of = column("encoding", Varchar(32), "As in `pg_table_def`.", |it| text(it.encoding()));
    pub const SORT_KEY: Of = column("sortkey", Integer, "As in `pg_table_def`.", |it| int(it.sort_position()));
    pub const REMARKS: Of = column("remarks", TEXT, "Its comment.", |it| it.comment().into());
}

pub(crate) mod of_grant {
    use super::*;
    use crate::model::GrantRow;

    type Of = Column<GrantRow>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |row| text(row.viewer.database_name()));
    pub const SCHEMA: Of = column("namespace_name", NAME, "The schema.", |row| row.schema.as_deref().into());
    pub const OBJECT: Of = column("relation_name", NAME, "What it is on.", |row| text(&row.name));
    pub const COLUMN: Of = column("column_name", NAME, "The column.", |row| text(&row.part));
    pub const PRIVILEGE: Of = column("privilege_type", Varchar(32), "The privilege.", |row| text(row.privilege()));
    pub const ID: Of = column("identity_id", Integer, "The grantee's id, or 0 for PUBLIC.", |row| int(row.grantee_id));
    pub const GRANTEE: Of = column("identity_name", NAME, "Its name.", |row| text(&row.grantee));
    pub const KIND: Of =
        column("identity_type", Varchar(8), "user, group, role or public.", |row| text(row.grantee_kind));
    pub const OPTION: Of =
        column("admin_option", Boolean, "Whether it has the grant option.", |row| row.grant.grantable.into());
    pub const GRANTOR: Of = column("grantor_name", NAME, "Who granted it.", |row| row.grantor().into());
}

pub(crate) mod of_routine {
    use slipher_types::postgres::format_type;

    use super::*;
    use crate::model::RoutineRow;

    type Of = Column<RoutineRow>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |(viewer, _)| text(viewer.database_name()));
    pub const SCHEMA: Of = column("schema_name", NAME, "The schema.", |(_, it)| text(&it.schema.name));
    pub const OWN_NAME: Of = column("function_name", NAME, "The routine.", |(_, it)| text(&it.name));
    pub const ARGUMENTS: Of =
        column("argument_list", TEXT, "The types of its inputs.", |(_, it)| Value::Text(it.signature()));
    pub const RESULT: Of = column("return_type", NAME, "The type of its result, if it has one.", |(_, it)| {
        it.has_result().then(|| Value::Text(format_type(it.result_type(), -1))).into()
    });
}

pub(crate) mod of_parameter {
    use super::*;
    use crate::model::{Parameter, Routine, TypeFacts};

    type Of = Column<Parameter>;

    pub const DATABASE: Of = column("database_name", NAME, "The database.", |it| text(it.viewer.database_name()));
    pub const SCHEMA: Of = column("schema_name", NAME, "The schema.", |it| text(&it.routine.schema.name));
    pub const ROUTINE: Of = column("function_name", NAME, "The routine.", |it| text(&it.routine.name));
    pub const OWN_NAME: Of = column("parameter_name", NAME, "The argument's name, or empty.", |it| {
        text(it.argument.name.as_deref().unwrap_or(""))
    });
    pub const POSITION: Of = column("ordinal_position", Integer, "Its position, from 1.", |it| int(it.number));
    pub const MODE: Of =
        column("parameter_type", Varchar(8), "IN, OUT or INOUT. A function's result is RETURN.", |it| {
            text(if it.number == 0 { "RETURN" } else { Routine::mode_of(&it.argument) })
        });
    pub const TYPE: Of =
        column("data_type", NAME, "Its type, without a length or a precision.", |it| Value::Text(it.type_name()));
    pub const LENGTH: Of = column("character_maximum_length", Integer, "The most bytes of a string.", |it| {
        TypeFacts(it.argument.ty).length()
    });
    pub const PRECISION: Of =
        column("numeric_precision", Integer, "A number's precision.", |it| TypeFacts(it.argument.ty).precision());
    pub const SCALE: Of = column("numeric_scale", Integer, "Its scale.", |it| TypeFacts(it.argument.ty).scale());
}

pub(crate) mod of_key_column {
    use super::*;
    use crate::model::KeyColumn;

    type Of = Column<KeyColumn>;

    pub const DATABASE: Of =
        column("database_name", NAME, "The database.", |it| text(it.key.table.viewer.database_name()));
    pub const SCHEMA: Of = column("schema_name", NAME, "The schema.", |it| text(&it.key.table.schema.name));
    pub const TABLE: Of = column("table_name", NAME, "The key's table.", |it| text(&it.key.table.name));
    pub const KEY: Of = column("constraint_name", NAME, "The key.", |it| text(it.key.name()));
    pub const OWN_NAME: Of = column("column_name", NAME, "The column.", |it| it.name().into());
    pub const POSITION: Of =
        column("key_seq", Integer, "Its position in the key, from 1.", |it| int(it.position as u64 + 1));
}
