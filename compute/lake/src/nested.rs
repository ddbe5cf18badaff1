//! Makes nested values fit their declared types.
//!
//! A struct gets exactly its declared members, found in any letter case, and each scalar is converted as a column of
//! its type would be. A path into the result therefore never meets a value of another type.

use slipher_catalog::ExternalType;
use slipher_error::{Result, SqlState, bail};
use slipher_load::Handling;
use slipher_types::document::{Content, Document, write};
use slipher_types::{CastMode, SqlType, Style, Value, Zone, text};
use slipher_vector::{PoolBuilder, Vector};

use crate::Layout;

pub fn fitted(values: Vector, ty: &ExternalType, layout: &Layout) -> Result<Vector> {
    if !ty.is_nested() {
        return Ok(values);
    }
    let mut documents = PoolBuilder::default();
    for row in 0..values.rows() {
        let value = if values.is_null(row) { Document::NULL } else { Document(values.text(row)) };
        fit(documents.open(), value, ty, layout)?;
        documents.seal();
    }
    Ok(Vector::texts(documents, values.nulls))
}

fn fit(out: &mut String, value: Document, ty: &ExternalType, layout: &Layout) -> Result<()> {
    match (value.content(), ty) {
        (Content::Null, _) => out.push_str(Document::NULL.0),
        (_, ExternalType::Scalar(SqlType::Super)) => out.push_str(value.0),
        (Content::Array(mut elements), ExternalType::Array(ty)) => {
            write::array(out, |out| elements.try_for_each(|element| fit(out, element, ty, layout)))?;
        }
        (Content::Object(mut members), ExternalType::Map(_, ty)) => write::object(out, |out| {
            members.try_for_each(|(key, value)| {
                write::name(out, key);
                fit(out, value, ty, layout)
            })
        })?,
        (Content::Object(found), ExternalType::Struct(declared)) => write::object(out, |out| {
            declared.iter().try_for_each(|(name, ty)| {
                let is_same =
                    |own: &str| own.eq_ignore_ascii_case(name) || !own.is_ascii() && own.to_lowercase() == *name;
                let member =
                    value.member(name).or_else(|| { found }.find(|(own, _)| is_same(own)).map(|(_, value)| value));
                write::name(out, name);
                let fitted = fit(out, member.unwrap_or(Document::NULL), ty, layout);
                fitted.map_err(|error| error.context(format_args!("member \"{name}\"")))
            })
        })?,
        (content, ty) if !ty.is_nested() => match scalar(value, content, ty.held_as(), layout) {
            Ok(converted) => write_scalar(out, &converted, ty.held_as())?,
            Err(error) if layout.tolerance.handling(&error) == Handling::SetToNull => out.push_str(Document::NULL.0),
            Err(error) => return Err(error),
        },
        _ => bail!(DATATYPE_MISMATCH, "a value is of type {}, where the table has {ty}", value.kind()),
    }
    Ok(())
}

fn scalar(value: Document, content: Content, ty: SqlType, layout: &Layout) -> Result<Value> {
    let json;
    let spelt = match content {
        Content::String(text) | Content::Exact(text) | Content::Float(text) => text,
        _ => {
            json = value.to_json();
            &json
        }
    };
    if ty.is_text() {
        let mode = if layout.options.truncate_columns { CastMode::Explicit } else { CastMode::Assignment };
        return Ok(text::fit_text(spelt, ty, mode)?.into());
    }
    match text::parse(spelt, ty, Zone::UTC) {
        _ if spelt.trim().is_empty() => Ok(Value::Null),
        // JSON has one type for all numbers.
        Err(error) if ty.is_integer() && error.state() == SqlState::INVALID_TEXT_REPRESENTATION => {
            let whole = spelt.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
            text::parse(whole.ok_or(error)?.0, ty, Zone::UTC)
        }
        parsed => parsed,
    }
}

fn write_scalar(out: &mut String, value: &Value, ty: SqlType) -> Result<()> {
    match value {
        Value::Null => out.push_str(Document::NULL.0),
        Value::Int(truth) if ty == SqlType::Boolean => write::boolean(out, *truth != 0),
        Value::Float(number) if ty == SqlType::Real => {
            write::float(out, (*number as f32).to_string().parse().unwrap_or(*number))?
        }
        Value::Float(number) => write::float(out, *number)?,
        Value::Text(text) => write::string(out, text),
        Value::Int(_) => {
            let spelt = text::format(value, ty, &Style::default()).unwrap_or_default();
            if ty.is_exact() { write::exact(out, &spelt) } else { write::string(out, &spelt) }
        }
    }
    Ok(())
}
