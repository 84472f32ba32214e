//! What git ignores and tracks in each folder, read from its files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::disk::read_regular;
use crate::git::index::Index;
use crate::git::layout;
use crate::scope::Scope;

/// The rules of the folders that have been asked for.
#[derive(Default)]
pub(crate) struct Rules(HashMap<PathBuf, FolderRules>);

/// The rules for what one folder holds.
#[derive(Clone, Default)]
pub(crate) struct FolderRules {
    /// It is one of git's own, where all is recorded.
    pub is_git: bool,
    /// Git ignores it, and so all that it holds.
    pub is_ignored: bool,
    /// The nearest is last.
    ignores: Vec<Arc<Gitignore>>,
    repository: Option<Arc<Repository>>,
}

struct Repository {
    work_tree: PathBuf,
    git_folder: PathBuf,
    index: OnceLock<Index>,
}

impl Rules {
    /// `folder` is a root, or inside one.
    pub fn of(&mut self, scope: &Scope, folder: &Path) -> FolderRules {
        if let Some(known) = self.0.get(folder) {
            return known.clone();
        }
        let parent = folder.parent().filter(|parent| scope.roots().any(|root| parent.starts_with(root)));
        let outer = match parent {
            _ if layout::locate(scope, folder).is_some() => FolderRules { is_git: true, ..FolderRules::default() },
            Some(parent) => self.of(scope, parent),
            // No `.gitignore` above is read, since a home folder's often lists everything.
            None => FolderRules {
                ignores: vec![GitignoreBuilder::new(folder).build_global().0.into()],
                repository: folder.ancestors().skip(1).find_map(Repository::at),
                ..FolderRules::default()
            },
        };
        let rules = outer.inside(folder, !scope.is_root(folder) && outer.ignores(folder, true));
        self.0.insert(folder.to_owned(), rules.clone());
        rules
    }
}

impl FolderRules {
    /// The rules of a folder in this one.
    pub fn inside(&self, folder: &Path, is_ignored: bool) -> Self {
        let mut rules = Self { is_git: self.is_git || folder.ends_with(".git"), is_ignored, ..self.clone() };
        if rules.is_git {
            return rules;
        }
        let mut files = vec![folder.join(".gitignore")];
        if let Some(repository) = Repository::at(folder) {
            files.insert(0, repository.git_folder.join("info/exclude"));
            rules.repository = Some(repository);
        }
        // Without a file's rules, more is recorded and nothing is lost.
        let is_usable = |found: Metadata| found.is_file() && found.len() <= uncut_text::MAX_IGNORE_FILE_BYTES;
        for file in files.into_iter().filter(|file| file.metadata().is_ok_and(is_usable)) {
            let mut builder = GitignoreBuilder::new(folder);
            // As in git, a pattern that makes no sense is passed over.
            let _ = builder.add(file);
            rules.ignores.extend(builder.build().map(Arc::new));
        }
        rules
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let matches = self.ignores.iter().rev().map(|ignore| ignore.matched(path, is_folder));
        !self.is_git
            && (self.is_ignored || matches.into_iter().find(|it| !it.is_none()).is_some_and(|it| it.is_ignore()))
    }

    /// The files at or under `path` that are in git's index.
    pub fn tracked(&self, path: &Path) -> Vec<PathBuf> {
        let Some(Repository { work_tree, git_folder, index }) = self.repository.as_deref() else { return Vec::new() };
        let index = index.get_or_init(|| Index::parse(&read_regular(&git_folder.join("index"))).unwrap_or_default());
        let start = path.strip_prefix(work_tree).unwrap_or(path).as_os_str().as_bytes();
        let names = index.paths_from(start).take_while(|name| name.starts_with(start));
        // The index is the model's to write, so a name must not lead elsewhere.
        let is_plain = |name: &&[u8]| name.split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"." | b".."));
        let paths = names.filter(is_plain).map(|name| work_tree.join(OsStr::from_bytes(name)));
        paths.filter(|tracked| tracked.starts_with(path)).collect()
    }
}

impl Repository {
    fn at(work_tree: &Path) -> Option<Arc<Self>> {
        let mut git_folder = work_tree.join(".git");
        if git_folder.metadata().ok()?.is_file() {
            git_folder =
                work_tree.join(OsStr::from_bytes(read_regular(&git_folder).strip_prefix(b"gitdir:")?.trim_ascii()));
        }
        Some(Arc::new(Self { work_tree: work_tree.to_owned(), git_folder, index: OnceLock::new() }))
    }
}
