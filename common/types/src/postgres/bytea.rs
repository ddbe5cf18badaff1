//! The text of a `bytea`, which is how PostgreSQL's drivers send bytes.

use slipher_error::{Result, err};

use crate::text::parse_hex;

/// Gives a VARBYTE as it is held. The text is `\x` and hexadecimal digits, or the older form that [`unescape`] reads.
pub fn parse(text: &[u8]) -> Result<String> {
    if let Some(digits) = text.strip_prefix(b"\\x") {
        return parse_hex(&String::from_utf8_lossy(digits));
    }
    let bytes =
        unescape(text).ok_or_else(|| err!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"))?;
    Ok(hex::encode(bytes))
}

/// The form that clients use with a server as old as 8.0: a backslash starts three octal digits.
pub fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return Some(bytes),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', rest @ ..] => (u8::from_str_radix(str::from_utf8(rest.get(..3)?).ok()?, 8).ok()?, &rest[3..]),
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}
