//! Removing a worktree, if all its work is somewhere else too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use uncut_config::Config;

use crate::git::Git;

/// Why the worktree must stay, if it must.
pub(super) fn obstacle(config: &Config, tree: &Path) -> Option<String> {
    find_work(config, tree).unwrap_or_else(|error| Some(format!("git cannot tell what it holds ({error:#})")))
}

/// Also deletes the branch that uncut made for it.
pub(super) fn remove(config: &Config, tree: &Path) -> anyhow::Result<()> {
    let git = Git::new(config, tree);
    let repository = git.line(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
    let (branch, ours) = (git.line(&["branch", "--show-current"])?, own_branch(tree));
    let git = Git::new(config, repository.as_ref());
    git.run(["worktree".as_ref(), "remove".as_ref(), "--force".as_ref(), tree.as_os_str()])?;
    if branch == ours {
        git.run(["branch", "-D", "--", &branch])?;
    }
    Ok(())
}

fn find_work(config: &Config, tree: &Path) -> anyhow::Result<Option<String>> {
    anyhow::ensure!(tree.join(".git").is_file(), "it is no worktree");
    let git = Git::for_reading(config, tree)?;
    let status =
        git.run(["status", "--porcelain", "-z", "--ignored", "--untracked-files=normal", "--ignore-submodules=none"])?;
    let is_rebuildable = |line: &[u8]| {
        let path = line.strip_prefix(b"!! ").map(|name| tree.join(OsStr::from_bytes(name)));
        path.is_some_and(|path| uncut_checkpoint::is_rebuildable(&path, line.ends_with(b"/"), true))
    };
    if status.split(|&byte| byte == 0).any(|line| !line.is_empty() && !is_rebuildable(line)) {
        return Ok(Some("it has files that are not committed".into()));
    }
    let holders =
        git.line(&["for-each-ref", "--contains=HEAD", "--format=%(refname)", "refs/heads", "refs/remotes"])?;
    let is_merged = holders.lines().any(|name| !name.starts_with("refs/heads/uncut/"));
    Ok((!is_merged).then(|| "it has commits that are not merged or pushed".into()))
}

fn own_branch(tree: &Path) -> String {
    format!("uncut/{}", tree.file_name().unwrap_or_default().display())
}
