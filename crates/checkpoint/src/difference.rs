//! The net effect of turns and undos on the files, without what others did in between.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use uncut_protocol::FileChange;

use crate::changes::{Changes, file_change};
use crate::git::layout;
use crate::merge;
use crate::objects::Objects;
use crate::snapshot::{Hash, Node};

#[derive(Default)]
pub struct Difference {
    pub(crate) project: PathBuf,
    pub(crate) changes: BTreeMap<PathBuf, [Version; 2]>,
    /// The contents of hidden files, under whichever name they turn up.
    pub(crate) secrets: BTreeSet<Hash>,
    pub(crate) hidden: BTreeSet<PathBuf>,
    /// Paths that changed, and of which there is no copy from before or from after.
    pub left_out: BTreeSet<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub node: Node,
    pub objects: Arc<Objects>,
}

impl Difference {
    /// Adds later changes.
    pub fn extend(&mut self, later: &Changes) -> io::Result<()> {
        if self.project.as_os_str().is_empty() {
            self.project.clone_from(&later.scope.project);
        }
        self.left_out.extend(later.left_out.iter().cloned());
        for (path, chain) in later.chains.iter().filter(|(path, _)| layout::locate(&later.scope, path).is_none()) {
            if later.scope.is_hidden(path) {
                self.hidden.insert(path.clone());
                self.secrets.extend(chain.iter().flatten().filter_map(Node::blob));
            }
            for link in chain {
                let [mut before, after] = link.map(|node| Version { node, objects: later.objects.clone() });
                if let Some(earlier) = self.changes.remove(path) {
                    before = without(before, earlier)?;
                }
                if before.node != after.node {
                    self.changes.insert(path.clone(), [before, after]);
                }
            }
        }
        Ok(())
    }

    /// The files and symlinks that changed, by absolute path.
    pub fn files(&self) -> Vec<FileChange> {
        self.changes.iter().filter_map(|(path, [before, after])| file_change(path, [before.node, after.node])).collect()
    }
}

/// What `version` would be without an earlier change. If that cannot be told, what there was before that change.
fn without(version: Version, [before, after]: [Version; 2]) -> io::Result<Version> {
    if !Arc::ptr_eq(&version.objects, &before.objects) || !Arc::ptr_eq(&version.objects, &after.objects) {
        return Ok(before);
    }
    let reverted = merge::revert(version.node, [before.node, after.node], &version.objects)?;
    Ok(reverted.map_or(before, |node| Version { node, ..version }))
}
