//! The types of external tables' columns. They print as Hive spells them.

use std::fmt;

use slipher_error::{Error, Result, bail, err};
use slipher_types::SqlType;

const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExternalType {
    Scalar(SqlType),
    /// Hive's text of any length.
    String,
    /// Its members' names are in lower case.
    Struct(Vec<(String, ExternalType)>),
    Array(Box<ExternalType>),
    Map(SqlType, Box<ExternalType>),
}

impl ExternalType {
    /// As a data catalog spells it.
    pub fn from_hive(text: &str) -> Result<Self> {
        Reader { rest: text, is_hive: true }.whole()
    }

    /// As CREATE EXTERNAL TABLE spells it, where FLOAT has double precision and a bare DECIMAL has 18 digits.
    pub fn from_sql(text: &str) -> Result<Self> {
        Reader { rest: text, is_hive: false }.whole()
    }

    /// How a query holds it. Nested values are SUPER.
    pub fn held_as(&self) -> SqlType {
        match self {
            Self::Scalar(ty) => *ty,
            Self::String => SqlType::VARCHAR_MAX,
            _ => SqlType::Super,
        }
    }

    pub fn is_nested(&self) -> bool {
        !matches!(self, Self::Scalar(_) | Self::String)
    }
}

impl fmt::Display for ExternalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{},{value}>", Self::Scalar(*key)),
            Self::Struct(members) => {
                let member = |(name, ty): &(String, Self)| match name.chars().all(is_name_character) {
                    true => format!("{name}:{ty}"),
                    false => format!("`{name}`:{ty}"),
                };
                write!(f, "struct<{}>", members.iter().map(member).collect::<Vec<_>>().join(","))
            }
            Self::Scalar(ty) => match ty.plain() {
                SqlType::Integer => f.write_str("int"),
                SqlType::Real => f.write_str("float"),
                SqlType::Double => f.write_str("double"),
                SqlType::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
                SqlType::Char(bytes) => write!(f, "char({bytes})"),
                SqlType::Varchar(bytes) => write!(f, "varchar({bytes})"),
                SqlType::Varbyte(_) => f.write_str("binary"),
                SqlType::Timestamp => f.write_str("timestamp"),
                SqlType::TimestampTz => f.write_str("timestamptz"),
                SqlType::Time => f.write_str("time"),
                other => other.fmt(f),
            },
        }
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '-' | '.')
}

struct Reader<'a> {
    rest: &'a str,
    is_hive: bool,
}

