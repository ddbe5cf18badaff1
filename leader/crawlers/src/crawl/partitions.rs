//! Partitions, from the names of folders. `key=value` names its key, and other folders get `partition_0` and so on.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use slipher_error::{Result, bail, err};

use super::grouping::Group;
use super::{File, below};

pub struct Partitioning {
    pub keys: Vec<String>,
    /// The location for each list of values.
    pub locations: BTreeMap<Vec<String>, String>,
}

/// Hive escapes both parts.
fn key_and_value(folder: &str) -> (Option<String>, String) {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), Into::into);
    match folder.split_once('=').filter(|(key, _)| !key.is_empty()) {
        Some((key, value)) => (Some(decoded(key).to_lowercase()), decoded(value)),
        None => (None, folder.to_owned()),
    }
}

impl Partitioning {
    /// The keys are the levels that every file has. A partition takes in its subfolders, so no file is left out.
    pub fn of(group: &Group, remarks: &mut Vec<String>) -> Result<Self> {
        let first = group.files.iter().copied().min_by_key(|file| file.folders.len()).unwrap_or(group.files[0]);
        let levels = group.depth..first.folders.len();
        let parts = |file: &File| -> (Vec<_>, Vec<_>) {
            file.folders[levels.clone()].iter().map(|folder| key_and_value(folder)).unzip()
        };
        let (names, mut locations) = (parts(first).0, BTreeMap::new());
        for file in &group.files {
            let ((own_names, values), location) = (parts(file), below(&group.location, &file.folders[levels.clone()]));
            if own_names != names {
                let (own, other) = (&file.url, &first.url);
                let error = err!(BAD_COPY_FILE_FORMAT, "\"{own}\" and \"{other}\" have different partition keys");
                return Err(error.with_hint("Move or exclude the folders that are not the table's."));
            }
            if let Some(other) = locations.insert(values, location.clone()).filter(|other| *other != location) {
                bail!(BAD_COPY_FILE_FORMAT, "\"{location}\" and \"{other}\" are the same partition");
            }
        }
        if group.files.iter().any(|file| file.folders.len() > levels.end) {
            remarks.push(format!("folders that lie deeper than \"{}\" are not partitions", first.url));
        }
        let mut keys = Vec::new();
        for (level, name) in names.into_iter().enumerate() {
            keys.push(name.filter(|name| !keys.contains(name)).unwrap_or_else(|| format!("partition_{level}")));
        }
        if keys.is_empty() {
            locations.clear();
        }
        Ok(Self { keys, locations })
    }
}
