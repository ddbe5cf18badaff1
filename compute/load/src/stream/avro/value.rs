//! Spells Avro's binary values as JSON.

use std::io::{self, Read, Write};

use arrow::datatypes::i256;
use slipher_error::err;
use slipher_types::document::MAX_DEPTH;
use slipher_types::text::{write_held, write_integer};
use slipher_types::{SqlType, Zone};

use super::invalid;
use super::schema::{Schema, Type};

/// A zigzag varint.
pub fn long(source: &mut impl Read) -> io::Result<i64> {
    let (mut bits, mut byte) = (0u64, [0]);
    for shift in (0..u64::BITS).step_by(7) {
        if source.read(&mut byte)? == 0 {
            return Err(invalid("it is cut short"));
        }
        bits |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
    }
    Err(invalid("a number is too long"))
}

pub struct Decoder<'a> {
    pub schema: &'a Schema,
    pub input: &'a [u8],
    pub out: &'a mut Vec<u8>,
    /// The length of `out` at which the row is too long.
    pub limit: usize,
}

impl<'a> Decoder<'a> {
    /// `targets` are the types of the columns that the fields are for, as far as they are known.
    pub fn record(&mut self, fields: &[(String, usize)], targets: &[Option<SqlType>], depth: usize) -> io::Result<()> {
        self.out.push(b'{');
        for (position, (name, ty)) in fields.iter().enumerate() {
            self.out.extend((position > 0).then_some(b','));
            self.string(name.as_bytes());
            self.out.push(b':');
            self.value(*ty, targets.get(position).copied().flatten(), depth + 1)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn value(&mut self, ty: usize, target: Option<SqlType>, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH || self.out.len() > self.limit {
            let error =
                err!(PROGRAM_LIMIT_EXCEEDED, "a record is longer than a row may be, or deeper than {MAX_DEPTH} levels");
            return Err(io::Error::other(error));
        }
        match &self.schema.types[ty] {
            Type::Union(branches) => {
                let branch = *self.choice(branches)?;
                self.value(branch, target, depth + 1)
            }
            Type::Record(fields) => self.record(fields, &[], depth),
            Type::Array(element) => self.items(*element, *b"[]", depth),
            Type::Map(value) => self.items(*value, *b"{}", depth),
            scalar => self.scalar(scalar, target),
        }
    }

    fn items(&mut self, ty: usize, [open, close]: [u8; 2], depth: usize) -> io::Result<()> {
        self.out.push(open);
        let start = self.out.len();
        while let count @ (..=-1 | 1..) = long(&mut self.input)? {
            if count < 0 {
                long(&mut self.input)?;
            }
            for _ in 0..count.unsigned_abs() {
                self.out.extend((self.out.len() > start).then_some(b','));
                if open == b'{' {
                    let key = self.bytes(None)?;
                    self.string(key);
                    self.out.push(b':');
                }
                self.value(ty, None, depth + 1)?;
            }
        }
        self.out.push(close);
        Ok(())
    }

    fn scalar(&mut self, ty: &Type, target: Option<SqlType>) -> io::Result<()> {
        match ty {
            Type::Boolean => {
                let word: &[u8] = if self.array()? == [0] { b"false" } else { b"true" };
                self.out.extend(word);
            }
            Type::Temporal(ty, up, down) if !target.is_some_and(SqlType::is_numeric) => {
                let held = (i128::from(long(&mut self.input)?) * up).div_euclid(*down);
                self.out.push(b'"');
                match ty.holds(held) {
                    true => write_held(self.out, held, *ty, Zone::UTC),
                    false => write!(self.out, "{ty} out of range")?,
                }
                self.out.push(b'"');
            }
            Type::Int | Type::Long | Type::Temporal(..) => write_integer(self.out, long(&mut self.input)?),
            Type::Float => self.array().and_then(|bytes| self.float(f32::from_le_bytes(bytes)))?,
            Type::Double => self.array().and_then(|bytes| self.float(f64::from_le_bytes(bytes)))?,
            Type::String => self.bytes(None).map(|text| self.string(text))?,
            Type::Enum(symbols) => self.choice(symbols).map(|symbol| self.string(symbol.as_bytes()))?,
            Type::Bytes(count) => {
                let bytes = self.bytes(*count)?;
                match target {
                    Some(ty) if ty.is_text() => self.string(bytes),
                    Some(SqlType::Varbyte(_)) => write!(self.out, "\"\\\\x{}\"", hex::encode(bytes))?,
                    _ => write!(self.out, "\"{}\"", hex::encode(bytes))?,
                }
            }
            Type::Decimal { bytes, scale, .. } => self.bytes(*bytes).and_then(|bytes| self.decimal(bytes, *scale))?,
            _ => self.out.extend(b"null"),
        }
        Ok(())
    }

    fn choice<'b, T>(&mut self, choices: &'b [T]) -> io::Result<&'b T> {
        choices.get(long(&mut self.input)? as usize).ok_or_else(|| invalid("a union or an enum has no such choice"))
    }

    fn bytes(&mut self, count: Option<usize>) -> io::Result<&'a [u8]> {
        let count = count.map_or_else(|| long(&mut self.input).map(|count| count as usize), Ok)?;
        self.input.split_off(..count).ok_or_else(|| invalid("it is cut short"))
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.bytes(Some(N))?.try_into().map_err(io::Error::other)
    }

    fn float(&mut self, value: impl Into<f64> + Copy + std::fmt::Debug) -> io::Result<()> {
        match value.into() {
            f64::INFINITY => write!(self.out, "Infinity"),
            f64::NEG_INFINITY => write!(self.out, "-Infinity"),
            _ => write!(self.out, "{value:?}"),
        }
    }

    fn decimal(&mut self, bytes: &[u8], scale: u8) -> io::Result<()> {
        let mut wide = [if bytes.first().is_some_and(|first| *first >= 0x80) { 0xff } else { 0 }; 32];
        let start = wide.len().checked_sub(bytes.len()).ok_or_else(|| invalid("a decimal has more than 32 bytes"))?;
        wide[start..].copy_from_slice(bytes);
        let (digits, scale) = (i256::from_be_bytes(wide).to_string(), usize::from(scale));
        let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
        let digits = format!("{digits:0>0$}", scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        write!(self.out, "{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }

    /// Bytes that are not valid UTF-8 pass, for ACCEPTINVCHARS to deal with.
    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                ..b' ' => self.out.extend(format!("\\u{byte:04x}").bytes()),
                _ => self.out.push(byte),
            }
        }
        self.out.push(b'"');
    }
}
