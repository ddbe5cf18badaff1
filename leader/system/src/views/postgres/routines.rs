//! Users' functions and procedures.

use slipher_catalog::{Argument, Object};
use slipher_types::SqlType::{self, Boolean, Integer, SmallInt};
use slipher_types::Value;
use slipher_types::postgres::CatalogType::{self, OidArray, OidVector, TextArray};

use super::{LETTER, OID};
use crate::definition::{Definition, Extension, always, column, never, null};
use crate::model::{Routine, RoutineRow};
use crate::views::{ACL, NAME, TEXT, TEXTS, array, int, text};

const SQL: u32 = 14;
const PLPGSQL: u32 = 9001;

pub(super) static ROUTINES: Definition<RoutineRow> = Definition {
    name: "pg_proc",
    doc: "The functions and procedures that users have made. Of the built-in ones, only those of `pg_trigger` are here.",
    rows: |state| [state.viewer().routine_rows(), super::triggers::functions(state)].concat(),
    columns: &[
        column("oid", OID, "The routine's id.", |(_, it)| int(it.oid)),
        column("proname", NAME, "Its name.", |(_, it)| text(&it.name)),
        column("pronamespace", OID, "Its schema.", |(_, it)| int(it.schema.id.0)),
        column("proowner", Integer, "Its owner's id.", |(_, it)| int(it.owner.0)),
        column("prolang", OID, "Its language.", |(_, it)| int(if it.is_procedure { PLPGSQL } else { SQL })),
        column("prokind", LETTER, "`f` function or `p` procedure.", |(_, it)| {
            text(if it.is_procedure { "p" } else { "f" })
        }),
        never("proisagg"),
        never("proiswindow"),
        column("prosecdef", Boolean, "Whether it is SECURITY DEFINER.", |(_, it)| it.is_security_definer.into()),
        never("proisstrict"),
        never("proretset"),
        column("provolatile", LETTER, "`i`, `s` or `v`.", |(_, it)| {
            Value::Text(it.volatility.chars().take(1).collect::<String>().to_ascii_lowercase())
        }),
        column("pronargs", SmallInt, "The number of its inputs.", |(_, it)| int(it.input_types().count() as u64)),
        column("prorettype", OID, "The type of its result.", |(_, it)| int(it.result_type())),
        column("proargtypes", SqlType::Catalog(OidVector), "Those of its inputs.", |(_, it)| {
            array(it.input_types(), OidVector)
        }),
        column(
            "proallargtypes",
            SqlType::Catalog(OidArray),
            "Those of all arguments, if any is an output.",
            |(_, it)| if_any_output(it, Routine::type_of, OidArray),
        ),
        column("proargmodes", TEXTS, "Likewise `i`, `o` or `b` for each: in, out or both.", |(_, it)| {
            if_any_output(it, mode, TextArray)
        }),
        column("proargnames", TEXTS, "Their names, if any has one.", |(_, it)| {
            let names = || it.arguments.iter().map(|argument| argument.name.as_deref());
            names().any(|name| name.is_some()).then(|| array(names().map(Option::unwrap_or_default), TextArray)).into()
        }),
        column("prosrc", TEXT, "Its body. Only its owner sees a procedure's.", |(_, it)| it.body.as_deref().into()),
        null("probin", TEXT),
        column("proacl", ACL, "What has been granted on it.", |(viewer, it)| viewer.acl(Object::Routine(it.oid))),
    ],
};

pub(super) static ROUTINE_INFO: Extension<RoutineRow> = Extension {
    name: "pg_proc_info",
    doc: "Redshift's view of the same.",
    base: &ROUTINES,
    columns: &[column("prooid", OID, "The routine's id.", |(_, it)| int(it.oid))],
};

pub(super) static LANGUAGES: Definition<(u32, &str)> = Definition {
    name: "pg_language",
    doc: "The languages of routines.",
    rows: |_| vec![(SQL, "sql"), (PLPGSQL, "plpgsql")],
    columns: &[
        column("oid", OID, "The language's OID.", |(oid, _)| int(*oid)),
        column("lanname", NAME, "Its name.", |(_, name)| text(name)),
        column("lanispl", Boolean, "Whether it is procedural.", |(oid, _)| (*oid == PLPGSQL).into()),
        always("lanpltrusted"),
    ],
};

fn mode(argument: &Argument) -> &'static str {
    match Routine::mode_of(argument) {
        "IN" => "i",
        "OUT" => "o",
        _ => "b",
    }
}

fn if_any_output<T: ToString>(routine: &Routine, of: fn(&Argument) -> T, ty: CatalogType) -> Value {
    let has_output = routine.arguments.iter().any(|argument| argument.is_output);
    has_output.then(|| array(routine.arguments.iter().map(of), ty)).into()
}
