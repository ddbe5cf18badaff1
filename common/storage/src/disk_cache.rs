//! A compute node's copies, on its own disk, of the byte ranges that it has read from a remote store.
//!
//! The store's files never change, so a copy is never stale. Nothing depends on one either: it is not synced, it carries
//! its name and a checksum, and one that is damaged, missing or cannot be written only costs a read from the store.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use moka::notification::RemovalCause;
use moka::policy::EvictionPolicy;
use slipher_error::Result;
use slipher_io::{Format, corrupted};
use tokio::task::spawn_blocking;

/// Files take whole blocks of the disk, so that is the unit of the budget.
const BLOCK_BYTES: u64 = 4096;

pub(crate) struct DiskCache {
    dir: PathBuf,
    /// The size of each file, by its name. A file is removed with its entry.
    files: moka::future::Cache<String, u64>,
}

impl DiskCache {
    /// Takes over the files that an earlier run left in `dir`.
    pub async fn open(dir: &Path, budget_bytes: u64) -> Result<Self> {
        slipher_io::create_dir(dir)?;
        let folder = dir.to_owned();
        let files = moka::future::Cache::builder()
            .max_capacity(budget_bytes / BLOCK_BYTES)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, bytes: &u64| u32::try_from(bytes.div_ceil(BLOCK_BYTES).max(1)).unwrap_or(u32::MAX))
            .eviction_listener(move |name: Arc<String>, _, cause| {
                if cause != RemovalCause::Replaced {
                    fs::remove_file(folder.join(&*name)).ok();
                }
            })
            .build();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            files.insert(entry.file_name().to_string_lossy().into_owned(), entry.metadata()?.len()).await;
        }
        files.run_pending_tasks().await;
        Ok(Self { dir: dir.to_owned(), files })
    }

    pub async fn get(&self, file: &str, range: &Range<u64>) -> Option<Bytes> {
        let name = name_of(file, range);
        self.files.get(&name).await?;
        let (path, expected) = (self.dir.join(&name), name.clone());
        match spawn_blocking(move || read(&path, &expected)).await.ok()? {
            Ok(bytes) => Some(bytes),
            Err(error) => {
                tracing::info!(%error, "a cached file cannot be used, and is fetched again");
                self.files.invalidate(&name).await;
                None
            }
        }
    }

    pub async fn put(&self, file: &str, range: &Range<u64>, bytes: Bytes) {
        let name = name_of(file, range);
        let (path, files) = (self.dir.join(&name), self.files.clone());
        // A task of its own, so that a cancelled query leaves no file that the budget does not count.
        let keep = tokio::spawn(async move {
            let sealed = Format::CACHED_RANGE.seal(&[name.as_bytes(), &bytes].concat());
            let size = sealed.len() as u64;
            let written = tokio::fs::write(path, sealed).await;
            files.insert(name.clone(), size).await;
            if let Err(error) = written {
                tracing::debug!(%error, "could not write to the disk cache");
                files.invalidate(&name).await;
            }
            files.run_pending_tasks().await;
        });
        keep.await.ok();
    }

    /// Drops every range of a file.
    pub async fn forget(&self, file: &str) {
        let names: Vec<_> = self.files.iter().map(|(name, _)| name).filter(|name| name.starts_with(file)).collect();
        for name in names {
            self.files.invalidate(&*name).await;
        }
    }
}

fn name_of(file: &str, range: &Range<u64>) -> String {
    format!("{file}.{}-{}.range", range.start, range.end)
}

fn read(path: &Path, name: &str) -> Result<Bytes> {
    let payload = Format::CACHED_RANGE.open(fs::read(path)?.into(), path.display())?.payload;
    if !payload.starts_with(name.as_bytes()) {
        return Err(corrupted(path.display(), "it holds another range"));
    }
    Ok(payload.slice(name.len()..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_keeps_the_latest_ranges_within_its_budget_and_across_a_restart() {
        let (dir, content) = (tempfile::tempdir().unwrap(), Bytes::from(vec![7; 4000]));
        let cache = DiskCache::open(dir.path(), 10 * BLOCK_BYTES).await.unwrap();
        for start in 0..50 {
            cache.put("f", &(start..4000 + start), content.clone()).await;
            assert!(fs::read_dir(dir.path()).unwrap().count() <= 10);
        }
        let cache = DiskCache::open(dir.path(), 10 * BLOCK_BYTES).await.unwrap();
        assert_eq!(cache.get("f", &(49..4049)).await, Some(content));
        assert_eq!(cache.get("f", &(0..4000)).await, None);
        cache.forget("f").await;
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }

    #[tokio::test]
    async fn a_file_with_another_ranges_bytes_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let cache = DiskCache::open(dir.path(), 1 << 20).await.unwrap();
        cache.put("f", &(0..1), "a".into()).await;
        cache.put("f", &(1..2), "b".into()).await;
        let [from, to] = [0..1, 1..2].map(|range| dir.path().join(name_of("f", &range)));
        fs::copy(from, to).unwrap();
        assert_eq!(cache.get("f", &(1..2)).await, None);
    }
}
