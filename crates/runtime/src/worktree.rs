//! A git worktree of its own for a run or a sub-agent. It is never removed unasked, since it holds the work.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_config::{Config, usage};

use crate::git::Git;

pub(crate) fn folder(config: &Config) -> PathBuf {
    config.home.join("worktrees")
}

/// For `--worktree`. A named session finds its own again.
pub async fn enter_new(config: &mut Config, name: Option<&str>) -> anyhow::Result<()> {
    let unique = format!("{}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
    let tree = create(config, name.unwrap_or(&unique)).await?;
    enter(config, &tree)
}

/// Checks out `HEAD` on a new branch `uncut/NAME`, unless that worktree exists already.
pub(crate) async fn create(config: &Config, name: &str) -> anyhow::Result<PathBuf> {
    let tree = folder(config).join(name);
    if tree.join(".git").exists() {
        return Ok(tree);
    }
    let git = Git::new(config, &config.cwd);
    let mut arguments: Vec<OsString> = ["worktree", "add", "--quiet", "-b"].map(Into::into).into();
    arguments.extend([format!("uncut/{name}").into(), tree.clone().into(), "HEAD".into()]);
    tokio::task::spawn_blocking(move || git.run(arguments)).await?.map_err(|error| {
        usage!(
            "cannot make a worktree, which needs a git repository with a commit and a name that suits a branch: {error:#}"
        )
    })?;
    Ok(tree)
}

/// Moves the work to the same place in `tree`. Trust, rules and hooks stay those of the project.
pub(crate) fn enter(config: &mut Config, tree: &Path) -> anyhow::Result<()> {
    let tree = tree.canonicalize().with_context(|| format!("cannot enter the worktree {}", tree.display()))?;
    let repository = config.repository().unwrap_or(&config.cwd);
    let same_place = tree.join(config.cwd.strip_prefix(repository)?).canonicalize().ok();
    config.cwd = same_place.filter(|place| place.starts_with(&tree)).unwrap_or_else(|| tree.clone());
    config.work_root = tree;
    Ok(())
}
