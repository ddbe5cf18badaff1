//! The views, a family to a folder. To add one, list it in its folder's `FAMILY`.

mod access;
mod activity;
mod cluster;
mod objects;
mod postgres;

use slipher_types::{SqlType, Value};

use crate::definition::Family;

pub(crate) static FAMILIES: &[&Family] =
    &[&objects::FAMILY, &access::FAMILY, &activity::FAMILY, &cluster::FAMILY, &postgres::FAMILY];

const NAME: SqlType = SqlType::Varchar(128);

fn int(number: impl Into<i128>) -> Value {
    Value::Int(number.into())
}

fn text(text: &str) -> Value {
    text.into()
}
