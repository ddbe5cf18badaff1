//! An Avro schema. Types refer to each other by position, as a record may hold itself.

use std::collections::HashMap;
use std::io;

use serde_json::Value as Json;
use slipher_types::SqlType;

use super::invalid;
use crate::Shape;

/// A shape has no more parts than this, however often its types repeat each other.
const MAX_SHAPES: usize = 10_000;
const MAX_SHAPE_DEPTH: usize = 32;

pub enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// With their number, if it is fixed.
    Bytes(Option<usize>),
    Decimal {
        bytes: Option<usize>,
        precision: u64,
        scale: u8,
    },
    /// A count of a unit. Times are held by multiplying it by the first number, and dividing by the second.
    Temporal(SqlType, i128, i128),
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<(String, usize)>),
}

#[derive(Default)]
pub struct Schema {
    pub types: Vec<Type>,
    names: HashMap<String, usize>,
}

impl Schema {
    pub fn parse(text: &[u8]) -> io::Result<Self> {
        let json =
            serde_json::from_slice(text).map_err(|cause| invalid(format_args!("its schema is no JSON: {cause}")))?;
        let mut schema = Self::default();
        schema.add(&json, "").ok_or_else(|| invalid("its schema is malformed"))?;
        Ok(schema)
    }

    pub fn root(&self) -> &Type {
        &self.types[0]
    }

    fn add(&mut self, json: &Json, namespace: &str) -> Option<usize> {
        let kind = json.get("type").unwrap_or(json);
        let known = |name: &str| {
            [format!("{namespace}.{name}"), name.into(), format!(".{name}")]
                .iter()
                .find_map(|name| self.names.get(name))
        };
        if let Some(&known) = kind.as_str().and_then(known) {
            return Some(known);
        }
        let position = self.types.len();
        self.types.push(Type::Null);
        let mut namespace = json["namespace"].as_str().unwrap_or(namespace);
        if let (Some("record" | "error" | "enum" | "fixed"), Some(mut name)) = (kind.as_str(), json["name"].as_str()) {
            (namespace, name) = name.rsplit_once('.').unwrap_or((namespace, name));
            self.names.insert(format!("{namespace}.{name}"), position);
        }
        self.types[position] = match kind {
            Json::Array(branches) => {
                Type::Union(branches.iter().map(|b| self.add(b, namespace)).collect::<Option<_>>()?)
            }
            Json::String(kind) => logical(kind, json).or_else(|| self.plain(kind, json, namespace))?,
            _ => return None,
        };
        Some(position)
    }

    fn plain(&mut self, kind: &str, json: &Json, namespace: &str) -> Option<Type> {
        Some(match kind {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes(None),
            "fixed" => Type::Bytes(Some(json["size"].as_u64()? as usize)),
            "enum" => Type::Enum(serde_json::from_value(json["symbols"].clone()).ok()?),
            "array" => Type::Array(self.add(&json["items"], namespace)?),
            "map" => Type::Map(self.add(&json["values"], namespace)?),
            "record" | "error" => {
                let field = |field: &Json| Some((field["name"].as_str()?.into(), self.add(&field["type"], namespace)?));
                Type::Record(json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// `outer` are the types that it lies in, and `count` counts the shapes so far.
    pub fn shape(&self, ty: usize, outer: &mut Vec<usize>, count: &mut usize) -> Shape {
        *count += 1;
        if outer.contains(&ty) || outer.len() > MAX_SHAPE_DEPTH || *count > MAX_SHAPES {
            return Shape::Scalar(SqlType::Super);
        }
        outer.push(ty);
        let mut inner = |ty: &usize| self.shape(*ty, outer, count);
        let shape = match &self.types[ty] {
            Type::Null => Shape::Unknown,
            Type::Boolean => Shape::Scalar(SqlType::Boolean),
            Type::Int => Shape::Scalar(SqlType::Integer),
            Type::Long => Shape::Scalar(SqlType::BigInt),
            Type::Float => Shape::Scalar(SqlType::Real),
            Type::Double => Shape::Scalar(SqlType::Double),
            Type::String | Type::Enum(_) => Shape::TEXT,
            Type::Bytes(_) => Shape::Scalar(SqlType::VARBYTE_MAX),
            Type::Decimal { precision, scale, .. } => Shape::of_decimal(*precision, (*scale).into()),
            Type::Temporal(ty, ..) => Shape::Scalar(*ty),
            Type::Array(element) => Shape::Array(Box::new(inner(element))),
            Type::Map(value) => Shape::Map(Box::new(Shape::TEXT), Box::new(inner(value))),
            Type::Record(fields) => Shape::Struct(fields.iter().map(|(name, ty)| (name.clone(), inner(ty))).collect()),
            Type::Union(branches) => branches.iter().map(inner).fold(Shape::Unknown, |mut all, branch| {
                all.merge(branch);
                all
            }),
        };
        outer.pop();
        shape
    }
}

/// One that is unknown or malformed is read as the type below it, as the specification says.
fn logical(kind: &str, json: &Json) -> Option<Type> {
    let name = json["logicalType"].as_str()?;
    let (up, down) = match name.rsplit('-').next()? {
        "millis" => (1000, 1),
        "nanos" => (1, 1000),
        _ => (1, 1),
    };
    let ty = match (kind, name) {
        ("bytes" | "fixed", "decimal") => {
            let bytes = if kind == "fixed" { Some(json["size"].as_u64()? as usize) } else { None };
            let scale = json["scale"].as_u64().unwrap_or(0).try_into().ok()?;
            return Some(Type::Decimal { bytes, precision: json["precision"].as_u64()?, scale });
        }
        ("int", "date") => SqlType::Date,
        ("int", "time-millis") | ("long", "time-micros") => SqlType::Time,
        ("long", "timestamp-millis" | "timestamp-micros" | "timestamp-nanos") => SqlType::TimestampTz,
        ("long", "local-timestamp-millis" | "local-timestamp-micros" | "local-timestamp-nanos") => SqlType::Timestamp,
        _ => return None,
    };
    Some(Type::Temporal(ty, up, down))
}
