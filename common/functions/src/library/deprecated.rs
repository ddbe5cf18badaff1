//! PostgreSQL's functions that Redshift keeps, but advises against.

use slipher_error::{Error, Result, bail, err};
use slipher_types::SqlType;

use super::bytes::{decode, encode};
use super::{Family, Returns, direct};
use crate::Kernel;
use crate::kernel::Row;
use crate::typing::Param::{Bytes, Int, Text};

const INTEGER: Returns = Returns::Type(SqlType::Integer);
const VARBYTE: Returns = Returns::Type(SqlType::VARBYTE_MAX);

const ACCENTED: &str = "ÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝàáâãäåçèéêëìíîïñòóôõöøùúûüýÿ";
const UNACCENTED: &str = "AAAAAACEEEEIIIINOOOOOOUUUUYaaaaaaceeeeiiiinoooooouuuuyy";

pub(super) const FAMILY: Family = Family {
    functions: &[
        super::age::FUNCTION,
        direct(
            "get_byte(bytes, index)",
            "One byte, counted from 0 at the left.",
            &[Bytes, Int],
            INTEGER,
            Kernel::fallible(|call| call.ints(|row| get(row, 8))),
        ),
        direct(
            "set_byte(bytes, index, value)",
            "The bytes, with that one replaced by the value's lowest byte.",
            &[Bytes, Int, Int],
            VARBYTE,
            Kernel::fallible(|call| call.strings(|row| set(row, 8))),
        ),
        direct(
            "get_bit(bytes, index)",
            "One bit, counted from 0 at the lowest bit of the first byte.",
            &[Bytes, Int],
            INTEGER,
            Kernel::fallible(|call| call.ints(|row| get(row, 1))),
        ),
        direct(
            "set_bit(bytes, index, value)",
            "The bytes, with that bit set to 0 or 1.",
            &[Bytes, Int, Int],
            VARBYTE,
            Kernel::fallible(|call| call.strings(set_bit)),
        ),
        direct(
            "to_ascii(string)",
            "The string without the accents of Latin-1's letters. Other characters outside ASCII are not supported.",
            &[Text],
            Returns::Piece,
            Kernel::fallible(|call| call.strings(|row| row.text(0).chars().map(to_ascii).collect())),
        ),
    ],
    kernels: super::age::KERNELS,
};

/// Finds the field of `bits` bits that the row's index names: its byte, and its mask in that byte.
fn locate(row: Row, bits: usize) -> Result<(usize, u8)> {
    let (count, index) = (row.text(0).len() * 4 / bits, row.int(1));
    let at = usize::try_from(index).ok().filter(|&at| at < count);
    let at = at.ok_or_else(|| err!(INVALID_PARAMETER_VALUE, "index {index} is not from 0 to below {count}"))? * bits;
    Ok((at / 8, (u8::MAX >> (8 - bits)) << (at % 8)))
}

fn get(row: Row, bits: usize) -> Result<i64> {
    let (byte, mask) = locate(row, bits)?;
    Ok(((decode(&row.text(0)[2 * byte..][..2])[0] & mask) >> mask.trailing_zeros()).into())
}

fn set(row: Row, bits: usize) -> Result<String> {
    let ((byte, mask), mut bytes) = (locate(row, bits)?, decode(row.text(0)));
    bytes[byte] = (bytes[byte] & !mask) | ((row.int(2) as u8) << mask.trailing_zeros());
    Ok(encode(&bytes))
}

fn set_bit(row: Row) -> Result<String> {
    if !matches!(row.int(2), 0 | 1) {
        bail!(INVALID_PARAMETER_VALUE, "a bit must be 0 or 1");
    }
    set(row, 1)
}

fn to_ascii(letter: char) -> Result<char> {
    if letter.is_ascii() {
        return Ok(letter);
    }
    let plain = ACCENTED.chars().zip(UNACCENTED.chars()).find(|(accented, _)| *accented == letter);
    plain.map(|(_, plain)| plain).ok_or_else(|| Error::not_supported(format_args!("to_ascii of \"{letter}\"")))
}
