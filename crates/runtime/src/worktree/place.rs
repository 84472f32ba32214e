//! Where worktrees are, and working in one.

use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_checkpoint::Scope;
use uncut_config::{Config, hidden, usage};
use uncut_protocol::Worktree;
use uncut_session::Listing;

use crate::{sandbox, sessions};

pub(crate) fn folder(config: &Config) -> PathBuf {
    config.home.join("worktrees")
}

/// It may not exist.
pub(crate) fn named(config: &Config, name: &str) -> Worktree {
    let folder = uncut_sandbox::real_path(&folder(config)).unwrap_or_else(|_| folder(config));
    Worktree { name: name.to_owned(), path: folder.join(name), branch: format!("uncut/{name}") }
}

/// The one that `path` is in, or was in.
pub fn around(config: &Config, path: &Path) -> Option<Worktree> {
    // Most sessions have none, and this is on the way to the first request.
    path.iter().find(|name| *name == "worktrees")?;
    let name = path.strip_prefix(named(config, "").path).ok()?.iter().next()?;
    Some(named(config, name.to_str()?))
}

/// The same, unless it has been removed.
pub fn existing_around(config: &Config, path: &Path) -> Option<Worktree> {
    around(config, path).filter(|worktree| worktree.path.exists())
}

/// Those of the working folder's repository, by name.
pub fn list(config: &Config) -> Vec<Worktree> {
    let names =
        folder(config).read_dir().into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut found: Vec<_> = names.map(|name| named(config, &name)).filter(|tree| is_ours(config, tree)).collect();
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

/// `name` may also be the branch's, or if only one has it, that of a sub-agent's task.
pub fn find(config: &Config, name: &str) -> anyhow::Result<Worktree> {
    let (named, others): (Vec<_>, Vec<_>) =
        list(config).into_iter().partition(|it| it.name == name || it.branch == name);
    let of_task: Vec<_> = others.into_iter().filter(|it| it.name.ends_with(&format!("+{name}"))).collect();
    match (&named[..], &of_task[..]) {
        ([found, ..], _) | ([], [found]) => Ok(found.clone()),
        ([], []) => Err(usage!("this repository has no worktree {name:?}. `uncut worktrees list` gives the names.")),
        ([], several) => {
            Err(usage!("{} worktrees end in +{name}. `uncut worktrees list` gives their whole names.", several.len()))
        }
    }
}

/// Moves the work to the same place in the worktree. Trust, rules and hooks stay those of the project.
pub(crate) fn enter(config: &mut Config, Worktree { path, .. }: &Worktree) -> anyhow::Result<()> {
    let tree = path.canonicalize().with_context(|| format!("cannot enter the worktree {}", path.display()))?;
    let repository = config.repository().unwrap_or(&config.cwd);
    let same_place = tree.join(config.cwd.strip_prefix(repository)?).canonicalize().ok();
    config.cwd = same_place.filter(|place| place.starts_with(&tree)).unwrap_or_else(|| tree.clone());
    config.work_root = tree;
    Ok(())
}

/// The sessions that last worked in it.
pub(super) fn sessions_in(config: &Config, worktree: &Worktree) -> anyhow::Result<Vec<Listing>> {
    let mut all = sessions::recent(config, true)?;
    all.retain(|session| session.cwd().is_some_and(|cwd| cwd.starts_with(&worktree.path)));
    Ok(all)
}

pub(super) fn is_ours(config: &Config, worktree: &Worktree) -> bool {
    let repository =
        |folder: &Path| sandbox::git_folder(folder).or_else(|| sandbox::named_git_folder(folder))?.canonicalize().ok();
    config.repository().and_then(repository).is_some_and(|ours| Some(ours) == repository(&worktree.path))
}

/// The files of the work tree that `config` works in, without git's own and the hidden ones.
pub(super) fn scope(config: &Config) -> anyhow::Result<Scope> {
    let project = config.repository().ok_or_else(|| usage!("a worktree needs a git repository. Run `git init`."))?;
    let git_folders = Vec::from_iter(sandbox::git_folder(project).and_then(|folder| folder.canonicalize().ok()));
    let excluded = [hidden::paths(config), git_folders.clone()].concat();
    Ok(Scope { project: project.to_owned(), git_folders, excluded, ..Scope::default() })
}

pub(super) fn scope_of(config: &Config, worktree: &Worktree) -> anyhow::Result<Scope> {
    let mut inside = config.clone();
    enter(&mut inside, worktree)?;
    inside.cwd.clone_from(&inside.work_root);
    scope(&inside)
}
