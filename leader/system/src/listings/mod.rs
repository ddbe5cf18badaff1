//! The results of SHOW statements, and of the functions that list columns. Each is like a view, of one object.

mod focus;
mod grants;
mod keys;
mod objects;
mod routines;

pub(crate) use focus::Focus;
use slipher_binder::{ResultColumn, SystemView};

use crate::State;
use crate::definition::{Column, headings, section, tabulate};

pub(crate) static ALL: &[&dyn AnyListing] = &[
    &objects::DATABASES,
    &objects::SCHEMAS,
    &objects::TABLES,
    &objects::COLUMNS,
    &keys::PRIMARY,
    &keys::FOREIGN,
    &keys::EXPORTED,
    &grants::OBJECTS,
    &grants::COLUMNS,
    &routines::FUNCTIONS,
    &routines::PROCEDURES,
    &routines::FUNCTION_PARAMETERS,
    &routines::PROCEDURE_PARAMETERS,
    &objects::COLUMNS_OF_RELATION,
    &objects::LATE_BINDING_COLUMNS,
];

struct Listing<Row: 'static> {
    /// As the parser or the binder has it.
    name: &'static str,
    /// What follows the name.
    usage: &'static str,
    doc: &'static str,
    rows: fn(&State, &Focus) -> Vec<Row>,
    columns: &'static [Column<Row>],
}

pub(crate) trait AnyListing: Sync {
    fn name(&self) -> &'static str;

    fn columns(&self) -> Vec<ResultColumn>;

    fn read(&self, state: &State, focus: &Focus) -> SystemView;

    fn documentation(&self) -> String;
}

impl<Row: Send + Sync> AnyListing for Listing<Row> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn columns(&self) -> Vec<ResultColumn> {
        headings(self.columns)
    }

    fn read(&self, state: &State, focus: &Focus) -> SystemView {
        tabulate(self.columns, (self.rows)(state, focus))
    }

    fn documentation(&self) -> String {
        section(self.name, &format!("`{}{}`\n\n{}", self.name, self.usage, self.doc), self.columns)
    }
}
