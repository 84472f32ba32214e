//! Changes to git that are in the way of someone's later work, although nobody has changed the same file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use crate::changes::{Chain, net};
use crate::disk;
use crate::git::layout::{self, GitPath, Kind};
use crate::objects::Objects;
use crate::snapshot::{Node, Snapshot};

/// What each path is, and what it is to be.
type Wanted = BTreeMap<PathBuf, [Node; 2]>;

/// The branches that would go although they have been checked out since, and each `HEAD` that would leave a branch on
/// which someone has worked since.
pub(super) fn in_use(
    wanted: &Wanted,
    chains: &BTreeMap<PathBuf, Chain>,
    start: &Snapshot,
    objects: &Objects,
) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (path, &[current, target]) in wanted.iter().filter(|(_, [current, target])| current != target) {
        let is_in_use = match layout::locate(&start.scope, path) {
            Some(git) if git.kind == Kind::Ref && current.blob().is_some() && target.blob().is_none() => {
                is_newly_checked_out(&git, wanted, start, objects)?
            }
            Some(git) if git.name == "HEAD" && current.blob().is_some() => {
                let log = git.folder.join("logs/HEAD");
                chains.get(&log).zip(wanted.get(&log)).is_some_and(|(chain, [now, _])| *now != net(chain)[1])
            }
            _ => false,
        };
        if is_in_use {
            found.push(path.clone());
        }
    }
    Ok(found)
}

fn is_newly_checked_out(branch: &GitPath, wanted: &Wanted, start: &Snapshot, objects: &Objects) -> io::Result<bool> {
    let names_it = |head: &[u8]| {
        head.strip_prefix(b"ref:").is_some_and(|name| name.trim_ascii() == branch.name.as_os_str().as_encoded_bytes())
    };
    let linked = fs::read_dir(branch.folder.join("worktrees")).into_iter().flatten().flatten();
    for folder in linked.map(|entry| entry.path()).chain([branch.folder.to_owned()]) {
        let head = folder.join("HEAD");
        // Ahead of the first commit, `HEAD` names a branch that does not exist.
        if !wanted.contains_key(&head)
            && names_it(&disk::read_regular(&head))
            && !names_it(&objects.content(start.get(head.as_os_str()).node)?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
