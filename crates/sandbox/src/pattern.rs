//! Paths that are named by a glob, such as `/work/**/*.pem`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::links::real_path;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pattern {
    /// Where it starts. It holds no symlinks.
    folder: OsString,
    glob: String,
    #[serde(skip)]
    compiled: OnceLock<GlobSet>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (&self.folder, &self.glob) == (&other.folder, &other.glob)
    }
}

impl Pattern {
    pub fn is_glob(name: &OsStr) -> bool {
        name.as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte))
    }

    /// `None` if `path` is a plain one. A name such as `[id]` is plain if something has it.
    pub fn new(path: &Path) -> Result<Option<Self>, globset::Error> {
        let (mut folder, mut rest) = (PathBuf::new(), path.iter().peekable());
        while let Some(name) = rest.next_if(|name| !Self::is_glob(name) || folder.join(name).exists()) {
            folder.push(name);
        }
        let glob = rest.collect::<PathBuf>().to_string_lossy().into_owned();
        if glob.is_empty() {
            return Ok(None);
        }
        let compiled = compile(&glob)?.into();
        Ok(Some(Self { folder: real_path(&folder).unwrap_or(folder).into(), glob, compiled }))
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref()
    }

    /// Whether `real`, or a folder that holds it, matches.
    pub(crate) fn covers(&self, real: &Path) -> bool {
        let Ok(inside) = real.strip_prefix(&self.folder) else { return false };
        let set = self.compiled.get_or_init(|| compile(&self.glob).unwrap_or_default());
        inside.ancestors().any(|path| path != "" && set.is_match(path))
    }

    /// What matches now, and what the symlinks among that lead to.
    pub fn matches(&self) -> Vec<PathBuf> {
        Search::default().run(self)
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder().join(&self.glob).display().fmt(f)
    }
}

/// A set reports a pattern that is too large, where a single matcher would panic.
fn compile(glob: &str) -> Result<GlobSet, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).case_insensitive(cfg!(target_os = "macos")).build()?;
    GlobSetBuilder::new().add(glob).build()
}

/// Finds one pattern's matches again and again. It lists only the folders that have changed since.
#[derive(Default)]
pub(crate) struct Search(HashMap<PathBuf, Listing>);

#[derive(Default)]
struct Listing {
    /// The folder's inode and time of change. `None` if that was so recent that the next change could have the same.
    stamp: Option<(u64, i64, i64)>,
    matches: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl Search {
    pub fn run(&mut self, pattern: &Pattern) -> Vec<PathBuf> {
        let depth = if pattern.glob.contains("**") { usize::MAX } else { pattern.glob.matches('/').count() };
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let (mut earlier, mut found) = (std::mem::take(&mut self.0), Vec::new());
        let mut waiting = vec![(pattern.folder().to_owned(), depth)];
        while let Some((folder, depth)) = waiting.pop() {
            let Ok(status) = folder.symlink_metadata() else { continue };
            let stamp = (status.ctime() < now - 2).then(|| (status.ino(), status.ctime(), status.ctime_nsec()));
            let known = earlier.remove(&folder).filter(|listing| stamp.is_some() && listing.stamp == stamp);
            let listing = known.unwrap_or_else(|| Listing { stamp, ..list(pattern, &folder) });
            found.extend_from_slice(&listing.matches);
            if let Some(depth) = depth.checked_sub(1) {
                waiting.extend(listing.folders.iter().map(|inner| (inner.clone(), depth)));
            }
            self.0.insert(folder, listing);
        }
        found
    }
}

fn list(pattern: &Pattern, folder: &Path) -> Listing {
    let mut listing = Listing::default();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
        if pattern.covers(&path) {
            // A command can make a link, and must not be able to hide a whole folder with one.
            listing.matches.extend(path.canonicalize().ok().filter(|target| !kind.is_symlink() || target.is_file()));
        } else if kind.is_dir() {
            listing.folders.push(path);
        }
    }
    listing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_new_files_and_takes_an_existing_name_as_plain() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("[id]");
        fs::create_dir_all(root.join("a/b")).unwrap();
        assert_eq!(Pattern::new(&root.join("a")).unwrap(), None);
        assert!(Pattern::new(&root.join("{a")).is_err());
        let [deep, flat] = ["**/*.pem", "*/*.pem"].map(|glob| Pattern::new(&root.join(glob)).unwrap().unwrap());
        let mut search = Search::default();
        assert!(search.run(&deep).is_empty());
        let files = ["1.pem", "a/2.pem", "a/b/3.pem"].map(|name| root.join(name));
        for file in &files {
            fs::write(file, "").unwrap();
        }
        assert_eq!((search.run(&deep), flat.matches()), (files.to_vec(), files[1..2].to_vec()));
    }
}
