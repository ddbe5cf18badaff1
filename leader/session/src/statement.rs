//! Statements and their parameters, as front ends hold them.

use std::sync::Arc;

use slipher_error::{Result, bail, err};
use slipher_types::{SqlType, Style, Value, text};
use tokio::runtime::Handle;

use crate::ResultColumn;

/// The syntax tree of a longer text may be too deep to drop on a front end's stack.
const SHALLOW_BYTES: usize = 1024;

/// A parsed statement. Cheap to clone.
#[derive(Clone)]
pub struct Statement {
    parsed: Arc<Parsed>,
    /// What the client was told of it, if it was prepared.
    described: Option<Arc<Description>>,
    /// Its parameters, if it is part of another statement, which has given them their types.
    values: Option<Arc<[slipher_binder::Parameter]>>,
    pub(crate) feed: crate::feed::FeedSlot,
}

struct Parsed {
    /// `None` only while it is dropped.
    syntax: Option<slipher_parser::Statement>,
    cpu: Handle,
}

impl Drop for Parsed {
    fn drop(&mut self) {
        if let Some(syntax) = self.syntax.take_if(|syntax| syntax.text().len() > SHALLOW_BYTES) {
            self.cpu.spawn(async move { drop(syntax) });
        }
    }
}

pub(crate) struct Description {
    pub parameters: Vec<SqlType>,
    pub columns: Option<Arc<[ResultColumn]>>,
}

#[derive(Clone)]
pub struct Prepared {
    pub statement: Statement,
    pub parameters: Vec<SqlType>,
    /// `None` if it returns no rows.
    pub columns: Option<Arc<[ResultColumn]>>,
}

pub enum Parameter {
    /// In its text form, which is read as the prepared statement's type for it.
    Text(String),
    /// Converted to the prepared statement's type for it, if that is another.
    Typed(Value, SqlType),
    Null,
}

impl Statement {
    pub(crate) fn new(syntax: slipher_parser::Statement, cpu: Handle) -> Self {
        Self {
            parsed: Arc::new(Parsed { syntax: Some(syntax), cpu }),
            described: None,
            values: None,
            feed: Default::default(),
        }
    }

    pub(crate) fn syntax(&self) -> &slipher_parser::Statement {
        self.parsed.syntax.as_ref().expect("a statement has its syntax until it is dropped")
    }

    pub(crate) fn prepared(self, description: Description) -> Prepared {
        let (parameters, columns) = (description.parameters.clone(), description.columns.clone());
        Prepared { statement: Self { described: Some(Arc::new(description)), ..self }, parameters, columns }
    }

    pub(crate) fn with_values(self, values: Vec<slipher_binder::Parameter>) -> Self {
        Self { values: Some(values.into()), ..self }
    }

    /// Gives each value the type that the statement was prepared with.
    pub(crate) fn typed(&self, values: Vec<Parameter>, style: Style) -> Result<Vec<slipher_binder::Parameter>> {
        if let Some(values) = &self.values {
            return Ok(values.to_vec());
        }
        let types = self.described.as_ref().map_or(&[][..], |described| &described.parameters);
        if values.len() != types.len() {
            bail!(
                UNDEFINED_PARAMETER,
                "the statement takes {} parameters, and was given {}",
                types.len(),
                values.len()
            );
        }
        let convert = |(at, (value, ty)): (usize, (Parameter, &SqlType))| {
            value.convert(*ty, style).map_err(|error| error.context(format_args!("parameter ${}", at + 1)))
        };
        values.into_iter().zip(types).enumerate().map(convert).collect()
    }

    /// Clients keep a prepared statement's columns, and would misread rows of any others.
    pub(crate) fn check_columns(&self, columns: Option<&[ResultColumn]>) -> Result<()> {
        let Some(described) = &self.described else { return Ok(()) };
        let same = |(a, b): (&ResultColumn, &ResultColumn)| {
            a.name == b.name && (a.ty == b.ty || a.ty.is_text() && b.ty.is_text())
        };
        match (described.columns.as_deref(), columns) {
            (None, None) => Ok(()),
            (Some(then), Some(now)) if then.len() == now.len() && then.iter().zip(now).all(same) => Ok(()),
            _ => Err(err!(FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
                .with_hint("Prepare the statement again.")),
        }
    }
}

impl Parameter {
    fn convert(self, ty: SqlType, style: Style) -> Result<slipher_binder::Parameter> {
        // A string may be longer than the column that it is compared with.
        let ty = if ty.is_text() { SqlType::VARCHAR_MAX } else { ty };
        let written = match self {
            Self::Typed(value, given) if given == ty && !ty.is_text() => {
                return Ok(slipher_binder::Parameter::Typed(value, ty));
            }
            Self::Typed(value, given) => text::format(&value, given, &Style { extra_float_digits: 3, ..style }),
            Self::Text(text) => Some(text),
            Self::Null => None,
        };
        let value = written.map_or(Ok(Value::Null), |written| text::parse(&written, ty, style.zone))?;
        Ok(slipher_binder::Parameter::Typed(value, ty))
    }
}
