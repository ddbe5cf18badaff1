//! The binary format of an array of one dimension.

use bytes::{Buf, BufMut, BytesMut};
use slipher_types::postgres::{CatalogType, array, builtin_type};

use super::oid;

const NULL: i32 = -1;

pub fn write(out: &mut BytesMut, held: &str, ty: CatalogType) {
    let elements = array::elements(held);
    let element_oid = match ty {
        CatalogType::SmallIntVector => oid::INT2,
        CatalogType::OidVector => oid::OID,
        _ => builtin_type(ty.oid()).map_or(0, |ty| ty.element),
    };
    out.put_i32((!elements.is_empty()).into());
    out.put_i32(elements.contains(&None).into());
    out.put_u32(element_oid);
    if !elements.is_empty() {
        out.put_i32(elements.len() as i32);
        out.put_i32((!ty.is_vector()).into());
    }
    let width = ty.element().filter(|element| element.is_integer()).map(|integer| oid::size(integer) as usize);
    for element in elements {
        match (element, width) {
            (None, _) => out.put_i32(NULL),
            (Some(digits), Some(width)) => {
                out.put_i32(width as i32);
                out.put_int(digits.parse().unwrap_or_default(), width);
            }
            (Some(text), None) => {
                out.put_i32(text.len() as i32);
                out.put_slice(text.as_bytes());
            }
        }
    }
}

/// `None` if the bytes are no array of integers or strings.
pub fn to_text(mut bytes: &[u8], ty: CatalogType) -> Option<String> {
    let mut word = || bytes.try_get_i32().ok();
    let (dimensions, _has_nulls, _element_oid) = (word()?, word()?, word()?);
    let count = match dimensions {
        0 => 0,
        1 => word().zip(word())?.0,
        _ => return None,
    };
    let mut elements = Vec::new();
    for _ in 0..count {
        let length = bytes.try_get_i32().ok()?;
        let value = if length == NULL { None } else { Some(bytes.split_off(..usize::try_from(length).ok()?)?) };
        elements.push(match value {
            None => None,
            Some(mut value) if ty.element()?.is_integer() => {
                Some(matches!(length, 2 | 4 | 8).then(|| value.get_int(length as usize))?.to_string())
            }
            Some(text) => Some(str::from_utf8(text).ok()?.to_owned()),
        });
    }
    bytes.is_empty().then(|| array::write(elements, ty))
}
