//! Working out what each path must become.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::heads;
use super::plan::Plan;
use crate::changes::{Chain, Changes, net};
use crate::error::at_path;
use crate::git::index::Index;
use crate::git::layout::{self, GitPath, Kind};
use crate::git::reflog;
use crate::git::refs::{self, PACKED_FILE, Packed};
use crate::id::Id;
use crate::objects::Objects;
use crate::snapshot::{Change, Node, Snapshot};
use crate::store::Store;
use crate::{disk, merge};

const STASHES: &str = "logs/refs/stash";

impl Store {
    /// How to take `changes` back. `turn` is the id of the start of the turn that they, or what they undid, belong to.
    /// With `force`, unclear changes are taken back too.
    pub fn plan(&self, changes: &Changes, turn: &str, force: bool) -> io::Result<Plan> {
        let project = &changes.scope.project;
        if !project.exists() && !changes.chains.contains_key(project) {
            return Err(at_path(project)(io::Error::other("the folder is gone. If it was moved, move it back first")));
        }
        let mut chains = changes.chains.clone();
        if force {
            for (path, link) in &changes.unclear {
                chains.entry(path.clone()).or_default().push(*link);
            }
        }
        let mut planner = Planner {
            changes,
            objects: &changes.objects,
            packed: BTreeMap::new(),
            wanted: BTreeMap::new(),
            conflicts: BTreeSet::new(),
            merged: Vec::new(),
        };
        for (path, chain) in &chains {
            planner.revert(path, chain)?;
        }
        planner.follow_lists_of_stashes(&chains)?;
        planner.empty_removed_repositories(&chains)?;
        planner.find_files_without_room();

        let mut effect = Changes::new(changes.project, changes.objects.clone(), changes.scope.clone());
        effect.add(planner.wanted_changes())?;
        effect.left_out.clone_from(&changes.left_out);
        if !effect.others().is_empty() {
            let start = self.state(Id::parse(turn)?)?;
            planner.conflicts.extend(heads::in_use(&planner.wanted, &chains, &start, planner.objects)?);
            planner.add_missing_objects(&self.objects_known_to(turn, start)?)?;
        }
        let (steps, context) = planner.steps()?;
        Ok(Plan { effect, conflicts: planner.conflicts.into_iter().collect(), merged: planner.merged, steps, context })
    }

    /// The objects that git had at some time in the turn.
    fn objects_known_to(&self, turn: &str, start: Snapshot) -> io::Result<BTreeMap<PathBuf, Node>> {
        let id = Id::parse(turn)?;
        let Some(name) = id.journal() else { return Ok(BTreeMap::new()) };
        let mut known: Vec<_> =
            start.entries.into_iter().map(|(path, entry)| (PathBuf::from(path), entry.node)).collect();
        for record in &self.journal(id.project, name)?.records {
            known.extend(record.changes().iter().map(|change| (change.path.clone(), change.after)));
        }
        known.retain(|(path, node)| node.blob().is_some() && layout::kind(&start.scope, path) == Some(Kind::Object));
        // The first version of an object is the sound one.
        Ok(known.into_iter().rev().collect())
    }
}

struct Planner<'a> {
    changes: &'a Changes,
    objects: &'a Objects,
    /// As they are now, by repository.
    packed: BTreeMap<PathBuf, Packed>,
    /// What each path is and what it is to be. A ref is here as if it had a file of its own.
    wanted: BTreeMap<PathBuf, [Node; 2]>,
    conflicts: BTreeSet<PathBuf>,
    merged: Vec<PathBuf>,
}

