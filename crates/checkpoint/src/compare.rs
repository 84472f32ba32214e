//! What differs between two checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_protocol::{ChangeKind, FileChange};

use crate::format;
use crate::pack::Pack;
use crate::snapshot::{Node, Snapshot};
use crate::store::{Id, Store};

#[derive(Default)]
pub struct Difference {
    pub(crate) project: PathBuf,
    /// Before and after, for the paths that both checkpoints know.
    pub(crate) changes: BTreeMap<OsString, [Version; 2]>,
    /// Paths that changed, or came into or out of view, and that one of the checkpoints has no copy of.
    pub left_out: BTreeSet<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub node: Node,
    pub pack: Arc<Pack>,
}

impl Store {
    pub fn compare(&self, before: &str, after: &str) -> io::Result<Difference> {
        if before == after {
            return Ok(Difference::default());
        }
        let (before, after) = (Id::parse(before)?, Id::parse(after)?);
        // The later one first: its index then covers both, if they share a pack.
        let (new_pack, new) = self.load(after, false)?;
        let new_pack = Arc::new(new_pack);
        let (old_pack, old) = if (before.project, before.pack) == (after.project, after.pack) {
            (new_pack.clone(), format::load(&new_pack, &before.hash)?)
        } else {
            self.load(before, false).map(|(pack, snapshot)| (Arc::new(pack), snapshot))?
        };
        Ok(Difference::between((&old_pack, &old), (&new_pack, &new)))
    }
}

impl Difference {
    pub(crate) fn between(before: (&Arc<Pack>, &Snapshot), after: (&Arc<Pack>, &Snapshot)) -> Self {
        let ((old_pack, old), (new_pack, new)) = (before, after);
        let mut difference = Self { project: old.scope.project.clone(), ..Self::default() };
        for path in old.entries.keys().chain(new.entries.keys().filter(|path| !old.entries.contains_key(*path))) {
            let (was, is) = (old.get(path), new.get(path));
            if was.node == Node::LeftOut || is.node == Node::LeftOut {
                let is_named = Path::new(path).ancestors().any(|folder| difference.left_out.contains(folder));
                if was != is && !is_named {
                    difference.left_out.insert(path.into());
                }
            } else if was.node != is.node {
                let version = |node, pack: &Arc<Pack>| Version { node, pack: pack.clone() };
                difference.changes.insert(path.clone(), [version(was.node, old_pack), version(is.node, new_pack)]);
            }
        }
        difference
    }

    /// Adds a later difference, leaving the net effect of both.
    pub fn extend(&mut self, later: Self) {
        if self.project.as_os_str().is_empty() {
            self.project = later.project;
        }
        self.left_out.extend(later.left_out);
        for (path, [before, after]) in later.changes {
            let before = self.changes.remove(&path).map_or(before, |[first, _]| first);
            if before.node != after.node {
                self.changes.insert(path, [before, after]);
            }
        }
    }

    /// The files and symlinks that changed, by absolute path.
    pub fn files(&self) -> Vec<FileChange> {
        let describe = |(path, [before, after]): (&OsString, &[Version; 2])| {
            let kind = match (before.node.blob(), after.node.blob()) {
                (None, None) => return None,
                (None, Some(_)) => ChangeKind::Add,
                (Some(_), None) => ChangeKind::Delete,
                (Some(_), Some(_)) => ChangeKind::Update,
            };
            Some(FileChange { path: path.into(), kind })
        };
        self.changes.iter().filter_map(describe).collect()
    }
}
