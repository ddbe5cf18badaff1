//! What queries of PostgreSQL's catalogs need, and that needs no catalog itself: arrays, and the names of types.

use slipher_error::{Result, bail, err};
use slipher_plan::Expr;
use slipher_types::document::write;
use slipher_types::postgres::{self, CatalogType, array, reference};
use slipher_types::{SqlType, Value};
use slipher_vector::Vector;

use super::{Arguments, Family, Returns, apply, custom, direct};
use crate::kernel::Row;
use crate::typing::Param::{Boolean, Int, Text};
use crate::typing::arrays;
use crate::{Call, Kernel};

const TEXT: SqlType = SqlType::VARCHAR_MAX;
const TEXT_ARRAY: SqlType = SqlType::Catalog(CatalogType::TextArray);

pub(super) const FAMILY: Family = Family {
    functions: &[
        custom("array_to_string(array, separator)", "The elements that are not NULL, joined.", |args| {
            Ok(apply("array_to_string", [take_array(args)?, args.take(1, Text)?], TEXT))
        }),
        direct(
            "string_to_array(string, separator)",
            "The parts between the separators.",
            &[Text, Text],
            Returns::Type(TEXT_ARRAY),
            Kernel::fallible(|call| call.strings(|row| Ok(string_to_array(row.text(0), row.text(1))))),
        ),
        custom("array_lower(array, dimension)", "The first subscript, or NULL if the array is empty.", |args| {
            bound(args, "array_lower")
        }),
        custom("array_upper(array, dimension)", "The last one.", |args| bound(args, "array_upper")),
        custom("array_length(array, dimension)", "The number of elements.", |args| bound(args, "array_length")),
        custom("format_type(oid, modifier)", "A type's name in SQL. The modifier may be NULL.", |args| {
            let modifier = [args.take(1, Int)?, Expr::literal(-1, SqlType::Integer)].map(Into::into);
            let modifier = super::call("coalesce", modifier.into(), args.env)?;
            Ok(apply("format_type", [args.take(0, Int)?, modifier], SqlType::Varchar(256)))
        }),
        custom("oidvectortypes(types)", "The names of the types in a vector of OIDs.", |args| {
            Ok(apply("oidvectortypes", [take_array(args)?], TEXT))
        }),
        custom(
            "pg_get_expr(expression, relation [, pretty])",
            "The text of an expression from `pg_attrdef`, which is its first argument.",
            |args| Ok(args.take_all(&[Text, Int, Boolean])?.swap_remove(0)),
        ),
        direct(
            "pg_size_pretty(bytes)",
            "A size with a unit, such as `12 MB`.",
            &[Int],
            Returns::Type(SqlType::Varchar(32)),
            Kernel::total(|call| call.strings(|row| Ok(pretty_size(row.int(0))))),
        ),
    ],
    kernels: &[
        ("array_to_string", Kernel::fallible(array_to_string)),
        ("array_lower", Kernel::total(|call| measure(call, |first, _| first))),
        ("array_upper", Kernel::total(|call| measure(call, |first, count| first + count - 1))),
        ("array_length", Kernel::total(|call| measure(call, |_, count| count))),
        ("array_element", Kernel::total(element)),
        ("array_has", Kernel::lenient(has)),
        ("array_of", Kernel { can_fail: true, ..Kernel::lenient(array_of) }),
        ("array_join", Kernel { can_fail: true, ..Kernel::lenient(join) }),
        ("array_quote", Kernel { can_fail: true, ..Kernel::lenient(quote) }),
        ("array_records", Kernel::fallible(|call| call.texts(records))),
        ("series", Kernel::fallible(|call| call.texts(series))),
        ("format_type", Kernel::total(|call| call.strings(|row| Ok(format_type(row.int(0), row.int(1)))))),
        ("oidvectortypes", Kernel::fallible(|call| call.strings(|row| Ok(type_names(row.text(0)))))),
        ("reference", Kernel::lenient(hold_reference)),
        ("found", Kernel { can_fail: true, ..Kernel::lenient(found) }),
    ],
};

fn take_array(args: &mut Arguments) -> Result<Expr> {
    if args.ty(0).is_some_and(|ty| ty.element().is_none()) {
        return Err(args.mismatch());
    }
    arrays::as_array(args.operand(0), args.env)
}

fn bound(args: &mut Arguments, kernel: &str) -> Result<Expr> {
    Ok(apply(kernel, [take_array(args)?, args.take(1, Int)?], SqlType::Integer))
}

/// The subscript of the first element of the first argument.
fn first_subscript(call: &Call) -> i64 {
    i64::from(!matches!(call.types[0], SqlType::Catalog(ty) if ty.is_vector()))
}

fn text_at<'a>(call: &Call<'a>, arg: usize, row: Row) -> Option<&'a str> {
    (!call.args[arg].is_null(row.index)).then(|| call.args[arg].text(row.index))
}

fn result_type(call: &Call) -> CatalogType {
    if let SqlType::Catalog(ty) = call.result { ty } else { CatalogType::TextArray }
}

fn array_to_string(call: &Call) -> Result<Vector> {
    call.strings(|row| {
        let elements: Vec<_> = array::elements(row.text(0)).into_iter().flatten().collect();
        crate::kernel::check_length(elements.len().saturating_sub(1) * row.text(1).len())?;
        Ok(elements.join(row.text(1)))
    })
}

fn string_to_array(text: &str, separator: &str) -> String {
    let parts = match (text, separator) {
        ("", _) => Vec::new(),
        (_, "") => vec![text],
        _ => text.split(separator).collect(),
    };
    array::write(parts.into_iter().map(Some), CatalogType::TextArray)
}

