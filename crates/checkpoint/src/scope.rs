//! What a checkpoint covers, and how large it may be.

use std::path::{Path, PathBuf};

/// What a checkpoint covers. Paths are absolute and hold no symlinks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub project: PathBuf,
    pub other_folders: Vec<PathBuf>,
    /// The repositories of those folders, the project's first. One named `.git` inside them need not be listed.
    pub git_folders: Vec<PathBuf>,
    /// Never read.
    pub excluded: Vec<PathBuf>,
    /// Recorded, and never shown.
    pub hidden: Vec<PathBuf>,
}

impl Scope {
    pub(crate) fn work_folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.project].into_iter().chain(&self.other_folders)
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.work_folders().chain(&self.git_folders)
    }

    pub(crate) fn is_root(&self, path: &Path) -> bool {
        self.roots().any(|root| root.as_os_str() == path.as_os_str())
    }

    pub(crate) fn is_excluded(&self, path: &Path) -> bool {
        self.excluded.iter().any(|excluded| path.starts_with(excluded))
    }

    pub(crate) fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// The main work tree, or else the repository. All its work trees share one part of the store.
    pub(crate) fn main_folder(&self) -> &Path {
        match self.git_folders.first() {
            Some(folder) if folder.ends_with(".git") => folder.parent().unwrap_or(folder),
            Some(folder) => folder,
            None => &self.project,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// A larger file that git ignores is left out.
    pub ignored_file_bytes: u64,
    /// A folder that git ignores is left out if it holds more than either of these.
    pub ignored_folder_bytes: u64,
    pub ignored_folder_entries: u64,
    /// With more files and folders, the turn is not recorded.
    pub entries: u64,
    /// The same with more content, not counting git's own.
    pub total_bytes: u64,
    /// No recording starts that could leave less than this free on the store's disk. Its changes may use most of that.
    pub free_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            ignored_file_bytes: 32 << 20,
            ignored_folder_bytes: 256 << 20,
            ignored_folder_entries: 10_000,
            entries: 500_000,
            total_bytes: 8 << 30,
            free_bytes: 16 << 20,
        }
    }
}
