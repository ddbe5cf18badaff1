//! What a run does: it lists and reads files, groups them into tables, and brings the data catalog up to date.

mod definition;
mod grouping;
mod memory;
mod partitions;
mod publish;

use std::sync::Arc;

pub use memory::Memory;
use memory::Survey;
use slipher_catalog::{Held, Parent};
use slipher_error::Result;
use slipher_lake::access_options;
use slipher_load::Opener;
use slipher_metastore::Database;
use slipher_metastore::crawler::{Crawl, Crawler};
use slipher_plan::SourceFile;
use slipher_session::Services;

use crate::{access, exclusions};
use definition::Definition;
use publish::Publisher;

/// A file that holds data.
struct File {
    url: String,
    /// The names of the folders between its target and it.
    folders: Vec<String>,
    survey: Arc<Survey>,
}

/// Gives what there is to remember for the next run. No table changes unless every file can be read.
pub async fn crawl(services: &Services, crawler: &Held<Crawler>, record: &mut Crawl) -> Result<Memory> {
    let catalog = services.catalog.current();
    let reach = access::reach(&catalog, crawler.parent, crawler)?;
    let opener = Arc::new(Opener::new(&access_options(&reach.reader))?);
    let data_catalog = slipher_metastore::open(&reach.schema, &services.catalog)?;
    let (mut memory, mut targets, mut definitions) = (Memory::recall(&catalog, crawler)?, Vec::new(), Vec::new());
    let known = match &crawler.table {
        Some(name) => Vec::from_iter(data_catalog.table(&crawler.database, name).await?),
        None => data_catalog.tables(&crawler.database).await?,
    };
    for (target, location) in crawler.targets.iter().zip(&reach.locations) {
        let listed = list(services, &opener, location, &target.exclusions).await?;
        record.files_listed += listed.len() as u64;
        let files = memory.survey(listed, &opener, crawler.policy.only_new_folders, &mut record.files_read).await?;
        targets.push((location, files));
    }
    for (location, files) in &targets {
        if files.iter().all(|file| file.survey.columns.is_empty()) {
            record.remarks.push(format!("no file at \"{location}\" holds data"));
            continue;
        }
        let is_one_table = crawler.table.is_some() || crawler.policy.combines_schemas;
        for group in grouping::tables(location, files, is_one_table, &known) {
            definitions.push(Definition::of(&group, &mut record.remarks)?);
        }
    }
    if crawler.parent == Parent::CLUSTER && !definitions.is_empty() {
        data_catalog.create_database(&Database { name: crawler.database.clone(), ..Database::default() }).await?;
    }
    Publisher { catalog: &*data_catalog, crawler, record }.publish(definitions, known, &reach.locations).await?;
    Ok(memory)
}

/// The files that a scan would read, but for those excluded, each with its folders.
async fn list(
    services: &Services,
    opener: &Opener,
    location: &str,
    excluded: &[String],
) -> Result<Vec<(SourceFile, Vec<String>)>> {
    let files = services.files.files_of_tables(vec![location.to_owned()], opener).await?.pop().unwrap_or_default();
    // Local files are listed with their links resolved.
    let resolved = location.strip_prefix("file://").and_then(|path| std::fs::canonicalize(path).ok());
    let root = resolved.map_or_else(|| location.to_owned(), |path| format!("file://{}", path.display()));
    let (root, excluded) = (as_folder(&root), exclusions::compile(excluded)?);
    let place = |file: SourceFile| {
        let url = file.place.to_string();
        let path = url.strip_prefix(&root).unwrap_or_default();
        let folders = path.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/').map(str::to_owned));
        (!excluded.iter().any(|pattern| pattern.is_match(path))).then(|| (file, folders.collect()))
    };
    Ok(files.into_iter().filter_map(place).collect())
}

fn as_folder(location: &str) -> String {
    format!("{}/", location.trim_end_matches('/'))
}

/// The URL of a folder at or below `location`, which is left as it is written, as it may be one file.
fn below(location: &str, folders: &[String]) -> String {
    if folders.is_empty() { location.to_owned() } else { format!("{}{}/", as_folder(location), folders.join("/")) }
}
