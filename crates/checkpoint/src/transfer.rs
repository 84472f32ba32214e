//! Bringing the work in a copy of a project to another folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::changes::Changes;
use crate::error::at_path;
use crate::git::layout;
use crate::id::{Id, State, project_key};
use crate::restore::Plan;
use crate::scan::is_rebuildable;
use crate::scope::Scope;
use crate::snapshot::{Change, Node, Snapshot};
use crate::store::Store;
use crate::tracker::Tracker;
use crate::{disk, format};

/// A state of the copy whose changes the other folder has already.
pub struct Base {
    pub state: String,
    /// The files for which that holds, relative to the copy. With none, all.
    pub only: Vec<PathBuf>,
}

/// What a copy has and the other folder lacks.
pub struct Transfer {
    /// By their paths in the other folder.
    pub changes: Changes,
    /// What is new, cannot be built again and is not among them, relative to the copy.
    pub left_behind: Vec<PathBuf>,
    state: String,
}

impl Store {
    /// Stores a copy's files as they are now, and returns an id for that state. Those that are as in `earlier` are not
    /// read again.
    pub fn take_copy(&self, scope: &Scope, earlier: Option<&str>) -> io::Result<String> {
        let project = project_key(scope.main_folder());
        let (Tracker { state, objects, .. }, _) = Tracker::start(scope, self.limits, &|| false, || {
            let objects = self.create_project(project)?;
            Ok((objects, earlier.map(|id| self.state(Id::parse(id)?)).transpose()?.unwrap_or_default()))
        })?;
        let hash = format::save(&state, &objects.write(&|| false)?)?;
        Ok(Id { project, state: State::Snapshot(hash) }.to_string())
    }

    /// A file's content in a state, by its path from that state's folder.
    pub fn file_in(&self, state: &str, name: &Path) -> io::Result<Vec<u8>> {
        let id = Id::parse(state)?;
        self.objects(id.project)?.content(node_in(&self.state(id)?, name))
    }

    /// What has changed from `bases`, the oldest of which is first, to the state `now`. New files at or under the relative
    /// paths in `ignored` stay behind.
    pub fn transfer(
        &self,
        bases: &[Base],
        now: &str,
        target: &Scope,
        ignored: &BTreeSet<PathBuf>,
    ) -> io::Result<Transfer> {
        let id = Id::parse(now)?;
        let present = self.state(id)?;
        let load = |base: &Base| Ok((self.state(Id::parse(&base.state)?)?, base.only.clone()));
        let bases = bases.iter().map(load).collect::<io::Result<Vec<_>>>()?;
        let mut names = BTreeSet::new();
        for (base, _) in &bases {
            let changed = base.changes_to(&present).into_iter();
            names.extend(changed.filter_map(|it| Some(it.path.strip_prefix(&present.scope.project).ok()?.to_owned())));
        }

        let (mut carried, mut left_behind) = (Vec::new(), Vec::new());
        for name in names {
            let (source, path) = (present.scope.project.join(&name), target.project.join(&name));
            let covering = bases.iter().filter(|(_, only)| only.is_empty() || only.contains(&name));
            let earlier: Vec<_> = covering.map(|(base, _)| node_in(base, &name)).collect();
            let (Some(&first), Some(&last), after) = (earlier.first(), earlier.last(), node_in(&present, &name)) else {
                continue;
            };
            let is_ignored = first == Node::Absent && name.ancestors().any(|above| ignored.contains(above));
            let is_closed = target.is_hidden(&path) || target.is_excluded(&path);
            let is_in_git_folder = layout::locate(&Scope::default(), &name).is_some();
            if is_ignored || is_closed || is_in_git_folder || last == Node::LeftOut || after == Node::LeftOut {
                let is_made =
                    name.ancestors().any(|it| is_rebuildable(&present.scope.project.join(it), true, is_ignored))
                        || is_rebuildable(&source, false, is_ignored);
                if after != Node::Absent
                    && (name.ends_with(".git") || !is_in_git_folder && !after.is_folder() && !is_made)
                {
                    left_behind.push(name);
                }
                continue;
            }
            let current = disk::node_at(&path).map_err(at_path(&path))?;
            // A file that is as it was before an earlier merge has lost that merge's changes.
            let before = earlier.iter().rfind(|&&node| node == current).copied().unwrap_or(last);
            if current != after && !(before.is_folder() && after.is_folder()) {
                carried.push(Change { path, before, after });
            }
        }
        let mut changes = Changes::new(id.project, self.objects(id.project)?, target.clone());
        changes.add(carried)?;
        Ok(Transfer { changes, left_behind, state: now.to_owned() })
    }

    /// How to make those changes, keeping what the other folder has changed meanwhile.
    pub fn plan_transfer(&self, transfer: &Transfer) -> io::Result<Plan> {
        // To make a change is to take its opposite back.
        let mut opposite = transfer.changes.clone();
        for link in opposite.chains.values_mut().flatten() {
            link.reverse();
        }
        self.plan(&opposite, &transfer.state, false)
    }
}

fn node_in(state: &Snapshot, name: &Path) -> Node {
    state.get(state.scope.project.join(name).as_os_str()).node
}
