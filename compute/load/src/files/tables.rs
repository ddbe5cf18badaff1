//! The files of external tables.

use futures::{StreamExt, TryStreamExt, stream};
use slipher_error::{Result, bail};
use slipher_plan::SourceFile;

use super::{CONCURRENT_LOOKUPS, FileAccess, Match, Opener, check_count};

/// A manifest's one key lies within this many bytes of its start.
const MANIFEST_START_BYTES: u64 = 256;

fn is_data(file: &SourceFile) -> bool {
    let url = file.place.to_string();
    file.bytes > 0 && !url.ends_with('~') && !url.rsplit('/').next().is_some_and(|name| name.starts_with('#'))
}

impl FileAccess {
    /// The files at each location, which is a folder, a manifest or one file. Where nothing is, there are none.
    pub async fn files_of_tables(&self, locations: Vec<String>, opener: &Opener) -> Result<Vec<Vec<SourceFile>>> {
        let mut count = 0;
        let listed = stream::iter(locations).map(|url| async move { self.files_of_table(&url, opener).await });
        let counted = listed.buffered(CONCURRENT_LOOKUPS).map(|files| {
            let files: Vec<_> = files?.into_iter().filter(is_data).collect();
            count += files.len();
            check_count(count).map(|()| files)
        });
        counted.try_collect().await
    }

    async fn files_of_table(&self, url: &str, opener: &Opener) -> Result<Vec<SourceFile>> {
        if !url.starts_with("s3://") && !url.starts_with("file:///") {
            bail!(INVALID_PARAMETER_VALUE, "the location \"{url}\" must start with s3:// or file:///");
        }
        let is_folder = url.ends_with('/') || !url["s3://".len()..].contains('/');
        let folder = format!("{}/", url.trim_end_matches('/'));
        let files = self.find(&folder, Match::Prefix, &opener.buckets).await?.files;
        if is_folder || !files.is_empty() {
            return Ok(files);
        }
        let Some(file) = self.find(url, Match::Exact, &opener.buckets).await?.files.pop() else { return Ok(files) };
        let (input, end) = (opener.open(&file)?, file.bytes.min(MANIFEST_START_BYTES));
        let start = tokio::task::spawn_blocking(move || input.read(0..end)).await??;
        let start: String = String::from_utf8_lossy(&start).split_whitespace().collect();
        match start.trim_start_matches('\u{feff}').starts_with("{\"entries\":[") {
            true => self.listed_in_manifest(url, opener, true).await,
            false => Ok(vec![file]),
        }
    }
}
