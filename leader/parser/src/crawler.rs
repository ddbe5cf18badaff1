//! The statements that manage crawlers.

use crate::ast::Ident;

#[derive(Clone, Debug, PartialEq)]
pub struct CrawlerStatement {
    pub name: String,
    pub command: CrawlerCommand,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CrawlerCommand {
    Create { if_not_exists: bool, clauses: CrawlerClauses },
    Alter(CrawlerClauses),
    Run,
    Drop { if_exists: bool },
}

/// `None` for a clause that was not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CrawlerClauses {
    pub location: Option<String>,
    /// The external schema, and the table in it.
    pub table: Option<(Ident, Ident)>,
    /// `Some(None)` is NO SCHEDULE.
    pub schedule: Option<Option<String>>,
    pub iam_role: Option<String>,
    pub exclusions: Option<Vec<String>>,
}

impl CrawlerCommand {
    pub(crate) fn tag(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE CRAWLER",
            Self::Alter(_) => "ALTER CRAWLER",
            Self::Run => "RUN CRAWLER",
            Self::Drop { .. } => "DROP CRAWLER",
        }
    }

    pub(crate) fn must_run_alone(&self) -> bool {
        matches!(self, Self::Run | Self::Drop { .. })
    }
}
