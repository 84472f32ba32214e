//! The diff that a review is about.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use uncut_config::{Config, hidden, usage};

use super::patch::{Comparison, Entry, INDEX, Patch, filtered};
use crate::git::Git;

pub enum Target {
    Uncommitted,
    Base(String),
    /// With what to call it.
    Commit(String, Option<String>),
    /// A branch as the base, or else a commit. If empty, the uncommitted work.
    Named(String),
    /// A diff that an earlier review was sent, with its subject.
    Stored(PathBuf, String),
}

pub struct Diff {
    /// As in "the uncommitted changes".
    pub subject: String,
    pub patch: Patch,
    /// The root of the repository.
    pub root: PathBuf,
    /// The commit or tree from which the reviewer's instructions come, unless the change is the user's uncommitted work.
    pub base: Option<String>,
}

impl Diff {
    pub fn of(config: &Config, git: &Git, target: &Target) -> anyhow::Result<Self> {
        let (root, mut patch) = (git.folder().to_owned(), Patch::default());
        let (subject, base) = match target {
            Target::Named(name) => return Self::of(config, git, &resolve(git, name)),
            Target::Stored(file, subject) => {
                patch.bytes = std::fs::read(file).map_err(|error| usage!("cannot read {}: {error}", file.display()))?;
                (subject.clone(), None)
            }
            Target::Uncommitted => {
                add_working_folder(config, git, &commit(git, "HEAD").or_else(|_| empty_tree(git))?, &mut patch)?;
                ("the uncommitted changes".into(), None)
            }
            Target::Base(branch) => {
                // A stale local branch lacks work that HEAD has from its upstream. Git takes the later meeting point of the two.
                let (local, upstream) = (commit(git, branch)?, commit(git, &format!("{branch}@{{upstream}}")).ok());
                let is_checked_out = commit(git, "HEAD").is_ok_and(|head| head == local);
                let upstream = upstream.filter(|_| !is_checked_out);
                let fork = git.line(&["merge-base", "HEAD", &local, upstream.as_ref().unwrap_or(&local)]).map_err(|_| {
                    usage!(
                        "HEAD has no commit in common with {branch}. In a shallow clone, run `git fetch --unshallow`."
                    )
                })?;
                add_working_folder(config, git, &fork, &mut patch)?;
                (format!("the changes since {branch}"), Some(fork))
            }
            Target::Commit(name, title) => {
                let id = commit(git, name)?;
                let parent = parent_of(git, &id)?;
                patch.bytes = git.run([
                    "log",
                    "--max-count=1",
                    "--format=medium",
                    "--no-show-signature",
                    "--no-color",
                    &id,
                    "--",
                ])?;
                patch.bytes.push(b'\n');
                add_commits(config, git, [&parent, &id], &|_| true, &mut patch)?;
                let title = title.as_ref().map_or(String::new(), |title| format!(" ({title})"));
                (format!("commit {id:.12}{title}"), Some(parent))
            }
        };
        Ok(Self { subject, patch, root, base })
    }
}

/// A file with a filter may be in the clear here and encrypted in git, so only what git has stored of it is shown.
fn add_working_folder(config: &Config, git: &Git, from: &str, patch: &mut Patch) -> anyhow::Result<()> {
    let comparison = Comparison { git, from, to: None };
    let (mut entries, mut untracked) =
        (comparison.entries()?, git.paths(["ls-files", "--others", "--exclude-standard", "-z"])?);
    let paths: Vec<&Path> = entries.iter().map(|entry| &entry.path).chain(&untracked).map(PathBuf::as_path).collect();
    let filtered = filtered(git, &paths)?;
    for path in &filtered {
        patch.not_shown.insert(path.clone(), "it has a git filter, so only what is committed can be shown".into());
    }
    leave_out_hidden(config, git, &paths, patch);
    entries.retain(|entry| !patch.not_shown.contains_key(&entry.path));
    untracked.retain(|path| !patch.not_shown.contains_key(path));

    let is_all = patch.not_shown.is_empty();
    comparison.add_to(patch, &entries, is_all)?;
    add_only_staged(config, &comparison, &entries, patch)?;
    if !filtered.is_empty() && commit(git, "HEAD").is_ok() {
        add_commits(config, git, [from, "HEAD"], &|path| filtered.contains(path), patch)?;
    }
    for name in &untracked {
        patch.add_new_file(git.folder(), name)?;
    }
    // Git lists a submodule as changed only if it is at another commit, so each is looked into.
    for path in submodules(git)? {
        let recorded =
            git.line(&["rev-parse", "--verify", "--end-of-options", &format!("{from}:{}", path.display())]).ok();
        add_submodule(config, git, &path, patch, |inner, patch| {
            let from = recorded.map_or_else(|| empty_tree(inner), |id| commit(inner, &id))?;
            add_working_folder(config, inner, &from, patch)
        })?;
    }
    Ok(())
}

fn submodules(git: &Git) -> anyhow::Result<Vec<PathBuf>> {
    let listed = git.run(["ls-files", "--stage", "-z"])?;
    let links = listed.split(|&byte| byte == 0).filter(|line| line.starts_with(b"160000 "));
    Ok(links.filter_map(|line| Some(OsStr::from_bytes(line.splitn(2, |&byte| byte == b'\t').nth(1)?).into())).collect())
}

