//! UNLOAD, COPY to and from the client, and copy jobs.

use sqlparser::ast::{Ident, Query};

use crate::{CopyFrom, CopyOption};

/// The `url` of a COPY FROM STDIN.
pub const STDIN: &str = "stdin";

pub struct Unload {
    pub query: Box<Query>,
    pub url: String,
    /// Sizes are in bytes. VERBOSE and INCLUDE are options of their own here.
    pub options: Vec<CopyOption>,
    pub partition_by: Vec<Ident>,
}

/// COPY TO STDOUT.
pub struct CopyTo {
    pub query: Box<Query>,
    pub options: Vec<CopyOption>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyJobCommand {
    /// `clauses` is the text of `copy` after the table's name. It holds no key.
    Create {
        name: String,
        copy: Box<CopyFrom>,
        clauses: String,
        is_automatic: bool,
    },
    Alter {
        name: String,
        is_automatic: bool,
    },
    Run(String),
    Drop(String),
    Show(String),
    List,
}
