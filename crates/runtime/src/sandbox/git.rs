//! The parts of a git repository that a commit must write, and those that make git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use uncut_config::input_file::read_text;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NESTING: usize = 8;
/// `commondir` tells git to take hooks and config from elsewhere.
const CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

#[derive(Default)]
pub struct Repository {
    pub writable: Option<PathBuf>,
    pub protected: Vec<PathBuf>,
    /// The repository's folder of hooks, which may not exist.
    pub hooks: Option<PathBuf>,
}

impl Repository {
    pub fn at(work_tree: &Path) -> Self {
        let dot_git = work_tree.join(".git");
        let mut repository = Self::default();
        let is_folder = dot_git.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        let common = if is_folder { Some(dot_git.clone()) } else { linked_folder(work_tree) };
        if !is_folder && dot_git.exists() {
            repository.protected.push(dot_git.clone());
        }
        repository.protect(common.as_ref().unwrap_or(&dot_git), MAX_NESTING);
        if let Some(common) = common {
            repository.protected.extend(setting(&common, "hooksPath").map(|hooks| work_tree.join(hooks)));
            (repository.hooks, repository.writable) = (Some(common.join("hooks")), Some(common));
        }
        repository
    }

    fn protect(&mut self, folder: &Path, nesting: usize) {
        self.protected.extend(CONTROLS.map(|name| folder.join(name)));
        for name in ["modules", "worktrees"] {
            self.protect_below(&folder.join(name), nesting);
        }
    }

    /// A submodule's name may have slashes in it.
    fn protect_below(&mut self, folder: &Path, nesting: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| nesting > 0) {
            if entry.path().join("HEAD").exists() {
                self.protect(&entry.path(), nesting - 1);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.protect_below(&entry.path(), nesting - 1);
            }
        }
    }
}

/// The repository of a linked work tree or a submodule. It must name the work tree in turn: else a `.git` file in
/// a download could make any folder writable.
fn linked_folder(work_tree: &Path) -> Option<PathBuf> {
    let (dot_git, read) = (work_tree.join(".git"), |path: &Path| read_text(path, MAX_FILE_BYTES).ok());
    let folder = work_tree.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let leads_to = |link: &str, target: &Path| folder.join(link.trim()).canonicalize().is_ok_and(|real| real == target);
    if read(&folder.join("gitdir")).is_some_and(|link| leads_to(&link, &dot_git)) {
        return folder
            .parent()
            .filter(|parent| parent.ends_with("worktrees"))?
            .parent()
            .map(Path::to_owned)
            .filter(|common| common.join("HEAD").is_file());
    }
    leads_to(&setting(&folder, "worktree")?, work_tree).then_some(folder)
}

/// A key's last value in a repository's own config. Asking git would cost a process at every start.
fn setting(repository: &Path, key: &str) -> Option<String> {
    let config = read_text(&repository.join("config"), MAX_FILE_BYTES).ok()?;
    let (_, value) = config
        .lines()
        .filter_map(|line| line.split_once('='))
        .rfind(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches('"').to_owned()).filter(|value| !value.is_empty())
}
