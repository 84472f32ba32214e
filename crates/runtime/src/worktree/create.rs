//! Making a worktree.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use uncut_config::{Config, usage};
use uncut_protocol::Worktree;

use super::copy::copy_files;
use super::place::{is_ours, named, scope, scope_of};
use super::record::{Record, SharedState};
use super::remove::discard;
use crate::git::Git;
use crate::undo;

pub(crate) struct Made {
    pub worktree: Worktree,
    /// It holds no work yet, so a start that fails may discard it.
    pub is_new: bool,
    pub warning: Option<String>,
}

/// For a session that has no name.
pub(crate) fn unique_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let name = format!("{}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
    match MADE.fetch_add(1, Ordering::Relaxed) {
        0 => name,
        earlier => format!("{name}-{}", earlier + 1),
    }
}

/// The worktree of this name. If there is none, it is made on the branch `uncut/NAME` from the files that `config` works on.
pub(crate) fn open_or_create(config: &Config, name: &str) -> anyhow::Result<Made> {
    let (worktree, source) = (named(config, name), scope(config)?.project);
    if worktree.path.join(".git").exists() {
        if !is_ours(config, &worktree) {
            let path = worktree.path.display();
            return Err(usage!("the worktree {path} belongs to another repository. Go there, or choose another name."));
        }
        if Record::read(config, &worktree)?.is_none_or(|record| !record.states.is_empty()) {
            return Ok(Made { worktree, is_new: false, warning: None });
        }
        discard(config, &worktree)?;
    }
    Record::default().save(config, &worktree)?;
    match create(config, &source, &worktree) {
        Ok(warning) => Ok(Made { worktree, is_new: true, warning }),
        Err(error) => {
            let _ = discard(config, &worktree);
            Err(error)
        }
    }
}

fn create(config: &Config, source: &Path, worktree: &Worktree) -> anyhow::Result<Option<String>> {
    let (git, branch) = (Git::new(config, source).without_filters()?, worktree.branch.as_str());
    let add = |words: &[&str], start: &str| {
        // Git remembers a worktree whose folder was deleted by hand.
        let _ = git.run([OsStr::new("worktree"), "remove".as_ref(), worktree.path.as_ref()]);
        let words = ["worktree", "add", "--quiet"].iter().chain(words).map(OsStr::new);
        git.run(words.chain([worktree.path.as_ref(), start.as_ref()])).map_err(|error| {
            usage!("cannot make a worktree, which needs a git repository with a commit and a name that suits a branch: {error:#}")
        })
    };
    let inside = || Git::new(config, &worktree.path).without_filters();
    let record_start = || {
        let start = undo::store(config).take_copy(&scope_of(config, worktree)?, None)?;
        Record { states: vec![SharedState::new(start)] }.save(config, worktree)
    };

    let tip = format!("refs/heads/{branch}");
    if git.line(&["rev-list", "--max-count=1", &tip, "^HEAD", "--"]).is_ok_and(|commit| !commit.is_empty()) {
        add(&["--detach"], &git.line(&["merge-base", &tip, "HEAD"]).unwrap_or(tip))?;
        record_start()?;
        inside()?.run(["checkout", "--quiet", branch, "--"])?;
        return Ok(Some(format!(
            "the branch {branch} has commits of its own, so the worktree starts from those, with files as git stores them"
        )));
    }
    add(&["--no-checkout", "-B", branch], "HEAD")?;
    let inside = inside()?;
    inside.run(["reset", "--quiet"])?;
    for hidden in copy_files(config, source, &worktree.path)? {
        // Or a commit there would delete it. This fails for a file that git does not track.
        let _ = inside.run([OsStr::new("update-index"), "--skip-worktree".as_ref(), "--".as_ref(), hidden.as_ref()]);
    }
    record_start().map(|()| None)
}