/// Adds what `compare` finds in a submodule. One that is not checked out, or lacks a commit, is only named.
fn add_submodule(
    config: &Config,
    git: &Git,
    path: &Path,
    patch: &mut Patch,
    compare: impl FnOnce(&Git, &mut Patch) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let folder = git.folder().join(path);
    let is_hidden = hidden::read_policy(config).check(&folder, false).is_err();
    if is_hidden || folder.is_symlink() || !folder.join(".git").exists() {
        return Ok(());
    }
    let mut inner = Patch { prefix: patch.prefix.join(path), ..Patch::default() };
    if let Err(error) = compare(&Git::new(config, &folder), &mut inner) {
        patch.not_shown.insert(path.to_owned(), format!("it is a submodule that cannot be compared: {error}"));
        return Ok(());
    }
    patch.not_shown.remove(path);
    patch.not_shown.extend(inner.not_shown.into_iter().map(|(name, why)| (path.join(name), why)));
    patch.add(&inner.bytes)
}

/// A change that is staged, and undone in the working folder, would still be committed.
fn add_only_staged(config: &Config, working: &Comparison, entries: &[Entry], patch: &mut Patch) -> anyhow::Result<()> {
    let (index, by_path) =
        (Comparison { to: Some(INDEX), ..*working }, entries.iter().map(|it| (&*it.path, it)).collect());
    let mut staged = index.entries()?;
    staged.retain(|entry| !patch.not_shown.contains_key(&entry.path) && working.is_unchanged(&by_path, &entry.path));
    let hidden = leave_out_hidden(config, working.git, &Vec::from_iter(staged.iter().map(|entry| &*entry.path)), patch);
    staged.retain(|entry| !hidden.contains(&entry.path));
    if staged.is_empty() { Ok(()) } else { index.add_to(patch, &staged, false) }
}

fn add_commits(
    config: &Config,
    git: &Git,
    [from, to]: [&str; 2],
    is_wanted: &dyn Fn(&Path) -> bool,
    patch: &mut Patch,
) -> anyhow::Result<()> {
    let comparison = Comparison { git: &git.clone().without_index(), from, to: Some(to) };
    let mut entries = comparison.entries()?;
    let count = entries.len();
    entries.retain(|entry| is_wanted(&entry.path));
    let hidden = leave_out_hidden(config, git, &Vec::from_iter(entries.iter().map(|entry| &*entry.path)), patch);
    entries.retain(|entry| !hidden.contains(&entry.path));
    comparison.add_to(patch, &entries, entries.len() == count)?;
    for entry in entries.iter().filter(|entry| entry.is_submodule && !entry.is_deleted) {
        add_submodule(config, git, &entry.path, patch, |inner, patch| {
            let is_new = entry.old_blob.bytes().all(|digit| digit == b'0');
            let from = if is_new { empty_tree(inner)? } else { commit(inner, &entry.old_blob)? };
            add_commits(config, inner, [&from, &commit(inner, &entry.new_blob)?], &|_| true, patch)
        })?;
    }
    Ok(())
}

/// Names those of `paths` that the model may not read, and returns them.
fn leave_out_hidden(config: &Config, git: &Git, paths: &[&Path], patch: &mut Patch) -> Vec<PathBuf> {
    let policy = hidden::read_policy(config);
    let is_hidden = |path: &&&Path| policy.check(&git.folder().join(path), false).is_err();
    let hidden: Vec<_> = paths.iter().filter(is_hidden).map(|path| path.to_path_buf()).collect();
    patch.not_shown.extend(hidden.iter().map(|path| (path.clone(), "the model may not read it".into())));
    hidden
}

/// At the edge of a shallow clone git shows no parent, and every file would look new.
fn parent_of(git: &Git, id: &str) -> anyhow::Result<String> {
    if let Ok(parent) = commit(git, &format!("{id}^")) {
        return Ok(parent);
    }
    let stored = git.line(&["cat-file", "commit", id])?;
    if stored.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("parent ")) {
        return Err(usage!(
            "this shallow clone lacks the parent of commit {id:.12}. Run `git fetch --deepen=1`, or clone with a depth of 2."
        ));
    }
    empty_tree(git)
}

fn empty_tree(git: &Git) -> anyhow::Result<String> {
    git.line(&["hash-object", "-t", "tree", "/dev/null"])
}

fn resolve(git: &Git, name: &str) -> Target {
    let is_under = |prefix| git.line(&["show-ref", "--verify", &format!("refs/{prefix}/{name}")]).is_ok();
    match name {
        "" => Target::Uncommitted,
        _ if is_under("heads") || is_under("remotes") => Target::Base(name.into()),
        _ => Target::Commit(name.into(), None),
    }
}

fn commit(git: &Git, name: &str) -> anyhow::Result<String> {
    git.line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        .map_err(|_| usage!("there is no branch or commit {name:?}. `git branch --all` and `git log` list them."))
}