impl Planner<'_> {
    fn revert(&mut self, path: &Path, chain: &Chain) -> io::Result<()> {
        let git = layout::locate(&self.changes.scope, path);
        let ([first, last], mut current) = (net(chain), self.on_disk(path)?);
        if let Some(GitPath { folder, kind: Kind::Ref, .. }) = git {
            let objects = self.objects;
            current = self.packed(folder)?.resolve(path, current, objects);
        }
        if current == Node::LeftOut {
            let reason = "it is now unreadable or not a file, so no copy can be kept. Move it away";
            return Err(at_path(path)(io::Error::other(reason)));
        }
        let mut target = first;
        let is_as_left = current == last && chain.len() == 1;
        let is_back_already = current == first && current != last;
        if !is_as_left && !is_back_already {
            let is_merged_whole = |git: &GitPath| matches!(git.kind, Kind::Index | Kind::Reflog);
            self.remember(path, if git.as_ref().is_some_and(is_merged_whole) { u64::MAX } else { merge::MAX_BYTES })?;
            target = current;
            for link in chain.iter().rev() {
                match self.revert_link(path, target, *link, git.as_ref())? {
                    Some(reverted) => target = reverted,
                    None => {
                        self.conflicts.insert(path.to_owned());
                        target = first;
                        break;
                    }
                }
            }
            if git.is_none() && target != first && target.blob().is_some() {
                self.merged.push(path.to_owned());
            }
        }
        self.wanted.insert(path.to_owned(), [current, target]);
        Ok(())
    }

    fn revert_link(
        &mut self,
        path: &Path,
        current: Node,
        link: [Node; 2],
        git: Option<&GitPath>,
    ) -> io::Result<Option<Node>> {
        let ([before, after], objects) = (link, self.objects);
        let has_file = before.blob().is_some() || after.blob().is_some();
        let Some(git) = git.filter(|git| has_file && current != before && current != after && git.name != "config")
        else {
            return merge::revert(current, link, objects);
        };
        let contents =
            || io::Result::Ok([objects.content(current)?, objects.content(before)?, objects.content(after)?]);
        let file = |bytes: Vec<u8>| {
            let mode = [current, before].iter().find_map(|node| match node {
                Node::File { mode, .. } => Some(*mode),
                _ => None,
            });
            Node::File { mode: mode.unwrap_or(0o644), content: objects.remember(bytes) }
        };
        Ok(match git.kind {
            Kind::Object => Some(before),
            Kind::Cache | Kind::Lock | Kind::Scratch => Some(current),
            Kind::Reflog if current.blob().is_none() && git.name != STASHES => Some(current),
            Kind::Reflog => {
                let [current, before, after] = contents()?;
                Some(file(reflog::revert(&current, &before, &after)))
            }
            Kind::Index => match contents()?.map(|bytes| Index::parse(&bytes)) {
                [Some(current), _, Some(after)] if current.has_same_entries(&after) => Some(before),
                [Some(mut current), Some(before), Some(after)] => {
                    if !current.revert(&before, &after) {
                        self.conflicts.insert(path.to_owned());
                    }
                    Some(file(current.to_bytes()))
                }
                _ => None,
            },
            Kind::Ref | Kind::PackedRefs | Kind::Other => None,
        })
    }

    /// `refs/stash` only repeats the newest in the list of stashes, so it follows that list where others have changed it.
    fn follow_lists_of_stashes(&mut self, chains: &BTreeMap<PathBuf, Chain>) -> io::Result<()> {
        for (list_path, chain) in chains {
            let Some(git) = layout::locate(&self.changes.scope, list_path).filter(|git| git.name == STASHES) else {
                continue;
            };
            let (repository, [current, list]) = (git.folder, self.wanted[list_path]);
            if current == net(chain)[1] && chain.len() == 1 {
                continue;
            }
            let (path, objects) = (repository.join("refs/stash"), self.objects);
            let own = self.on_disk(&path)?;
            let current = self.packed(repository)?.resolve(&path, own, objects);
            let newest = reflog::newest(&objects.content(list)?).map(|id| refs::pointing_to(id, objects));
            self.conflicts.remove(&path);
            self.wanted.insert(path, [current, newest.unwrap_or(Node::Absent)]);
        }
        Ok(())
    }

    /// A repository that the turn made goes whole, objects and all, unless someone has worked in it since.
    fn empty_removed_repositories(&mut self, chains: &BTreeMap<PathBuf, Chain>) -> io::Result<()> {
        let scope = &self.changes.scope;
        let is_repository = |path: &Path| {
            layout::locate(scope, path).is_some_and(|git| git.folder == path) && chains.contains_key(&path.join("HEAD"))
        };
        let is_removed = |[current, target]: &[Node; 2]| current.is_folder() && *target == Node::Absent;
        let removed = self.wanted.iter().filter(|(path, nodes)| is_removed(nodes) && is_repository(path));
        for repository in removed.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let mut waiting = vec![repository.clone()];
            let mut is_worked_in = self.packed(&repository)?.paths().any(|path| !chains.contains_key(path));
            while let Some(folder) = waiting.pop() {
                for name in fs::read_dir(&folder).map_err(at_path(&folder))? {
                    let path = name?.path();
                    let current = self.on_disk(&path)?;
                    let stays = self.wanted.get(&path).map_or(current, |[_, target]| *target);
                    let is_work = matches!(layout::kind(scope, &path), Some(Kind::Ref | Kind::Index | Kind::Other));
                    is_worked_in |= is_work && stays.blob().is_some();
                    if current.is_folder() {
                        waiting.push(path.clone());
                    }
                    if current != Node::LeftOut {
                        self.wanted.insert(path, [current, Node::Absent]);
                    }
                }
            }
            if is_worked_in {
                self.conflicts.insert(repository);
            }
        }
        Ok(())
    }

    /// A file cannot take the place of a folder in which something stays, nor lie below what stays a file.
    fn find_files_without_room(&mut self) {
        let goes = |path: &Path| self.wanted.get(path).is_some_and(|[_, target]| *target == Node::Absent);
        for (path, [current, _]) in
            self.wanted.iter().filter(|(_, [current, target])| current != target && target.blob().is_some())
        {
            let (mut folders, mut is_blocked) = (Vec::from_iter(current.is_folder().then(|| path.clone())), false);
            while let Some(folder) = folders.pop() {
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    is_blocked |= !goes(&entry.path());
                    if !is_blocked && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        folders.push(entry.path());
                    }
                }
            }
            let mut above = path.ancestors().skip(1).take_while(|folder| !self.wanted.contains_key(*folder));
            let nearest = above.find_map(|folder| folder.symlink_metadata().ok());
            if is_blocked || nearest.is_some_and(|found| !found.is_dir()) {
                self.conflicts.insert(path.clone());
            }
        }
    }

    /// What comes back may need objects that git has thrown away since.
    fn add_missing_objects(&mut self, known: &BTreeMap<PathBuf, Node>) -> io::Result<()> {
        let scope = &self.changes.scope;
        // A linked work tree's objects are in the repository that holds its folder.
        let changed = self.wanted.iter().filter(|(_, [current, target])| current != target);
        let folders: BTreeSet<_> = changed.filter_map(|(path, _)| Some(layout::locate(scope, path)?.folder)).collect();
        let is_needed = |repository: &Path| {
            let stays = self.wanted.get(repository).map_or(repository.is_dir(), |[_, target]| target.is_folder());
            stays && folders.iter().any(|folder| folder.starts_with(repository))
        };
        let mut missing = Vec::new();
        for (path, node) in known {
            let is_missing = !self.wanted.contains_key(path) && path.symlink_metadata().is_err();
            let is_whole = !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"tmp_");
            if is_missing && is_whole && layout::locate(scope, path).is_some_and(|git| is_needed(git.folder)) {
                missing.push((path.clone(), [Node::Absent, *node]));
            }
        }
        self.wanted.extend(missing);
        Ok(())
    }

    fn wanted_changes(&self) -> Vec<Change> {
        self.wanted.iter().map(|(path, &[before, after])| Change { path: path.clone(), before, after }).collect()
    }

    /// Turns the changes to refs into changes to their files. Also returns the `packed-refs` files that they concern.
    fn steps(&self) -> io::Result<(Vec<Change>, Vec<PathBuf>)> {
        let (mut steps, mut deleted) = (BTreeMap::new(), BTreeMap::<&Path, BTreeSet<PathBuf>>::new());
        for (path, &[mut current, target]) in &self.wanted {
            if let Some(GitPath { folder, kind: Kind::Ref, .. }) = layout::locate(&self.changes.scope, path) {
                if current == target {
                    continue;
                }
                deleted.entry(folder).or_default().extend(target.blob().is_none().then(|| path.clone()));
                current = self.on_disk(path)?;
            }
            steps.insert(path.clone(), [current, target]);
        }
        for (folder, refs) in &deleted {
            let path = folder.join(PACKED_FILE);
            if let Some(rest) = self.packed.get(*folder).and_then(|packed| packed.without(refs))
                && let current @ Node::File { mode, .. } = self.on_disk(&path)?
            {
                steps.entry(path).or_insert([current, Node::File { mode, content: self.objects.remember(rest) }]);
            }
        }
        let steps = steps.into_iter().map(|(path, [before, after])| Change { path, before, after }).collect();
        Ok((steps, deleted.keys().map(|folder| folder.join(PACKED_FILE)).collect()))
    }

    fn packed(&mut self, repository: &Path) -> io::Result<&Packed> {
        if !self.packed.contains_key(repository) {
            let node = self.remember(&repository.join(PACKED_FILE), u64::MAX)?;
            self.packed.insert(repository.to_owned(), Packed::parse(repository, self.objects.content(node)?));
        }
        Ok(&self.packed[repository])
    }

    fn on_disk(&self, path: &Path) -> io::Result<Node> {
        disk::node_at(path).map_err(at_path(path))
    }

    /// Makes the file's present content readable, or as much of it as fits.
    fn remember(&self, path: &Path, max_bytes: u64) -> io::Result<Node> {
        let read = disk::read(path, &mut |source| {
            let mut bytes = Vec::new();
            source.take(max_bytes).read_to_end(&mut bytes)?;
            Ok(self.objects.remember(bytes))
        });
        read.map_err(at_path(path))
    }
}
