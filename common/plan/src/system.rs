//! What a plan takes from the leader's state: the rows of system views, and the answers of catalog functions.
//!
//! Both are computed on demand, so a statement pays only for the columns and the answers that it reads. A plan that
//! goes to another node takes them along as plain values.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use slipher_types::Value;

use crate::Field;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SystemRows {
    pub view: String,
    pub rows: usize,
    pub columns: Vec<(Field, Cells)>,
}

/// The values of one column.
#[derive(Clone)]
pub struct Cells {
    rows: usize,
    cell: Arc<dyn Fn(usize) -> Value + Send + Sync>,
}

impl Cells {
    pub fn new(rows: usize, cell: impl Fn(usize) -> Value + Send + Sync + 'static) -> Self {
        Self { rows, cell: Arc::new(cell) }
    }

    pub fn get(&self, row: usize) -> Value {
        (self.cell)(row)
    }
}

impl fmt::Debug for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cells({})", self.rows)
    }
}

impl PartialEq for Cells {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cell, &other.cell)
    }
}

impl Serialize for Cells {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.rows).map(|row| self.get(row)))
    }
}

impl<'de> Deserialize<'de> for Cells {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Vec::<Value>::deserialize(deserializer)?;
        Ok(Self::new(values.len(), move |row| values[row].clone()))
    }
}

/// A function that is NULL for all but a known list of arguments.
pub trait Answers: Send + Sync {
    /// None of the arguments is NULL.
    fn answer(&self, arguments: &[Value]) -> Value;

    /// Includes all arguments whose answer is not NULL.
    fn questions(&self) -> Vec<Vec<Value>>;
}

impl Answers for HashMap<Vec<Value>, Value> {
    fn answer(&self, arguments: &[Value]) -> Value {
        self.get(arguments).cloned().unwrap_or(Value::Null)
    }

    fn questions(&self) -> Vec<Vec<Value>> {
        self.keys().cloned().collect()
    }
}

/// A function of the catalog. Within a statement, two with the same name have the same answers.
#[derive(Clone)]
pub struct Lookup {
    pub name: Arc<str>,
    pub answers: Arc<dyn Answers>,
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Lookup {}

impl Hash for Lookup {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Serialize for Lookup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = |question: Vec<Value>| (self.answers.answer(&question), question);
        let entries = self.answers.questions().into_iter().map(entry).filter(|(answer, _)| !answer.is_null());
        (&*self.name, entries.collect::<Vec<_>>()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Lookup {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, entries) = <(String, Vec<(Value, Vec<Value>)>)>::deserialize(deserializer)?;
        let answers: HashMap<_, _> = entries.into_iter().map(|(answer, question)| (question, answer)).collect();
        Ok(Self { name: name.into(), answers: Arc::new(answers) })
    }
}
