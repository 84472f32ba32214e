//! A repository's other work trees. People and sessions work in them while a turn runs, and that is not the turn's.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::layout;
use crate::objects::Objects;
use crate::snapshot::Snapshot;

/// What a repository's work trees share.
const SHARED: [&str; 14] = [
    "config",
    "description",
    "hooks",
    "info",
    "lfs",
    "logs/refs",
    "modules",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "rr-cache",
    "shallow",
    "worktrees",
];

#[derive(Default)]
pub(crate) struct OtherCheckouts {
    /// Each one's own folder of git's. That of the main work tree is the repository.
    folders: Vec<PathBuf>,
    /// The refs and reflogs of the branches that they have checked out.
    branches: Vec<PathBuf>,
}

impl OtherCheckouts {
    /// Those that still have a `HEAD` in `state`, so that one which the turn destroyed comes back.
    pub fn find(state: &Snapshot, objects: &Objects) -> io::Result<Self> {
        let read = |path: PathBuf| objects.content(state.get(path.as_os_str()).node);
        let as_path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes.trim_ascii()));
        let is_ours =
            |tree: &Path| state.scope.work_folders().any(|ours| tree.starts_with(ours) || ours.starts_with(tree));
        let mut others = Self::default();
        for repository in &state.scope.git_folders {
            let linked = repository.join("worktrees");
            let paths = state.at_or_under(&linked).map(|(path, _)| Path::new(path));
            let mut checkouts = Vec::new();
            for folder in paths.filter(|path| path.parent() == Some(&linked)) {
                let link = folder.join(as_path(&read(folder.join("gitdir"))?));
                let link = link.canonicalize().unwrap_or(link);
                checkouts.push((folder, link));
            }
            if repository.ends_with(".git") {
                checkouts.push((repository, repository.clone()));
            }
            for (folder, dot_git) in checkouts {
                let head = read(folder.join("HEAD"))?;
                if head.is_empty() || dot_git.parent().is_none_or(is_ours) {
                    continue;
                }
                others.folders.push(folder.to_owned());
                if let Some(branch) = head.strip_prefix(b"ref:").map(as_path) {
                    others.branches.extend([repository.join(&branch), repository.join("logs").join(&branch)]);
                }
            }
        }
        Ok(others)
    }

    /// Whether a change at `path` is to be taken as theirs.
    pub fn own(&self, state: &Snapshot, path: &Path) -> bool {
        let Some(git) = layout::locate(&state.scope, path) else { return false };
        let is_shared = git.folder.ends_with(".git") && SHARED.iter().any(|shared| git.name.starts_with(shared));
        self.folders.iter().any(|folder| folder == git.folder) && !is_shared
    }

    pub fn has_checked_out(&self, path: &Path) -> bool {
        self.branches.iter().any(|branch| branch == path)
    }
}
