//! The ids of statements and sessions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use slipher_aws_front::Fault;
use uuid::{Builder, Uuid};

/// A UUID that starts with the time, so that ids sort by age, as numbers and as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StatementId(u128);

pub type SessionId = StatementId;

impl StatementId {
    pub fn new(now: i64) -> Self {
        Self(Builder::from_unix_timestamp_millis(now as u64 / 1000, &rand::random()).into_uuid().as_u128())
    }

    pub fn created(self) -> i64 {
        (self.0 >> 80) as i64 * 1000
    }

    /// Reads `id`, or `id:n` for the nth statement of a batch.
    pub fn with_part(text: &str) -> Result<(Self, Option<usize>), Fault> {
        let Some((id, part)) = text.split_once(':') else { return Ok((text.parse()?, None)) };
        Ok((id.parse()?, Some(part.parse().map_err(|_| malformed())?)))
    }
}

impl FromStr for StatementId {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        Uuid::try_parse(text).map(|id| Self(id.as_u128())).map_err(|_| malformed())
    }
}

impl fmt::Display for StatementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Uuid::from_u128(self.0).fmt(f)
    }
}

fn malformed() -> Fault {
    Fault::invalid("an id must be a UUID, with :n after it for a statement of a batch")
}
