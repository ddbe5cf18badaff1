//! Calls in Thrift's binary protocol, with values that describe themselves. All of it blocks.

use std::collections::BTreeMap;
use std::io::{BufReader, BufWriter};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{Error, ProtocolError, ProtocolErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Text(String),
    Struct(Fields),
    List(TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

/// A struct's fields, by their numbers. One that is absent or of another type reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub BTreeMap<i16, Value>);

impl Fields {
    pub fn with(mut self, id: i16, value: impl Into<Value>) -> Self {
        self.0.insert(id, value.into());
        self
    }

    pub fn text(&self, id: i16) -> String {
        self.0.get(&id).map(Value::text).unwrap_or_default()
    }

    pub fn child(&self, id: i16) -> Self {
        if let Some(Value::Struct(fields)) = self.0.get(&id) { fields.clone() } else { Self::default() }
    }

    fn list(&self, id: i16) -> &[Value] {
        if let Some(Value::List(_, items)) = self.0.get(&id) { items } else { &[] }
    }

    pub fn texts(&self, id: i16) -> Vec<String> {
        self.list(id).iter().map(Value::text).collect()
    }

    pub fn children(&self, id: i16) -> impl Iterator<Item = &Self> {
        self.list(id).iter().filter_map(|item| if let Value::Struct(fields) = item { Some(fields) } else { None })
    }

    pub fn map(&self, id: i16) -> BTreeMap<String, String> {
        let Some(Value::Map(_, _, pairs)) = self.0.get(&id) else { return BTreeMap::new() };
        pairs.iter().map(|(name, value)| (name.text(), value.text())).collect()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Struct(fields)
    }
}

impl From<Vec<Fields>> for Value {
    fn from(items: Vec<Fields>) -> Self {
        Self::List(TType::Struct, items.into_iter().map(Self::Struct).collect())
    }
}

impl From<&[String]> for Value {
    fn from(items: &[String]) -> Self {
        Self::List(TType::String, items.iter().cloned().map(Self::Text).collect())
    }
}

impl From<&BTreeMap<String, String>> for Value {
    fn from(pairs: &BTreeMap<String, String>) -> Self {
        let pairs = pairs.iter().map(|(name, value)| (Self::Text(name.clone()), Self::Text(value.clone())));
        Self::Map(TType::String, TType::String, pairs.collect())
    }
}

impl Value {
    fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    fn ty(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Text(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Map(..) => TType::Map,
        }
    }

    /// The binary protocol marks neither the start of a struct nor the end of anything else.
    fn write(&self, out: &mut dyn TOutputProtocol) -> Result<()> {
        match self {
            Self::Bool(value) => out.write_bool(*value),
            Self::I8(value) => out.write_i8(*value),
            Self::I16(value) => out.write_i16(*value),
            Self::I32(value) => out.write_i32(*value),
            Self::I64(value) => out.write_i64(*value),
            Self::Double(value) => out.write_double(*value),
            Self::Text(value) => out.write_string(value),
            Self::Struct(fields) => {
                for (id, value) in &fields.0 {
                    out.write_field_begin(&TFieldIdentifier { name: None, field_type: value.ty(), id: Some(*id) })?;
                    value.write(out)?;
                }
                out.write_field_stop()
            }
            Self::List(ty, items) => {
                out.write_list_begin(&TListIdentifier::new(*ty, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out))
            }
            Self::Map(keys, values, pairs) => {
                out.write_map_begin(&TMapIdentifier::new(*keys, *values, pairs.len() as i32))?;
                pairs.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
            }
        }
    }

    fn read(input: &mut dyn TInputProtocol, ty: TType, depth: usize) -> Result<Self> {
        Ok(match ty {
            _ if depth > MAX_DEPTH => return Err(unreadable()),
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Text(input.read_string()?),
            TType::Struct => Self::Struct(read_fields(input, depth)?),
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let items = (0..size).map(|_| Self::read(input, element_type, depth + 1));
                Self::List(element_type, items.collect::<Result<_>>()?)
            }
            TType::Map => {
                let TMapIdentifier { key_type, value_type, size } = input.read_map_begin()?;
                let (keys, values) = key_type.zip(value_type).ok_or_else(unreadable)?;
                let pair = |_| Ok((Self::read(input, keys, depth + 1)?, Self::read(input, values, depth + 1)?));
                Self::Map(keys, values, (0..size).map(pair).collect::<Result<_>>()?)
            }
            _ => return Err(unreadable()),
        })
    }
}

fn read_fields(input: &mut dyn TInputProtocol, depth: usize) -> Result<Fields> {
    let mut fields = Fields::default();
    loop {
        let TFieldIdentifier { field_type, id, .. } = input.read_field_begin()?;
        if field_type == TType::Stop {
            return Ok(fields);
        }
        fields.0.insert(id.unwrap_or_default(), Value::read(input, field_type, depth + 1)?);
    }
}

fn unreadable() -> Error {
    Error::Protocol(ProtocolError::new(ProtocolErrorKind::InvalidData, "the answer cannot be read"))
}

/// The answer holds the result in field 0, or else one of the method's exceptions under its number.
pub fn call(host: &str, port: u16, method: &str, arguments: Fields) -> Result<Fields> {
    let mut stream = Err(std::io::ErrorKind::NotFound.into());
    for address in (host, port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let stream = stream?;
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    stream.set_write_timeout(Some(READ_TIMEOUT))?;
    let mut out = TBinaryOutputProtocol::new(BufWriter::new(&stream), true);
    out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    Value::Struct(arguments).write(&mut out)?;
    out.flush()?;
    let mut input = TBinaryInputProtocol::new(BufReader::new(&stream), true);
    match input.read_message_begin()?.message_type {
        TMessageType::Reply => read_fields(&mut input, 0),
        _ => Err(Error::Application(Error::read_application_error_from_in_protocol(&mut input)?)),
    }
}
