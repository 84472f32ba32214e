//! What a path in one of git's folders is for.

use std::path::Path;

use crate::scope::Scope;

/// The folders that git makes in a repository. A submodule's name has slashes, and ends before one of these.
const FOLDERS: [&str; 13] = [
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "rr-cache",
    "sequencer",
    "worktrees",
];
const SCRATCH: [&str; 9] = [
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "FETCH_HEAD",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "TAG_EDITMSG",
    "gc.log",
    "gc.pid",
    "info/refs",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Named by its content, so one too many does no harm.
    Object,
    /// Made from the objects, and only valid beside all of them.
    Cache,
    Lock,
    /// Overwritten by the next command of its kind.
    Scratch,
    Ref,
    PackedRefs,
    Reflog,
    Index,
    Other,
}

pub(crate) struct GitPath<'a> {
    /// The innermost folder of a repository, a submodule or a linked work tree.
    pub folder: &'a Path,
    /// The rest of the path. Empty for that folder itself.
    pub name: &'a Path,
    pub kind: Kind,
}

/// `None` outside git's folders.
pub(crate) fn locate<'a>(scope: &Scope, path: &'a Path) -> Option<GitPath<'a>> {
    let is_repository = |folder: &&Path| folder.ends_with(".git") || scope.git_folders.iter().any(|git| git == folder);
    let mut folder = path.ancestors().find(is_repository)?;
    loop {
        let name = path.strip_prefix(folder).ok()?;
        let parts: Vec<_> = name.iter().map(|part| part.to_str().unwrap_or_default()).collect();
        let inner = match parts[..] {
            ["worktrees", _, ..] => 2,
            ["modules", _, ..] => {
                let own_folder = parts[2..].iter().position(|part| FOLDERS.contains(part));
                own_folder.map_or((parts.len() - 1).max(2), |at| at + 2)
            }
            _ => return Some(GitPath { folder, name, kind: kind_of(name, &parts) }),
        };
        folder = path.ancestors().nth(parts.len() - inner)?;
    }
}

pub(crate) fn kind(scope: &Scope, path: &Path) -> Option<Kind> {
    locate(scope, path).map(|git| git.kind)
}

fn kind_of(name: &Path, parts: &[&str]) -> Kind {
    let extension = name.extension().unwrap_or_default();
    match parts {
        _ if extension == "lock" => Kind::Lock,
        _ if SCRATCH.iter().any(|scratch| name == Path::new(scratch)) => Kind::Scratch,
        ["objects", "info", "alternates" | "http-alternates"] | ["reftable", "tables.list"] => Kind::Other,
        ["objects", "info", _, ..] => Kind::Cache,
        ["objects", "pack", file, ..] if extension == "bitmap" || file.starts_with("multi-pack-index") => Kind::Cache,
        ["objects" | "lfs", ..] | ["annex", "objects", ..] | ["reftable", _] => Kind::Object,
        [file] if file.starts_with("sharedindex.") => Kind::Object,
        ["refs", ..] => Kind::Ref,
        ["packed-refs"] => Kind::PackedRefs,
        ["logs", ..] => Kind::Reflog,
        ["index"] => Kind::Index,
        _ => Kind::Other,
    }
}

impl GitPath<'_> {
    /// A linked work tree cannot do without its `commondir`, and no other folder needs one.
    pub fn names_programs(&self) -> bool {
        let is_linked = self.folder.parent().is_some_and(|parent| parent.ends_with("worktrees"));
        let is_hook = self.name.starts_with("hooks") && self.name.extension().is_none();
        is_hook || self.name == "config" || self.name == "config.worktree" || (self.name == "commondir" && !is_linked)
    }

    /// As a user knows it, such as `git branch main`. `None` for what no user would miss.
    pub fn describe(&self, scope: &Scope) -> Option<String> {
        let name = self.name.to_string_lossy();
        let what = match self.kind {
            Kind::Cache | Kind::Lock | Kind::Scratch => return None,
            Kind::Object => "objects".into(),
            _ if name.is_empty() => "folder".into(),
            _ if name == "refs/stash" || name == "logs/refs/stash" => "stashes".into(),
            Kind::Reflog => "reflog".into(),
            Kind::Ref => name.replacen("refs/heads/", "branch ", 1).replacen("refs/tags/", "tag ", 1),
            _ => name.split('/').next().unwrap_or_default().into(),
        };
        let is_main = scope.git_folders.first().is_some_and(|main| {
            self.folder == main || self.folder.parent().is_some_and(|parent| parent == main.join("worktrees"))
        });
        let place = self.folder.strip_prefix(&scope.project).unwrap_or(self.folder);
        Some(if is_main || place == ".git" {
            format!("git {what}")
        } else {
            format!("git {what} in {}", place.display())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_apart_in_repositories_submodules_and_work_trees() {
        for (path, folder, kind) in [
            ("/p/.git", "/p/.git", Kind::Other),
            ("/p/.git/refs/heads/objects", "/p/.git", Kind::Ref),
            ("/p/.git/refs/heads/main.lock", "/p/.git", Kind::Lock),
            ("/p/.git/objects/info/commit-graph", "/p/.git", Kind::Cache),
            ("/p/.git/worktrees/logs/index", "/p/.git/worktrees/logs", Kind::Index),
            ("/p/.git/modules/libs/a/objects/ab/cd", "/p/.git/modules/libs/a", Kind::Object),
            ("/p/.git/modules/logs/packed-refs", "/p/.git/modules/logs", Kind::PackedRefs),
            ("/p/.git/modules/a/modules/b/logs/HEAD", "/p/.git/modules/a/modules/b", Kind::Reflog),
        ] {
            let found = locate(&Scope::default(), Path::new(path)).unwrap();
            assert_eq!((found.folder, found.kind), (Path::new(folder), kind), "{path}");
        }
        assert!(locate(&Scope::default(), Path::new("/p/.github/refs")).is_none());
    }
}
