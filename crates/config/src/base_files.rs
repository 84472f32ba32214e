//! A project's files as they were before a change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

type ReadAtBase = Box<dyn Fn(&Path) -> Option<String> + Send + Sync>;

pub struct BaseFiles {
    /// The absolute paths at which the working folder may differ from the base.
    pub changed: BTreeSet<PathBuf>,
    /// Gives `None` if the base has no such file.
    pub read: ReadAtBase,
}

impl BaseFiles {
    /// Where to look in the base for `path`. `None` if the file on the disk is the same as there.
    pub fn changed_path(&self, path: &Path) -> Option<PathBuf> {
        let is_changed = |path: &PathBuf| path.ancestors().any(|above| self.changed.contains(above));
        Some(path.to_owned()).filter(is_changed).or_else(|| path.canonicalize().ok().filter(is_changed))
    }

    /// `None` if the file on the disk will do. Otherwise the base's text, if it has the file.
    pub fn text(&self, path: &Path) -> Option<Option<String>> {
        self.changed_path(path).map(|path| (self.read)(&path))
    }
}

/// Whether `path` is a file, in the base if there is one.
pub(crate) fn is_file(base: Option<&BaseFiles>, path: &Path) -> bool {
    base.and_then(|base| base.text(path)).map_or_else(|| path.is_file(), |text| text.is_some())
}
