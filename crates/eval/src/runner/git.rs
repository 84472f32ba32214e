//! Git in a copy.

use std::path::Path;

use anyhow::Context;
use uncut_config::Config;
use uncut_runtime::git::Git;

/// Makes `folder` a repository whose one commit holds its files.
pub fn commit_all(config: &Config, folder: &Path) -> anyhow::Result<()> {
    run(config, folder, &["init", "--quiet"])?;
    run(config, folder, &["add", "--all"])?;
    run(config, folder, &["commit", "--quiet", "--allow-empty", "--message", "Start"])
}

pub fn run(config: &Config, folder: &Path, arguments: &[&str]) -> anyhow::Result<()> {
    let git = Git::new(config, folder)
        .with_setting("commit.gpgsign", "false")
        .with_setting("clone.defaultRemoteName", "origin")
        .with_setting("user.name", "uncut")
        .with_setting("user.email", "uncut@localhost");
    git.run(arguments).with_context(|| format!("git {}", arguments[0]))?;
    Ok(())
}
