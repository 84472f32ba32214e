//! The workspace as last seen, and finding what has changed since.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::objects::{IsAbandoned, Objects};
use crate::scan::{self, Listing, Rules, Walk, Watcher};
use crate::scope::{Limits, Scope};
use crate::snapshot::{Change, Entries, Node, Snapshot};

pub(crate) struct Tracker {
    pub state: Snapshot,
    pub objects: Arc<Objects>,
    limits: Limits,
    rules: Rules,
    watcher: Option<Watcher>,
    /// The paths that events have named since the last look. `None` if anything may have changed.
    touched: Option<BTreeSet<PathBuf>>,
    /// Files that are recorded although their folder may not be. No event tells of them.
    singles: BTreeSet<PathBuf>,
    too_large: BTreeSet<PathBuf>,
    /// The inodes of recorded files that have changed or gone, and so may turn up under another name.
    pub departed: HashSet<u64>,
}

impl Tracker {
    /// Looks at everything. `load` runs meanwhile, and gives the store and an earlier state, which is returned.
    pub fn start(
        scope: &Scope,
        limits: Limits,
        is_abandoned: IsAbandoned,
        load: impl FnOnce() -> io::Result<(Arc<Objects>, Snapshot)> + Send,
    ) -> io::Result<(Self, Snapshot)> {
        let (watcher, mut rules) = (Watcher::new(scope), Rules::default());
        let walk = Walk { scope, limits, chosen: &Entries::new(), watcher: watcher.as_ref(), is_abandoned };
        let (listing, loaded) = std::thread::scope(|threads| {
            let loading = std::thread::Builder::new().spawn_scoped(threads, load)?;
            let listing = walk.list(&Vec::from_iter(scope.roots().cloned().collect::<BTreeSet<_>>()), &mut rules);
            io::Result::Ok((listing, loading.join().map_err(|_| io::Error::other("a thread failed"))?))
        })?;
        let (mut listing, (objects, earlier)) = (listing?, loaded?);
        let (singles, too_large) = (listing.tracked.drain(..).collect(), listing.too_large.drain(..).collect());
        add_singles(&walk, &singles, &mut listing);
        let entries = scan::copy(listing, &earlier.entries, &objects, limits.free_bytes, is_abandoned)?;
        let (state, touched) = (Snapshot { scope: scope.clone(), entries }, Some(BTreeSet::new()));
        let departed = HashSet::new();
        Ok((Self { state, objects, limits, rules, watcher, touched, singles, too_large, departed }, earlier))
    }

    /// Goes on from a stored state, without a watcher.
    pub fn resume(mut state: Snapshot, objects: Arc<Objects>, limits: Limits) -> Self {
        let folders = state.entries.iter().filter(|(_, entry)| entry.node.is_folder()).map(|(path, _)| Path::new(path));
        let added = folders.filter(|path| !state.scope.is_root(path) && !is_in_recorded_folder(&state, path));
        let added: Vec<_> = added.map(PathBuf::from).collect();
        state.scope.other_folders.extend(added);
        let is_single = |path: &&Path| !state.scope.is_root(path) && !is_in_recorded_folder(&state, path);
        let singles = state.entries.keys().map(Path::new).filter(is_single).map(PathBuf::from).collect();
        let (rules, too_large, departed) = Default::default();
        Self { state, objects, limits, rules, watcher: None, touched: None, singles, too_large, departed }
    }

    /// Takes in the waiting events, and returns the paths that none had named since the last look.
    pub fn take_events(&mut self) -> Vec<PathBuf> {
        // A watcher that lacks a folder is of no use, and other programs need the watches.
        self.watcher.take_if(|watcher| !watcher.is_complete());
        let mut new = Vec::new();
        match (self.watcher.as_mut().and_then(Watcher::take_paths), &mut self.touched) {
            (Some(paths), Some(touched)) => {
                for path in paths {
                    if touched.insert(path.clone()) {
                        new.push(path);
                    }
                }
            }
            _ => self.touched = None,
        }
        new
    }

    /// What has changed since the last look, with folders ahead of what they hold.
    pub fn look(&mut self) -> io::Result<Vec<Change>> {
        self.take_events();
        let touched = self.touched.replace(BTreeSet::new());
        if touched.as_ref().is_none_or(|paths| paths.iter().any(|path| path.ends_with(".gitignore"))) {
            self.rules = Rules::default();
        }
        let mut tops = self.tops(touched.as_ref());
        let mut listing = self.list(&tops)?;
        if listing.has_hard_link && touched.is_some() {
            tops = self.tops(None);
            listing = self.list(&tops)?;
        }
        self.singles.extend(listing.tracked.drain(..));
        self.too_large.extend(listing.too_large.drain(..));
        add_singles(&self.walk(), &self.singles, &mut listing);
        self.update(&tops, listing)
    }

