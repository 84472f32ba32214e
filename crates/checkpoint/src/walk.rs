//! Listing a scope, without reading any content.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;

use ignore::{WalkBuilder, WalkState};

use crate::scope::{Limits, Scope};

/// Every name in every folder that was entered, sorted. What is not to be copied has no metadata.
///
/// The ignored names matter: a file that stops being ignored must not look new.
pub(crate) fn list(
    scope: &Scope,
    limits: Limits,
    is_abandoned: &(dyn Fn() -> bool + Sync),
) -> io::Result<Vec<(OsString, Option<Metadata>)>> {
    let (count, bytes) = (AtomicU64::new(0), AtomicU64::new(0));
    let excess = || {
        if count.load(Relaxed) > limits.entries {
            Some(format!("{} files", limits.entries))
        } else if bytes.load(Relaxed) > limits.total_bytes {
            Some(format!("{} MiB", limits.total_bytes >> 20))
        } else {
            None
        }
    };
    let (sender, receiver) = mpsc::channel();
    let send = |path: PathBuf, metadata| drop(sender.send((path.into_os_string(), metadata)));
    let visit = |path: PathBuf| {
        let Ok(metadata) = path.symlink_metadata() else { return WalkState::Skip };
        if metadata.is_dir() {
            let room = limits.entries.saturating_add(1) as usize;
            let names = fs::read_dir(&path).and_then(|names| names.take(room).collect::<io::Result<Vec<_>>>());
            let Ok(names) = names else { return WalkState::Skip };
            count.fetch_add(names.len() as u64, Relaxed);
            for name in names {
                send(name.path(), None);
            }
        } else if metadata.len() <= limits.file_bytes && (metadata.is_file() || metadata.is_symlink()) {
            bytes.fetch_add(metadata.len(), Relaxed);
        } else {
            return WalkState::Skip;
        }
        let next = if metadata.is_dir() { WalkState::Continue } else { WalkState::Skip };
        send(path, Some(metadata));
        if excess().is_some() || is_abandoned() { WalkState::Quit } else { next }
    };

    let (mut roots, mut found) = (Vec::from_iter(scope.roots()), Vec::<(OsString, Option<Metadata>)>::new());
    roots.sort();
    for root in roots {
        found.push((root.into(), None));
        // A root inside another needs a walk of its own only if the other ignores it.
        let is_listed = found.iter().any(|(path, metadata)| metadata.is_some() && path == root.as_os_str());
        let is_excluded = scope.excluded.iter().any(|excluded| root.starts_with(excluded));
        if is_listed || is_excluded || root.iter().any(|part| part == ".git") {
            continue;
        }
        walker(root, scope).run(|| Box::new(|entry| entry.map_or(WalkState::Continue, |e| visit(e.into_path()))));
        found.extend(receiver.try_iter());
        if let Some(limit) = excess() {
            return Err(io::Error::other(format!(
                "there are more than {limit} to record, counting {}. Work in a smaller folder, list what is generated \
                 in a .gitignore, or set checkpoints = false",
                root.display()
            )));
        }
    }
    // A name was sent by its folder and perhaps again with its metadata. The one with metadata stays.
    found.sort_unstable_by(|a, b| (&a.0, a.1.is_none()).cmp(&(&b.0, b.1.is_none())));
    found.dedup_by(|later, first| later.0 == first.0);
    Ok(found)
}

fn walker(root: &Path, scope: &Scope) -> ignore::WalkParallel {
    let excluded: std::collections::HashSet<OsString> = scope.excluded.iter().map(OsString::from).collect();
    WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        // `.ignore` files speak of searching, and a home folder's `.gitignore` often lists everything.
        .ignore(false)
        .parents(false)
        .current_dir(root)
        .filter_entry(move |entry| entry.file_name() != ".git" && !excluded.contains(entry.path().as_os_str()))
        .build_parallel()
}
