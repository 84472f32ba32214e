//! Removing a worktree, if all its work is somewhere else too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, bail};
use uncut_config::Config;
use uncut_protocol::Worktree;
use uncut_session::is_in_use;

use super::merge::Work;
use super::place::sessions_in;
use super::record::Record;
use crate::git::Git;
use crate::sandbox;
use crate::undo::{describe_change, list};

/// Returns a sentence if the branch stays.
pub fn remove(config: &Config, worktree: &Worktree, force: bool) -> anyhow::Result<Option<String>> {
    let name = &worktree.name;
    if let Some(session) = sessions_in(config, worktree)?.iter().find(|session| is_in_use(&session.folder)) {
        bail!("the session {} is running in the worktree {name}. Stop it first", session.id);
    }
    if !force && let Some(work) = unmerged_work(config, worktree) {
        bail!("the worktree {name} stays, because {work}\nMerge or move that first, or remove it by force.");
    }
    discard(config, worktree)
}

/// Why the worktree must stay, if it must. What it would be merged into is the folder that `config` works in.
pub(crate) fn unmerged_work(config: &Config, worktree: &Worktree) -> Option<String> {
    // Its start was killed, so nobody has worked in it.
    if Record::read(config, worktree).is_ok_and(|record| record.is_some_and(|it| it.states.is_empty())) {
        return None;
    }
    let by_git = unsaved_work(config, worktree)
        .unwrap_or_else(|error| Some(format!("git cannot tell what it holds ({error:#}).")))?;
    let Ok(merge) = Work::of(config, worktree).and_then(Work::plan_merge) else { return Some(by_git) };
    let files = list(merge.files().iter().map(|change| describe_change(&change.path, change.kind, &config.cwd)));
    if files.is_empty() {
        merge.work().left_behind()
    } else {
        Some(format!("it has changes that are not merged:\n{files}"))
    }
}

/// Removes the worktree whatever it holds. Its branch goes too, unless no other has its commits: then this says so.
pub(crate) fn discard(config: &Config, worktree: &Worktree) -> anyhow::Result<Option<String>> {
    let Worktree { path, branch, .. } = worktree;
    let Some(repository) = sandbox::git_folder(path) else {
        Record::delete(config, worktree);
        return Ok(None);
    };
    let git = Git::new(config, &repository);
    git.run([OsStr::new("worktree"), "remove".as_ref(), "--force".as_ref(), path.as_ref()])
        .with_context(|| format!("cannot remove {}", path.display()))?;
    Record::delete(config, worktree);
    let tip = format!("refs/heads/{branch}");
    if git.run(["show-ref", "--verify", &tip]).is_err() {
        return Ok(None);
    }
    if has_own_commits(&git, &tip)? {
        return Ok(Some(format!("The branch {branch} stays, since no other has its commits.")));
    }
    git.run(["branch", "-D", "--", branch]).map(|_| None)
}

/// Work that is not in a commit of another branch.
fn unsaved_work(config: &Config, Worktree { path, .. }: &Worktree) -> anyhow::Result<Option<String>> {
    anyhow::ensure!(path.join(".git").is_file(), "it is no worktree");
    let git = Git::for_reading(config, path)?;
    let status =
        git.run(["status", "--porcelain", "-z", "--ignored", "--untracked-files=normal", "--ignore-submodules=none"])?;
    let is_rebuildable = |line: &[u8]| {
        let path = line.strip_prefix(b"!! ").map(|name| path.join(OsStr::from_bytes(name)));
        path.is_some_and(|path| uncut_checkpoint::is_rebuildable(&path, line.ends_with(b"/"), false))
    };
    // Git does not look at the copy of a submodule.
    if path.join(".gitmodules").exists()
        || status.split(|&byte| byte == 0).any(|line| !line.is_empty() && !is_rebuildable(line))
    {
        return Ok(Some("it has files that are not committed.".into()));
    }
    let repository = Git::new(config, &sandbox::git_folder(path).context("it is no worktree")?);
    let is_unmerged = has_own_commits(&repository, &git.line(&["rev-parse", "HEAD"])?)?;
    Ok(is_unmerged.then(|| "it has commits that are not merged or pushed.".into()))
}

/// `git` works in the repository's own folder, where `HEAD` is the main work tree's.
fn has_own_commits(git: &Git, tip: &str) -> anyhow::Result<bool> {
    let others = ["--not", "--exclude=uncut/*", "--branches", "--remotes", "HEAD", "--"];
    Ok(!git.run(["rev-list", "--max-count=1", "--ignore-missing", tip].iter().chain(&others))?.is_empty())
}
