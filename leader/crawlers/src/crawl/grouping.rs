//! Which folders are tables, for a crawler that is not told.

use std::collections::{BTreeMap, HashSet};

use slipher_catalog::ExternalTable;

use super::{File, as_folder, below};

/// Folders below this many others are partitions, whatever they hold.
const MAX_DEPTH: usize = 32;

/// The files of one table, of which there is at least one.
pub struct Group<'a> {
    pub location: String,
    /// How many of each file's folders are part of the location.
    pub depth: usize,
    pub files: Vec<&'a File>,
}

impl<'a> Group<'a> {
    /// `None` if it cannot be split: it has files of its own, or folders that are named as partitions are.
    fn subfolders(&self) -> Option<Vec<Self>> {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in &self.files {
            folders.entry(file.folders.get(self.depth)?).or_default().push(*file);
        }
        let is_partition = |name: &&String| name.contains('=') || !name.contains(char::is_alphabetic);
        let can_split = self.depth < MAX_DEPTH && !folders.keys().all(is_partition);
        let group = |(name, files)| Self {
            location: below(&self.location, std::slice::from_ref(name)),
            depth: self.depth + 1,
            files,
        };
        can_split.then(|| folders.into_iter().map(group).collect())
    }

    fn names(&self) -> HashSet<&'a str> {
        self.files.iter().flat_map(|file| &file.survey.columns).map(|(name, _)| name.as_str()).collect()
    }

    /// A table that exists stays one, however its files change.
    fn split(self, known: &[String]) -> Vec<Self> {
        let folder = as_folder(&self.location);
        let Some(subfolders) = self.subfolders().filter(|_| !known.contains(&folder)) else { return vec![self] };
        let depth = self.depth;
        let parts: Vec<_> = subfolders.into_iter().flat_map(|subfolder| subfolder.split(known)).collect();
        let is_partition = |part: &Self| part.depth == depth + 1 && !known.contains(&as_folder(&part.location));
        if parts.iter().all(is_partition) && are_alike(&parts) { vec![self] } else { parts }
    }
}

/// Whether each has the first one's format, and shares more than half of the columns of the narrower of the two.
fn are_alike(groups: &[Group]) -> bool {
    let format = |group: &Group| group.files[0].survey.dialect.format;
    let first = groups[0].names();
    groups[1..].iter().all(|group| {
        let own = group.names();
        format(group) == format(&groups[0]) && own.intersection(&first).count() * 2 > own.len().min(first.len())
    })
}

pub fn tables<'a>(location: &str, files: &'a [File], is_one: bool, known: &[ExternalTable]) -> Vec<Group<'a>> {
    let all = Group { location: location.to_owned(), depth: 0, files: files.iter().collect() };
    let known: Vec<_> = known.iter().map(|table| as_folder(&table.storage.location)).collect();
    if is_one { vec![all] } else { all.split(&known).into_iter().filter(|table| !table.names().is_empty()).collect() }
}
