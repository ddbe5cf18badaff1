//! The columns of JSON objects.

use slipher_error::{Result, bail};
use slipher_types::SqlType;
use slipher_types::document::{Content, Document, Repeats, parse_json};

use super::{MAX_COLUMNS, Sample, Shape};
use crate::text::json::values;

/// What is nested deeper is left as SUPER.
const MAX_DEPTH: usize = 32;

pub fn columns(sample: &mut Sample) -> Result<Vec<(String, Shape)>> {
    let (mut rows, mut held) = (Shape::Struct(Vec::new()), String::new());
    while let Some(text) = sample.next_rows()? {
        for value in values(&text) {
            held.clear();
            parse_json(&mut held, &String::from_utf8_lossy(value?), Repeats::KeepLast)?;
            if Document(&held).members().is_none() {
                bail!(BAD_COPY_FILE_FORMAT, "a row is a JSON {}, not an object", Document(&held).kind());
            }
            rows.merge(shape(Document(&held), 0));
        }
    }
    match rows.settled(sample.is_whole_file) {
        Shape::Struct(columns) => Ok(columns),
        _ => bail!(PROGRAM_LIMIT_EXCEEDED, "it has more than {MAX_COLUMNS} columns"),
    }
}

fn shape(value: Document, depth: usize) -> Shape {
    match value.content() {
        Content::Null => Shape::Unknown,
        Content::Boolean(_) => Shape::Scalar(SqlType::Boolean),
        Content::Exact(digits) | Content::Float(digits) => Shape::of_number(digits.as_bytes()).unwrap_or(Shape::TEXT),
        Content::String(text) => Shape::of_string(text.as_bytes()),
        _ if depth == MAX_DEPTH => Shape::Scalar(SqlType::Super),
        Content::Array(elements) => {
            let mut all = Shape::Unknown;
            elements.for_each(|element| all.merge(shape(element, depth + 1)));
            Shape::Array(Box::new(all))
        }
        Content::Object(members) => {
            Shape::Struct(members.map(|(name, value)| (name.to_owned(), shape(value, depth + 1))).collect())
        }
    }
}
