//! What runs and has run: sessions, statements and locks.

mod locks;
mod query_history;

use crate::definition::Family;

pub(super) static FAMILY: Family =
    Family::new("Activity", &[&query_history::VIEW, &locks::TRANSACTIONS, &locks::ISOLATION]);
