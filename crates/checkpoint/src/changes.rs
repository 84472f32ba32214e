//! What a turn or an undo did, path by path.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_protocol::{ChangeKind, FileChange};

use crate::git::checkouts::OtherCheckouts;
use crate::git::index::Index;
use crate::git::layout::{self, Kind};
use crate::git::refs;
use crate::id::Id;
use crate::journal::{Journal, Record};
use crate::objects::Objects;
use crate::scan::is_rebuildable;
use crate::scope::Scope;
use crate::snapshot::{Change, Node, Snapshot};
use crate::store::Store;

/// A path's changes in order, each as before and after. There are several if someone else changed it in between.
pub(crate) type Chain = Vec<[Node; 2]>;

#[derive(Clone)]
pub struct Changes {
    pub(crate) project: u64,
    pub(crate) objects: Arc<Objects>,
    pub(crate) scope: Scope,
    pub(crate) chains: BTreeMap<PathBuf, Chain>,
    /// Found after a kill, and made by the turn or by someone else since.
    pub(crate) unclear: BTreeMap<PathBuf, [Node; 2]>,
    /// Paths that changed, and of which there is no copy from before or from after.
    pub left_out: BTreeSet<PathBuf>,
    /// Those of them that were there before, and cannot be built again.
    pub lost: BTreeSet<PathBuf>,
    /// Git wrote a pack, which explains why it deleted objects.
    has_repacked: bool,
    /// False for a turn from release 0.1.0, which has all that changed between its start and its end, by anyone.
    pub is_attributed: bool,
}

impl Store {
    /// The id that ends a turn whose log names no end.
    pub fn end_of(&self, before: &str) -> io::Result<String> {
        let id = Id::parse(before)?;
        match id.journal() {
            Some(name) => Ok(Id::of_journal(id.project, name).1),
            None => self.take(&self.state(id)?.scope),
        }
    }

    /// What lies between two ids from a session's log. A turn that still runs is read as far as it has come.
    pub fn changes(&self, before: &str, after: &str) -> io::Result<Changes> {
        let id = Id::parse(before)?;
        let objects = self.objects(id.project)?;
        let Some(name) = id.journal() else {
            let old = self.state(id)?;
            let mut changes = Changes { is_attributed: false, ..Changes::new(id.project, objects, old.scope.clone()) };
            changes.add(old.changes_to(&self.state(Id::parse(after)?)?))?;
            return Ok(changes);
        };
        let mut journal = self.journal(id.project, name)?;
        if journal.open_work().is_some() {
            self.settle(id.project, name)?;
            journal = self.journal(id.project, name)?;
        }
        Changes::read(&journal, id.project, objects)
    }
}

impl Changes {
    pub(crate) fn new(project: u64, objects: Arc<Objects>, scope: Scope) -> Self {
        let (chains, unclear, left_out, lost) = Default::default();
        Self { project, objects, scope, chains, unclear, left_out, lost, has_repacked: false, is_attributed: true }
    }

    fn read(journal: &Journal, project: u64, objects: Arc<Objects>) -> io::Result<Self> {
        let mut changes = Self::new(project, objects.clone(), journal.header.scope.clone());
        let scope = &journal.header.scope;
        let ours = journal.records.iter().filter(|record| !matches!(record, Record::Outside(_)));
        // The whole state is slow to load, and only git's files need it.
        let needs_state = ours.flat_map(Record::changes).any(|change| layout::locate(scope, &change.path).is_some());
        let mut state = Snapshot { scope: scope.clone(), ..Snapshot::default() };
        if needs_state {
            state = journal.base(&objects)?;
        }
        for record in &journal.records {
            match record {
                Record::Own(own) => changes.add(refs::by_meaning(own, &state, &objects)?)?,
                Record::Unclear(unclear) => {
                    for Change { path, before, after } in refs::by_meaning(unclear, &state, &objects)? {
                        let nodes = [before, after];
                        if !nodes.contains(&Node::LeftOut)
                            && changes.matters(&path, nodes, layout::kind(scope, &path))?
                        {
                            changes.unclear.insert(path, nodes);
                        }
                    }
                }
                _ => {}
            }
            state.apply(record.changes());
        }
        if needs_state {
            let others = OtherCheckouts::find(&state, &objects)?;
            let is_theirs = |path: &Path, after: Node| {
                others.own(&state, path) || (others.has_checked_out(path) && after != Node::Absent)
            };
            changes.chains.retain(|path, chain| !is_theirs(path, net(chain)[1]));
            changes.unclear.retain(|path, [_, after]| !is_theirs(path, *after));
        }
        Ok(changes)
    }

    pub(crate) fn add(&mut self, changes: Vec<Change>) -> io::Result<()> {
        for Change { path, before, after } in changes {
            let kind = layout::kind(&self.scope, &path);
            if before == Node::LeftOut || after == Node::LeftOut {
                if kind.is_none() && !path.ancestors().any(|folder| self.left_out.contains(folder)) {
                    // A file that was moved in from such a place looks the same, and is no loss.
                    let is_made = [false, true].into_iter().any(|is_folder| is_rebuildable(&path, is_folder, true));
                    if before == Node::LeftOut && after.blob().is_none() && !is_made {
                        self.lost.insert(path.clone());
                    }
                    self.left_out.insert(path);
                }
                continue;
            }
            self.has_repacked |= kind == Some(Kind::Object) && before == Node::Absent && is_pack(&path);
            let mut chain = self.chains.remove(&path).unwrap_or_default();
            let before = chain.pop_if(|[_, last]| *last == before).map_or(before, |[first, _]| first);
            if self.matters(&path, [before, after], kind)? {
                chain.push([before, after]);
            }
            if !chain.is_empty() {
                self.chains.insert(path, chain);
            }
        }
        Ok(())
    }

