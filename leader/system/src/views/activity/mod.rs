//! What runs and has run: sessions, statements and locks.

mod locks;
mod query_history;
mod sessions;
mod statements;
pub(crate) mod writes;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new(
    "Activity",
    &[
        &query_history::VIEW,
        &writes::DETAIL,
        &statements::QUERY,
        &statements::INFLIGHT,
        &statements::RECENTS,
        &sessions::HISTORY,
        &sessions::OPEN,
        &sessions::CLOSED,
        &locks::TRANSACTIONS,
        &locks::ISOLATION,
    ],
);