impl Reader<'_> {
    fn whole(mut self) -> Result<ExternalType> {
        let ty = self.any_type(0)?;
        if self.rest.trim().is_empty() { Ok(ty) } else { Err(self.unexpected()) }
    }

    fn any_type(&mut self, depth: usize) -> Result<ExternalType> {
        if depth > MAX_DEPTH {
            bail!(PROGRAM_LIMIT_EXCEEDED, "types nest at most {MAX_DEPTH} deep");
        }
        let mut name = self.name()?;
        while self.rest.trim_start().starts_with(char::is_alphabetic) {
            name = format!("{name} {}", self.name()?);
        }
        if !self.take('<') {
            return self.scalar(&name);
        }
        let ty = match name.as_str() {
            "array" => ExternalType::Array(Box::new(self.any_type(depth + 1)?)),
            "struct" => ExternalType::Struct(self.members(depth + 1)?),
            "map" => {
                let key = self.any_type(depth + 1)?;
                if key.held_as() == SqlType::Super {
                    bail!(DATATYPE_MISMATCH, "the keys of a map cannot be of type {key}");
                }
                self.expect(',')?;
                ExternalType::Map(key.held_as(), Box::new(self.any_type(depth + 1)?))
            }
            _ => return Err(Error::not_supported(format_args!("type {name}"))),
        };
        self.expect('>').map(|()| ty)
    }

    fn members(&mut self, depth: usize) -> Result<Vec<(String, ExternalType)>> {
        let (mut members, mut names) = (Vec::new(), std::collections::HashSet::new());
        while !self.rest.trim_start().starts_with('>') && (members.is_empty() || self.take(',')) {
            let name = self.name()?;
            if !names.insert(name.clone()) {
                bail!(DUPLICATE_COLUMN, "a struct has more than one member \"{name}\"");
            }
            self.expect(':')?;
            members.push((name, self.any_type(depth)?));
        }
        Ok(members)
    }

    fn scalar(&mut self, name: &str) -> Result<ExternalType> {
        let mut sizes = Vec::new();
        if self.take('(') {
            while sizes.is_empty() || self.take(',') {
                let size = self.name()?;
                sizes.push(if size == "max" {
                    u16::MAX.into()
                } else {
                    size.parse().map_err(|_| self.unexpected())?
                });
            }
            self.expect(')')?;
        }
        let decimal = |precision: u32, scale: u32| SqlType::decimal(precision as u8, scale as u8);
        Ok(ExternalType::Scalar(match (name, &sizes[..]) {
            ("string", []) => return Ok(ExternalType::String),
            ("boolean" | "bool", []) => SqlType::Boolean,
            ("tinyint" | "smallint" | "int2", []) => SqlType::SmallInt,
            ("int" | "integer" | "int4", []) => SqlType::Integer,
            ("bigint" | "int8", []) => SqlType::BigInt,
            ("float", []) if self.is_hive => SqlType::Real,
            ("real" | "float4", []) => SqlType::Real,
            ("double" | "double precision" | "float" | "float8", []) => SqlType::Double,
            ("decimal" | "numeric", []) => decimal(if self.is_hive { 10 } else { 18 }, 0),
            ("decimal" | "numeric", &[precision @ 1..=38]) => decimal(precision, 0),
            ("decimal" | "numeric", &[precision @ 1..=38, scale @ ..=37]) if scale <= precision => {
                decimal(precision, scale)
            }
            ("char" | "character" | "nchar", []) => SqlType::Char(1),
            ("char" | "character" | "nchar" | "bpchar", &[bytes @ 1..=4096]) => SqlType::Char(bytes as u16),
            ("varchar" | "character varying" | "nvarchar" | "text", []) => SqlType::Varchar(256),
            ("varchar" | "character varying" | "nvarchar", &[bytes @ 1..=65_535]) => SqlType::Varchar(bytes as u16),
            ("binary" | "varbyte" | "varbinary" | "binary varying", [] | [_]) => SqlType::VARBYTE_MAX,
            ("date", []) => SqlType::Date,
            ("time", []) => SqlType::Time,
            ("timestamp" | "timestamp without time zone" | "datetime", []) => SqlType::Timestamp,
            ("timestamptz" | "timestamp with time zone" | "timestamp with local time zone", []) => SqlType::TimestampTz,
            ("super", []) => SqlType::Super,
            (_, []) => return Err(Error::not_supported(format_args!("type {name} in an external table"))),
            _ => bail!(INVALID_PARAMETER_VALUE, "type {name} cannot have the size {sizes:?}"),
        }))
    }

    fn name(&mut self) -> Result<String> {
        let text = self.rest.trim_start();
        let (name, rest) = match text.chars().next() {
            Some(quote @ ('`' | '"')) => text[1..].split_once(quote).unwrap_or_default(),
            _ => text.split_at(text.find(|character| !is_name_character(character)).unwrap_or(text.len())),
        };
        if name.is_empty() || name.contains('`') {
            return Err(self.unexpected());
        }
        self.rest = rest;
        Ok(name.to_lowercase())
    }

    fn take(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        match self.rest.trim() {
            "" => err!(SYNTAX_ERROR, "the type is incomplete"),
            rest => err!(SYNTAX_ERROR, "the type cannot be read from \"{}\" on", &rest[..rest.floor_char_boundary(40)]),
        }
    }
}
