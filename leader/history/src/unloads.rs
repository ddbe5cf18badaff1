//! What UNLOAD statements have written.

use serde::{Deserialize, Serialize};

use crate::Event;

/// Who ran an UNLOAD, and when.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UnloadOrigin {
    pub user: u32,
    pub query: u64,
    pub transaction: u64,
    pub session: i32,
    pub start: i64,
    pub end: i64,
    pub format: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct UnloadEvent {
    pub origin: UnloadOrigin,
    pub database: String,
    pub compression: String,
    /// Empty if it was refused, as such a URL may hold a key.
    pub location: String,
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
    pub error: Option<String>,
}

impl Event for UnloadEvent {
    const LOG: &'static str = "unloads";
}

#[derive(Serialize, Deserialize)]
pub struct UnloadedFile {
    pub origin: UnloadOrigin,
    pub url: String,
    pub slice: u32,
    pub rows: u64,
    pub bytes: u64,
}

impl Event for UnloadedFile {
    const LOG: &'static str = "unloaded-files";
}