/// `of` takes the first subscript and the number of elements.
fn measure(call: &Call, of: fn(i64, i64) -> i64) -> Result<Vector> {
    call.optional_wides(|row| {
        let count = array::elements(row.text(0)).len() as i64;
        Ok((count > 0 && row.int(1) == 1).then(|| of(first_subscript(call), count).into()))
    })
}

fn element(call: &Call) -> Result<Vector> {
    call.optional_texts(|row, out| {
        let position = usize::try_from(row.int(1).saturating_sub(first_subscript(call))).ok();
        let element = position.and_then(|position| array::elements(row.text(0)).into_iter().nth(position)?);
        Ok(element.map(|element| out.push_str(&element)))
    })
}

/// `text = ANY(array)`, with its three values.
fn has(call: &Call) -> Result<Vector> {
    call.for_all_rows().optional_wides(|row| {
        let Some(elements) = text_at(call, 0, row).map(array::elements) else { return Ok(None) };
        let Some(sought) = text_at(call, 1, row) else { return Ok(elements.is_empty().then_some(0)) };
        let is_found = elements.iter().flatten().any(|it| it.trim_end_matches(' ') == sought.trim_end_matches(' '));
        Ok((is_found || !elements.contains(&None)).then_some(is_found.into()))
    })
}

fn array_of(call: &Call) -> Result<Vector> {
    let elements = |row| (0..call.args.len()).map(move |arg| text_at(call, arg, row));
    call.for_all_rows().strings(|row| Ok(array::write(elements(row), result_type(call))))
}

/// Beside an array, NULL counts as an empty one.
fn join(call: &Call) -> Result<Vector> {
    call.for_all_rows().optional_texts(|row, out| {
        let arrays = [text_at(call, 0, row), text_at(call, 1, row)];
        let elements = arrays.into_iter().flatten().flat_map(array::elements);
        Ok((arrays != [None, None]).then(|| out.push_str(&array::write(elements, result_type(call)))))
    })
}

fn quote(call: &Call) -> Result<Vector> {
    call.for_all_rows().strings(|row| Ok(array::quote(text_at(call, 0, row))))
}

/// A SUPER array with an object for each element: `x` is the element, and `n` its position from 1.
fn records(row: Row, out: &mut String) -> Result<()> {
    let holds_numbers = row.int(1) != 0;
    write::array(out, |out| {
        array::elements(row.text(0)).into_iter().zip(1..).try_for_each(|(element, position): (_, u32)| {
            write::object(out, |out| {
                write::name(out, "x");
                match &element {
                    Some(number) if holds_numbers => write::exact(out, number),
                    Some(text) => write::string(out, text),
                    None => out.push_str(slipher_types::document::Document::NULL.0),
                }
                write::name(out, "n");
                write::exact(out, &position.to_string());
                Ok(())
            })
        })
    })
}

/// A SUPER array of the integers from a start to an end, by a step.
fn series(row: Row, out: &mut String) -> Result<()> {
    const MOST: i128 = 500_000;
    let [start, end, step] = [0, 1, 2].map(|arg| row.wide(arg));
    if step == 0 {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    let count = if (end - start) * step.signum() < 0 { 0 } else { (end - start) / step + 1 };
    if count > MOST {
        bail!(PROGRAM_LIMIT_EXCEEDED, "generate_series of a column gives at most {MOST} rows for each of its rows");
    }
    write::array(out, |out| {
        (0..count).for_each(|index| write::exact(out, &(start + index * step).to_string()));
        Ok(())
    })
}

fn format_type(oid: i64, modifier: i64) -> String {
    postgres::format_type(oid.try_into().unwrap_or(u32::MAX), modifier.try_into().unwrap_or(-1))
}

fn type_names(oids: &str) -> String {
    let name = |oid: array::Element| format_type(oid.and_then(|oid| oid.parse().ok()).unwrap_or(-1), -1);
    array::elements(oids).into_iter().map(name).collect::<Vec<_>>().join(", ")
}

fn pretty_size(bytes: i64) -> String {
    let (mut size, mut unit) = (bytes as f64, "bytes");
    for larger in ["kB", "MB", "GB", "TB", "PB"] {
        if size.abs().round() >= 10_240.0 {
            (size, unit) = (size / 1024.0, larger);
        }
    }
    format!("{} {unit}", size.round())
}

/// Takes an OID, and a name or NULL.
fn hold_reference(call: &Call) -> Result<Vector> {
    call.for_all_rows().optional_texts(|row, out| {
        let oid = if let Value::Int(oid) = call.args[0].value(row.index) { Some(oid as u32) } else { None };
        Ok(oid.map(|oid| out.push_str(&reference::hold(oid, text_at(call, 1, row)))))
    })
}

/// Takes the OID that was found for a name, the name, and the kind of object. A name with no OID is an error.
fn found(call: &Call) -> Result<Vector> {
    let is_missing = |row: &usize| call.args[0].is_null(*row) && !call.args[1].is_null(*row);
    let Some(row) = (0..call.rows).find(is_missing) else { return Ok(call.args[0].clone()) };
    let name = call.args[1].text(row);
    Err(match call.constant_text(2) {
        "relation" => err!(UNDEFINED_TABLE, "relation \"{name}\" does not exist"),
        "function" => err!(UNDEFINED_FUNCTION, "function \"{name}\" does not exist"),
        kind => err!(UNDEFINED_OBJECT, "{kind} \"{name}\" does not exist"),
    })
}