    /// Records these files from now on, wherever they are. Returns what that tells of them.
    pub fn cover(&mut self, paths: &[PathBuf]) -> io::Result<Vec<Change>> {
        let is_new = |path: &&PathBuf| self.state.get(path.as_os_str()).node == Node::LeftOut;
        let new: BTreeSet<_> = paths.iter().filter(is_new).cloned().collect();
        let mut listing = Listing::default();
        add_singles(&self.walk(), &new, &mut listing);
        self.singles.extend(new);
        self.update(&[], listing)
    }

    /// Records all of this folder from now on. Returns what that tells of it.
    pub fn cover_folder(&mut self, folder: &Path) -> io::Result<Vec<Change>> {
        if self.state.get(folder.as_os_str()).node != Node::LeftOut {
            return Ok(Vec::new());
        }
        self.state.scope.other_folders.push(folder.to_owned());
        let mut listing = self.list(&[folder.to_owned()])?;
        self.singles.extend(listing.tracked.drain(..));
        self.too_large.extend(listing.too_large.drain(..));
        listing.files.retain(|(path, _)| self.state.get(path).node == Node::LeftOut);
        self.update(&[], listing)
    }

    /// The ignored files and folders that are too large to record, and cannot be built again.
    pub fn too_large(&self) -> Vec<PathBuf> {
        self.too_large.iter().filter(|path| self.state.get(path.as_os_str()).node == Node::LeftOut).cloned().collect()
    }

    /// The paths to list again, each with all that it holds.
    fn tops(&self, touched: Option<&BTreeSet<PathBuf>>) -> Vec<PathBuf> {
        let (state, mut tops) = (&self.state, BTreeSet::new());
        let is_under_touched =
            |path: &Path| touched.is_none_or(|touched| path.ancestors().skip(1).any(|folder| touched.contains(folder)));
        for path in touched.into_iter().flatten().filter(|path| !is_under_touched(path)) {
            // Events still come from a folder that has been moved elsewhere.
            if state.scope.is_root(path) || is_in_recorded_folder(state, path) {
                tops.insert(path.clone());
            }
        }
        // Nothing watches the place of a root that is gone.
        let needs_look = |root: &&PathBuf| is_under_touched(root) || !state.get(root.as_os_str()).node.is_folder();
        tops.extend(state.scope.roots().filter(needs_look).cloned());
        tops.into_iter().collect()
    }

    fn list(&mut self, tops: &[PathBuf]) -> io::Result<Listing> {
        let mut rules = std::mem::take(&mut self.rules);
        let listing = self.walk().list(tops, &mut rules);
        self.rules = rules;
        listing
    }

    fn walk(&self) -> Walk<'_> {
        let Self { state, limits, watcher, .. } = self;
        let (scope, chosen) = (&state.scope, &state.entries);
        Walk { scope, limits: *limits, chosen, watcher: watcher.as_ref(), is_abandoned: &|| false }
    }

    /// Puts the listing in place of all that was known at and under `tops`.
    fn update(&mut self, tops: &[PathBuf], listing: Listing) -> io::Result<Vec<Change>> {
        // A turn that has filled the disk with output is one that the user may well want to undo.
        let free_bytes = self.limits.free_bytes / 8;
        let mut found = scan::copy(listing, &self.state.entries, &self.objects, free_bytes, &|| false)?;
        let known = tops.iter().flat_map(|top| self.state.at_or_under(top)).map(|(path, _)| path);
        let gone: BTreeSet<OsString> = known.filter(|path| !found.contains_key(*path)).cloned().collect();
        found.retain(|path, entry| self.state.entries.get(path) != Some(entry));

        let before: Vec<_> = gone.iter().chain(found.keys()).map(|path| (path.clone(), self.state.get(path))).collect();
        for path in &gone {
            self.state.entries.remove(path);
        }
        self.state.entries.extend(found);
        let mut changes = Vec::new();
        for (path, was) in before {
            self.departed.extend(was.stamp.filter(|_| was.node.blob().is_some()).map(|stamp| stamp.inode));
            changes.extend(Change::between(&path, was, self.state.get(&path)));
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }
}

fn add_singles(walk: &Walk, singles: &BTreeSet<PathBuf>, listing: &mut Listing) {
    for path in singles {
        walk.add_single(path, listing);
    }
}

fn is_in_recorded_folder(state: &Snapshot, path: &Path) -> bool {
    path.parent().is_some_and(|parent| state.get(parent.as_os_str()).node.is_folder())
}
