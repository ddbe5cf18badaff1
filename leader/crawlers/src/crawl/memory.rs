//! What a crawler has found in each file. There is a resource for each folder, so a run rewrites only those that changed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use slipher_catalog::{Catalog, Change, Held, Parent, Resource};
use slipher_error::{Error, Result};
use slipher_load::{Inferred, Opener, Shape};
use slipher_metastore::crawler::Crawler;
use slipher_plan::{Compression, FileFormat, SourceFile, TextEncoding};

use super::File;

const CONCURRENT_READS: usize = 8;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub dialect: Dialect,
    pub compression: Option<Compression>,
    pub columns: Vec<(String, Shape)>,
}

/// What a table's definition has to say for a file to be read.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Dialect {
    pub format: FileFormat,
    pub encoding: TextEncoding,
    pub delimiter: Option<String>,
    pub header_lines: u64,
    pub is_outer_array: bool,
}

impl From<Inferred> for Survey {
    fn from(Inferred { options, columns, .. }: Inferred) -> Self {
        let dialect = Dialect {
            format: options.format,
            encoding: options.encoding,
            delimiter: options.delimiter,
            header_lines: options.ignore_header,
            is_outer_array: options.strip_outer_array,
        };
        Self { dialect, compression: options.compression, columns }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Folder {
    /// No two alike.
    surveys: Vec<Arc<Survey>>,
    /// By name: the version that was read, and its place among `surveys`.
    files: BTreeMap<String, (Option<String>, usize)>,
}

impl Resource for Folder {
    const KIND: &'static str = "crawled folder";
}

type Seen = BTreeMap<String, (Option<String>, Arc<Survey>)>;

impl Folder {
    fn of(seen: &Seen) -> Result<Self> {
        let (mut folder, mut places) = (Self::default(), HashMap::new());
        for (name, (version, survey)) in seen {
            let place = *places.entry(serde_json::to_vec(survey).map_err(Error::internal)?).or_insert_with(|| {
                folder.surveys.push(Arc::clone(survey));
                folder.surveys.len() - 1
            });
            folder.files.insert(name.clone(), (version.clone(), place));
        }
        Ok(folder)
    }

    fn survey_of(&self, name: &str, file: &SourceFile) -> Option<Arc<Survey>> {
        let (_, place) = self.files.get(name).filter(|(version, _)| version.is_some() && *version == file.version)?;
        self.surveys.get(*place).cloned()
    }
}

/// Folders go by their resources' names.
pub struct Memory {
    parent: Parent,
    prefix: String,
    before: HashMap<String, Held<Folder>>,
    seen: BTreeMap<String, Seen>,
}

impl Memory {
    pub fn recall(catalog: &Catalog, crawler: &Held<Crawler>) -> Result<Self> {
        let (parent, prefix) = (crawler.parent, format!("{}/", crawler.id));
        let named = |held: Result<Held<Folder>>| held.map(|held| (held.name.clone(), held));
        let before = catalog.resources(parent, &prefix).map(named).collect::<Result<_>>()?;
        Ok(Self { parent, prefix, before, seen: BTreeMap::new() })
    }

    /// Reads those that are new or changed, and counts them in `reads`.
    pub(super) async fn survey(
        &mut self,
        listed: Vec<(SourceFile, Vec<String>)>,
        opener: &Arc<Opener>,
        only_new_folders: bool,
        reads: &mut u64,
    ) -> Result<Vec<File>> {
        let mut pending = Vec::new();
        for (file, folders) in listed {
            let (folder, name) = self.place(&file);
            let before = self.before.get(&folder);
            let known = match before {
                Some(before) if only_new_folders => match before.files.get(&name) {
                    Some((version, place)) => {
                        before.surveys.get(*place).map(|survey| (version.clone(), survey.clone()))
                    }
                    None => continue,
                },
                _ => before.and_then(|before| Some((file.version.clone(), before.survey_of(&name, &file)?))),
            };
            let opener = Arc::clone(opener);
            pending.push(async move {
                let is_read = known.is_none();
                let seen = match known {
                    Some(known) => known,
                    None => (file.version.clone(), read(opener, file.clone()).await?),
                };
                Result::<_>::Ok((file, folders, seen, is_read))
            });
        }
        let (mut surveyed, mut files) = (stream::iter(pending).buffered(CONCURRENT_READS).boxed(), Vec::new());
        while let Some((file, folders, (version, survey), is_read)) = surveyed.try_next().await? {
            *reads += u64::from(is_read);
            let (folder, name) = self.place(&file);
            self.seen.entry(folder).or_default().insert(name, (version, Arc::clone(&survey)));
            if !survey.columns.is_empty() || survey.dialect.format == FileFormat::Json {
                files.push(File { url: file.place.to_string(), folders, survey });
            }
        }
        Ok(files)
    }

    fn place(&self, file: &SourceFile) -> (String, String) {
        let url = file.place.to_string();
        let (folder, name) = url.rsplit_once('/').unwrap_or_default();
        (format!("{}{folder}", self.prefix), name.to_owned())
    }

    /// Those that leave `catalog` with what this run has seen.
    pub fn changes(&self, catalog: &Catalog) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (name, seen) in &self.seen {
            let folder = Folder::of(seen)?;
            if self.before.get(name).is_none_or(|before| before.value != folder) {
                changes.push(catalog.put_resource(self.parent, name, &folder));
            }
        }
        for name in self.before.keys().filter(|name| !self.seen.contains_key(*name)) {
            changes.extend(catalog.resource::<Folder>(self.parent, name)?.as_ref().map(Held::remove));
        }
        Ok(changes)
    }

    pub fn forget(self) -> Vec<Change> {
        self.before.values().map(Held::remove).collect()
    }
}

async fn read(opener: Arc<Opener>, file: SourceFile) -> Result<Arc<Survey>> {
    let survey = move || slipher_load::survey(&opener.open(&file)?).map(|inferred| Arc::new(inferred.into()));
    tokio::task::spawn_blocking(survey).await?
}
