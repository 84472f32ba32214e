//! What a checkpoint covers, and how large it may be.

use std::path::PathBuf;

/// What a checkpoint covers. Paths are absolute and hold no symlinks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub project: PathBuf,
    pub other_folders: Vec<PathBuf>,
    /// Never read.
    pub excluded: Vec<PathBuf>,
}

impl Scope {
    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.project].into_iter().chain(&self.other_folders)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// A larger file is left out.
    pub file_bytes: u64,
    /// With more files and folders there is no checkpoint.
    pub entries: u64,
    /// With more content there is no checkpoint.
    pub total_bytes: u64,
    /// A larger pack is followed by a new one. A project keeps two.
    pub pack_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 32 << 20, entries: 250_000, total_bytes: 2 << 30, pack_bytes: 3 << 30 }
    }
}
