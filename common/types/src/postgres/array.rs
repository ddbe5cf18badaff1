//! Arrays of one dimension. Each is held as the text that a client gets: `{1,NULL}` or `{a,"b c"}`, and for a vector
//! `1 2`. Equal arrays of one type have equal texts.

use std::borrow::Cow;

use slipher_error::{Result, err};

use super::CatalogType;
use crate::text::parse_integer;

/// `None` is NULL.
pub type Element<'a> = Option<Cow<'a, str>>;

/// The elements of an array as it is held.
pub fn elements(held: &str) -> Vec<Element<'_>> {
    split(held).unwrap_or_default()
}

/// Reads an array as a user may write it, and gives it as it is held.
pub fn parse(text: &str, ty: CatalogType) -> Result<String> {
    let malformed = || err!(INVALID_TEXT_REPRESENTATION, "malformed array literal: \"{text:.100}\"");
    let has_form = ty.is_vector() || text.trim_start().starts_with('{');
    convert(split(text).filter(|_| has_form).ok_or_else(malformed)?, ty)
}

/// An array of type `ty` as it is held, if the elements are of its elements' type.
pub fn convert(mut elements: Vec<Element>, ty: CatalogType) -> Result<String> {
    if let Some(integer) = ty.element().filter(|element| element.is_integer()) {
        for element in elements.iter_mut().flatten() {
            *element = parse_integer(element.as_bytes(), integer)?.to_string().into();
        }
    }
    if ty.is_vector() && elements.contains(&None) {
        return Err(err!(INVALID_TEXT_REPRESENTATION, "a vector cannot hold NULL"));
    }
    Ok(write(elements, ty))
}

pub fn write<T: AsRef<str>>(elements: impl IntoIterator<Item = Option<T>>, ty: CatalogType) -> String {
    let elements: Vec<String> = elements.into_iter().map(|it| quote(it.as_ref().map(T::as_ref))).collect();
    if ty.is_vector() { elements.join(" ") } else { format!("{{{}}}", elements.join(",")) }
}

/// One element, as it stands between the commas.
pub fn quote(element: Option<&str>) -> String {
    let Some(text) = element else { return "NULL".into() };
    let is_special = |c: char| c.is_ascii_whitespace() || "{},\"\\".contains(c);
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        text.to_owned()
    }
}

/// `None` if the text is no array of one dimension.
fn split(text: &str) -> Option<Vec<Element<'_>>> {
    let Some(inner) = text.trim_ascii().strip_prefix('{') else {
        return Some(text.split_ascii_whitespace().map(|number| Some(number.into())).collect());
    };
    let (mut rest, mut elements) = (inner.strip_suffix('}')?.trim_ascii(), Vec::new());
    while !rest.is_empty() {
        let (element, after) = rest.strip_prefix('"').map_or_else(|| bare(rest), quoted)?;
        elements.push(element);
        rest = match after.trim_ascii_start() {
            "" => "",
            more => Some(more.strip_prefix(',')?.trim_ascii_start()).filter(|rest| !rest.is_empty())?,
        };
    }
    Some(elements)
}

/// This and the next also give what follows the element.
fn bare(text: &str) -> Option<(Element<'_>, &str)> {
    let (word, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
    let word = word.trim_ascii_end();
    let is_plain = !word.is_empty() && !word.contains(['{', '}', '"', '\\']);
    is_plain.then(|| ((!word.eq_ignore_ascii_case("null")).then_some(word.into()), rest))
}

fn quoted(text: &str) -> Option<(Element<'_>, &str)> {
    let (mut characters, mut element) = (text.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((Some(element.into()), characters.as_str())),
            '\\' => element.push(characters.next()?),
            other => element.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn any_elements_are_read_as_they_were_written() {
        let mut rng = StdRng::seed_from_u64(1);
        let pieces = ["a", "é", " ", "\n", ",", "{", "}", "\"", "\\", "NULL"];
        for _ in 0..5000 {
            let count = rng.random_range(0..4);
            let mut element = || {
                let text: String = (0..rng.random_range(0..4)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
                rng.random_bool(0.9).then_some(Cow::from(text))
            };
            let given: Vec<Element> = (0..count).map(|_| element()).collect();
            assert_eq!(elements(&write(given.clone(), CatalogType::TextArray)), given);
        }
    }
}