    /// Adds later changes in another work tree of the same repository. Those in one that is gone are left out.
    pub fn include(&mut self, later: Self) {
        if later.project != self.project || !later.scope.project.exists() {
            return;
        }
        for (path, chain) in later.chains {
            let earlier = self.chains.entry(path).or_default();
            // Both recordings see what happens in git's shared folders.
            let new: Vec<_> = chain.into_iter().filter(|link| !earlier.contains(link)).collect();
            earlier.extend(new);
        }
        self.unclear.extend(later.unclear);
        self.left_out.extend(later.left_out);
        self.lost.extend(later.lost);
        self.has_repacked |= later.has_repacked;
        self.scope.other_folders.push(later.scope.project);
        self.scope.hidden.extend(later.scope.hidden);
    }

    fn matters(&self, path: &Path, [before, after]: [Node; 2], kind: Option<Kind>) -> io::Result<bool> {
        let is_only_folder = before.blob().is_none() && after.blob().is_none();
        Ok(match kind {
            _ if before == after => false,
            // The sandbox makes and removes these, so that no command can.
            None if is_only_folder && path.ends_with(".uncut") => false,
            Some(Kind::Other) if is_only_folder && before == Node::Absent && path.ends_with("hooks") => false,
            Some(Kind::Cache) => false,
            Some(Kind::Object) => before != Node::Absent,
            Some(Kind::Lock) => before == Node::Absent,
            Some(Kind::Index) if before.blob().is_some() && after.blob().is_some() => {
                let [old, new] = [before, after].map(|node| self.objects.content(node).map(|it| Index::parse(&it)));
                !old?.zip(new?).is_some_and(|(old, new)| old.has_same_entries(&new))
            }
            _ => true,
        })
    }

    /// The files and symlinks that changed, by absolute path. Git's own are not among them.
    pub fn files(&self) -> Vec<FileChange> {
        let work = self.chains.iter().filter(|(path, _)| layout::locate(&self.scope, path).is_none());
        work.filter_map(|(path, chain)| file_change(path, net(chain))).collect()
    }

    /// The rest in words, such as `git branch main` or `folder src/empty`.
    pub fn others(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        let mut paths = self.chains.iter().peekable();
        while let Some((path, chain)) = paths.next() {
            let [before, after] = net(chain);
            let holds_a_change = paths.peek().is_some_and(|(next, _)| next.starts_with(path));
            let is_only_folder = before.blob().is_none() && after.blob().is_none();
            match layout::locate(&self.scope, path) {
                Some(git) if git.kind == Kind::Object && self.has_repacked => {}
                Some(git) if !is_only_folder || git.name.as_os_str().is_empty() => {
                    names.extend(git.describe(&self.scope))
                }
                // Git cannot work without these.
                Some(git) if before.is_folder() && (git.name == "refs" || git.name == "objects") => {
                    names.extend(git.describe(&self.scope));
                }
                None if is_only_folder && !holds_a_change => {
                    names
                        .insert(format!("folder {}", path.strip_prefix(&self.scope.project).unwrap_or(path).display()));
                }
                _ => {}
            }
        }
        // Nearly every change of git's comes with one of these.
        if names.iter().any(|name| name.starts_with("git ") && !name.starts_with("git reflog")) {
            names.retain(|name| !name.starts_with("git reflog"));
        }
        names.into_iter().collect()
    }

    /// The paths that a killed turn may or may not have changed.
    pub fn unclear(&self) -> Vec<PathBuf> {
        let is_named =
            |path: &&PathBuf| layout::locate(&self.scope, path).is_none_or(|git| git.describe(&self.scope).is_some());
        self.unclear.keys().filter(is_named).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.files().is_empty() && self.others().is_empty() && self.unclear().is_empty() && self.lost.is_empty()
    }

    /// A path in git's folders as a user knows it, such as `git branch main`.
    pub fn git_name(&self, path: &Path) -> Option<String> {
        layout::locate(&self.scope, path)?.describe(&self.scope)
    }
}

fn is_pack(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "pack")
}

/// The first state and the last.
pub(crate) fn net(chain: &Chain) -> [Node; 2] {
    [chain.first().map_or(Node::Absent, |link| link[0]), chain.last().map_or(Node::Absent, |link| link[1])]
}

pub(crate) fn file_change(path: &Path, [before, after]: [Node; 2]) -> Option<FileChange> {
    let kind = match (before.blob(), after.blob()) {
        (None, None) => return None,
        (None, Some(_)) => ChangeKind::Add,
        (Some(_), None) => ChangeKind::Delete,
        (Some(_), Some(_)) => ChangeKind::Update,
    };
    Some(FileChange { path: path.into(), kind })
}
