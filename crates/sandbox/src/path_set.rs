//! Files and folders, by name or by glob. A folder counts with all that it holds.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::links::{join, real_path};
use crate::pattern::Pattern;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathSet {
    included: Names,
    excepted: Names,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Names {
    #[serde(with = "crate::path_bytes")]
    plain: Vec<PathBuf>,
    patterns: Vec<Pattern>,
}

impl PathSet {
    /// `names` start at `folder`. One that starts with `!` is an exception to all the others.
    pub fn new(folder: &Path, names: &[String]) -> Result<Self, globset::Error> {
        let mut set = Self::default();
        for name in names {
            match name.strip_prefix('!') {
                Some(name) => set.excepted.add(folder, name)?,
                None => set.included.add(folder, name)?,
            }
        }
        Ok(set)
    }

    pub fn of(real: Vec<PathBuf>) -> Self {
        Self { included: Names { plain: real, patterns: Vec::new() }, ..Self::default() }
    }

    pub(crate) fn covers(&self, real: &Path) -> bool {
        self.included.covers(real) && !self.excepted.covers(real)
    }

    /// Whether an exception could apply to something in this folder.
    pub fn has_exception_in(&self, folder: &Path) -> bool {
        let Names { plain, patterns } = &self.excepted;
        let overlaps = |start: &Path| start.starts_with(folder) || folder.starts_with(start);
        plain.iter().any(|path| path.starts_with(folder)) || patterns.iter().any(|pattern| overlaps(pattern.folder()))
    }

    /// What it names and exists now, exceptions or not.
    pub fn existing(&self) -> Vec<PathBuf> {
        let plain = self.included.plain.iter().filter(|path| path.exists() && !path.is_symlink()).cloned();
        plain.chain(self.included.patterns.iter().flat_map(Pattern::matches)).collect()
    }
}

impl Names {
    fn add(&mut self, folder: &Path, name: &str) -> Result<(), globset::Error> {
        let mut path: PathBuf = join(folder, name.as_ref()).components().collect();
        if path.ends_with("**") {
            path.pop();
        }
        // Where a link leads is another file.
        let own_place = || Some(real_path(path.parent()?).ok()?.join(path.file_name()?));
        match Pattern::new(&path)? {
            Some(pattern) => self.patterns.push(pattern),
            None => self.plain.extend(own_place()),
        }
        Ok(())
    }

    fn covers(&self, real: &Path) -> bool {
        self.plain.iter().any(|path| real.starts_with(path)) || self.patterns.iter().any(|pattern| pattern.covers(real))
    }
}
