//! Filling a worktree with the files as they are now.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Context;
use uncut_config::input_file::read_text;
use uncut_config::{Config, hidden};
use uncut_sandbox::{Access, Files};

use crate::git::Git;

const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_INCLUDE_BYTES: u64 = 1 << 20;

/// Copies what git tracks or would track, and the ignored files that `.worktreeinclude` names. A submodule's files come
/// without its repository. Returns the hidden files, which stay out.
pub fn copy_files(config: &Config, from: &Path, to: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let files = Files::new(from, hidden::read_policy(config).into());
    let (mut waiting, mut left_out) = (Vec::from_iter(names_in(config, from)?), Vec::new());
    while let Some(name) = waiting.pop() {
        let source = from.join(&name);
        // Git still lists what was deleted, or lies behind a folder that has become a link.
        let Ok(found) = source.symlink_metadata() else { continue };
        if source.parent().is_none_or(|folder| folder.canonicalize().is_ok_and(|real| real != folder)) {
            continue;
        }
        if files.is_hidden(&source) {
            left_out.push(name);
        } else if found.is_dir() {
            fs::create_dir_all(to.join(&name))?;
            waiting.extend(names_in(config, &source)?.into_iter().map(|inner| name.join(inner)));
        } else if found.is_file() || found.is_symlink() {
            copy_file(&files, &source, &to.join(&name)).with_context(|| format!("cannot copy {}", source.display()))?;
        }
    }
    Ok(left_out)
}

/// Relative to `folder`. One that is no repository counts with all that it holds.
fn names_in(config: &Config, folder: &Path) -> anyhow::Result<BTreeSet<PathBuf>> {
    if !uncut_sandbox::is_work_tree(folder) {
        let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().into()));
        return names.filter(|name| !matches!(name, Ok(name) if name == Path::new(".git"))).collect();
    }
    let git = Git::new(config, folder);
    let mut names = git.paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    let include = folder.join(INCLUDE_FILE);
    if include.is_file() {
        let patterns = tempfile::NamedTempFile::new()?;
        let text =
            read_text(&include, MAX_INCLUDE_BYTES).with_context(|| format!("cannot read {}", include.display()))?;
        fs::write(&patterns, text.replace('\r', "\n"))?;
        let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-from"].map(Path::new);
        names.extend(git.paths(listing.into_iter().chain([patterns.path()]))?);
    }
    Ok(names.iter().map(|name| name.components().collect()).collect())
}

fn copy_file(files: &Files, source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    if target.symlink_metadata().is_ok() {
        return Ok(());
    }
    if source.is_symlink() {
        return symlink(source.read_link()?, target);
    }
    let (mut original, mut copy) =
        (files.locate_link(source, Access::Read)?.open(Access::Read)?, File::create_new(target)?);
    io::copy(&mut original, &mut copy)?;
    copy.set_permissions(original.metadata()?.permissions())
}
