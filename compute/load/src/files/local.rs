//! `file:///` URLs. Every path is resolved, symbolic links and `..` included, before it is checked.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use slipher_error::{Error, Result, bail, err};
use slipher_plan::{FilePlace, SourceFile};

use super::{Found, Match, check_count, is_hidden};

#[derive(Debug)]
pub struct Roots {
    allowed: Vec<PathBuf>,
    private: Vec<PathBuf>,
}

impl Roots {
    pub fn new<'a>(allowed: &[PathBuf], private: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let resolve = |path: &Path| path.canonicalize().map_err(|cause| unreadable(path, cause));
        Ok(Self {
            allowed: allowed
                .iter()
                .map(|root| resolve(root))
                .collect::<Result<_>>()
                .map_err(|e| e.context("--file-root"))?,
            private: private.map(resolve).collect::<Result<_>>()?,
        })
    }

    /// As in S3, a prefix matches every file whose path starts with it. Files come in the order of their names.
    pub fn find(&self, prefix: &str, how: Match) -> Result<Found> {
        let path = Path::new(prefix);
        // Checked on the part that exists, so that no error tells what exists outside the roots.
        let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
        self.check(&existing, path)?;
        let (folder, start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
        let folder = Path::new(folder).canonicalize().ok().filter(|folder| folder.is_dir() && self.allows(folder));
        let mut hidden = 0;
        let mut pending = match folder {
            Some(folder) if how == Match::Prefix => entries(&folder, start, &mut hidden)?,
            _ if path.is_file() || how == Match::Prefix && path.is_dir() => vec![path.to_owned()],
            _ => Vec::new(),
        };
        let (mut files, mut visited) = (Vec::new(), HashSet::new());
        while let Some(path) = pending.pop() {
            let resolved = path.canonicalize().map_err(|cause| unreadable(&path, cause))?;
            self.check(&resolved, &path)?;
            let metadata = fs::metadata(&resolved).map_err(|cause| unreadable(&path, cause))?;
            if metadata.is_file() {
                let version = Some(version(&metadata));
                files.push(SourceFile { place: FilePlace::Local(resolved), bytes: metadata.len(), version });
                check_count(files.len())?;
            } else if !metadata.is_dir() {
                bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a regular file", path.display());
            } else if visited.insert(resolved.clone()) {
                pending.extend(entries(&resolved, "", &mut hidden)?);
            }
        }
        Ok(Found { files, hidden })
    }

    /// `prefix` with its folder resolved, if files whose paths start with it may be made, replaced and removed.
    pub fn writable(&self, prefix: &str) -> Result<PathBuf> {
        let (folder, start) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
        let (written, folder) = (Path::new(prefix), Path::new(folder));
        let existing = folder.ancestors().find_map(|ancestor| Some((ancestor, ancestor.canonicalize().ok()?)));
        let (existing, mut resolved) = existing.unwrap_or((folder, PathBuf::new()));
        let missing = folder.strip_prefix(existing).unwrap_or(folder);
        if prefix.contains('\0') || !missing.components().all(|step| matches!(step, Component::Normal(_))) {
            bail!(INVALID_PARAMETER_VALUE, "\"{}\" is not a usable path", prefix.escape_debug());
        }
        resolved.extend(missing);
        self.check(&resolved, written)?;
        let resolved = resolved.join(start);
        if self.private.iter().any(|own| own.as_os_str().as_bytes().starts_with(resolved.as_os_str().as_bytes())) {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "\"{prefix}\" matches the cluster's own files, which no statement may change"
            );
        }
        Ok(resolved)
    }

    fn allows(&self, resolved: &Path) -> bool {
        self.allowed.iter().any(|root| resolved.starts_with(root))
    }

    fn check(&self, resolved: &Path, written: &Path) -> Result<()> {
        let written = written.display();
        if !self.allows(resolved) {
            let error = err!(INSUFFICIENT_PRIVILEGE, "\"{written}\" is not below a file root");
            return Err(error.with_hint("Start the server with --file-root DIR to let statements use that folder."));
        }
        if self.private.iter().any(|folder| resolved.starts_with(folder)) {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "\"{written}\" is among the cluster's own files, which no statement may read"
            );
        }
        if resolved.to_str().is_none() {
            bail!(CHARACTER_NOT_IN_REPERTOIRE, "the name of \"{written}\" is not valid UTF-8");
        }
        Ok(())
    }
}

/// The last name first. Hidden ones are only counted, unless `start` asks for them.
fn entries(folder: &Path, start: &str, hidden: &mut usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| unreadable(folder, cause))? {
        let entry = entry.map_err(|cause| unreadable(folder, cause))?;
        if start.is_empty() && is_hidden(entry.file_name().as_bytes()) {
            *hidden += 1;
        } else if entry.file_name().as_bytes().starts_with(start.as_bytes()) {
            found.push(entry.path());
        }
    }
    found.sort_by(|a, b| b.cmp(a));
    Ok(found)
}

/// Differs once a file is changed, or another file or a link takes its name.
pub fn version(metadata: &Metadata) -> String {
    format!("{:x}-{:x}-{:x}.{:x}", metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

pub fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::from(cause).context(format_args!("could not read \"{}\"", path.display()))
}
