//! SHOW TABLES and its kin.

use sqlparser::ast::{DataType, Expr, Ident};

pub struct Listing {
    /// The statement's first words, such as `SHOW TABLES`.
    pub name: &'static str,
    /// What `path` names, if the statement names anything.
    pub kind: Option<Listed>,
    /// Each part is an identifier or a parameter.
    pub path: Vec<Expr>,
    /// Those of a routine.
    pub arguments: Vec<ListingArgument>,
    /// After FOR, and whether it is a role.
    pub grantee: Option<(Ident, bool)>,
    /// The column that LIKE tests, and the pattern.
    pub like: Option<(&'static str, Expr)>,
    pub limit: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    Database,
    Schema,
    Relation,
    Function,
    Procedure,
}

pub enum ListingArgument {
    Type(DataType),
    /// Holds the name of a type.
    Parameter(Box<Expr>),
}
