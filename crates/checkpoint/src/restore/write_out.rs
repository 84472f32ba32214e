//! Making a copy of a project as it was.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::apply::apply;
use crate::error::at_path;
use crate::git::layout;
use crate::id::Id;
use crate::snapshot::{Change, Node, Snapshot};
use crate::store::Store;

impl Store {
    /// Writes the project's files into a folder that is empty or new, without git's own and the hidden ones. Returns where
    /// the project was.
    pub fn write_out(&self, checkpoint: &str, folder: &Path) -> io::Result<PathBuf> {
        let id = Id::parse(checkpoint)?;
        let Snapshot { scope, entries } = self.state(id)?;
        let folder = fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(at_path(folder))?;
        if fs::read_dir(&folder)?.next().is_some() {
            return Err(at_path(&folder)(io::Error::other("the folder must be empty")));
        }
        let mut steps = Vec::new();
        for (path, entry) in &entries {
            let path = Path::new(path);
            let is_wanted =
                entry.node != Node::LeftOut && !scope.is_hidden(path) && layout::locate(&scope, path).is_none();
            if let Some(inside) = path.strip_prefix(&scope.project).ok().filter(|rest| is_wanted && *rest != "") {
                steps.push(Change { path: folder.join(inside), before: Node::Absent, after: entry.node });
            }
        }
        apply(&steps, &scope, &*self.objects(id.project)?).map(|()| scope.project)
    }
}
