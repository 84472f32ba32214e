//! Following one turn: what changes while its work runs is its own, and the rest is not.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};

use crate::error::at_path;
use crate::format;
use crate::git::layout;
use crate::hashing::hash_from_hex;
use crate::id::{Id, State, project_key};
use crate::journal::{Journal, JournalWriter, Record};
use crate::objects::{IsAbandoned, Objects};
use crate::scope::Scope;
use crate::snapshot::{Change, Hash, Node, Snapshot};
use crate::store::{Store, create_private};
use crate::tracker::Tracker;

/// Up to here, the stored snapshot stays in use and each journal lists what differs from it. Those files are read anew
/// for each turn.
const MAX_STALE_FILES: usize = 100;
const MAX_STALE_BYTES: u64 = 4 << 20;

pub struct Recording {
    tracker: Tracker,
    project: u64,
    name: u128,
    journal_path: PathBuf,
    run: String,
    run_file: PathBuf,
    base: Hash,
    /// What differs from `base`, until there is a journal to hold it.
    since_base: Vec<Change>,
    journal: Option<JournalWriter>,
    /// When the journal was made, by the clock of the file systems.
    started: Option<SystemTime>,
    is_working: bool,
}

impl Store {
    /// Brings the store up to date with the workspace, and starts to watch that. Stops soon after `is_abandoned` says so.
    ///
    /// `run` is a file name that no other process uses. See [`Store::run_file`].
    pub fn record(&self, scope: &Scope, run: &str, is_abandoned: &(dyn Fn() -> bool + Sync)) -> io::Result<Recording> {
        let project = project_key(scope.main_folder());
        self.settle_killed_runs(project);
        let (tracker, stored) = self.look_at(scope, is_abandoned)?;
        let (base, since_base) = match stored.filter(|(_, stored)| is_fresh(stored, &tracker.state)) {
            Some((hash, stored)) => (hash, stored.changes_to(&tracker.state)),
            None => (save_as_latest(&tracker, is_abandoned)?, Vec::new()),
        };
        let mut name = [0; 16];
        SystemRandom::new().fill(&mut name).map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let name = u128::from_le_bytes(name);
        Ok(Recording {
            tracker,
            project,
            name,
            journal_path: self.journal_path(project, name),
            run: run.to_owned(),
            run_file: self.run_file(run),
            base,
            since_base,
            journal: None,
            started: None,
            is_working: false,
        })
    }

    /// Stores the files as they are now, and returns an id for that state.
    pub fn take(&self, scope: &Scope) -> io::Result<String> {
        let hash = save_as_latest(&self.look_at(scope, &|| false)?.0, &|| false)?;
        Ok(Id { project: project_key(scope.main_folder()), state: State::Snapshot(hash) }.to_string())
    }

    /// Also returns the project's latest snapshot, which tells what need not be read again.
    fn look_at(&self, scope: &Scope, is_abandoned: IsAbandoned) -> io::Result<(Tracker, Option<(Hash, Snapshot)>)> {
        let mut latest = None;
        let (tracker, stored) = Tracker::start(scope, self.limits, is_abandoned, || {
            let objects = self.create_project(project_key(scope.main_folder()))?;
            // Losing it costs only time.
            let (hash, snapshot) = load_latest(&objects, scope).unzip();
            latest = hash;
            Ok((objects, snapshot.unwrap_or_default()))
        })?;
        Ok((tracker, latest.map(|hash| (hash, stored))))
    }
}

impl Recording {
    /// The ids of the workspace before the turn and after it. From now on, the turn is in the store.
    pub fn ids(&mut self) -> io::Result<(String, String)> {
        self.journal()?;
        Ok(Id::of_journal(self.project, self.name))
    }

    /// The id of the workspace as it is now.
    pub fn present(&mut self) -> io::Result<String> {
        let seen =
            if self.is_working { Record::Own(self.own_changes()?) } else { Record::Outside(self.tracker.look()?) };
        self.journal()?.append(&[seen])?;
        let count = Journal::read(&self.journal_path)?.records.len();
        Ok(Id { project: self.project, state: State::Within(self.name, count) }.to_string())
    }

    /// What changes from now on is the turn's.
    pub fn begin_work(&mut self) -> io::Result<()> {
        if !self.is_working {
            let outside = self.tracker.look()?;
            self.journal()?.append(&[Record::Outside(outside), Record::Opened])?;
            self.is_working = true;
        }
        Ok(())
    }

    pub fn end_work(&mut self) -> io::Result<()> {
        if self.is_working {
            let own = self.own_changes()?;
            self.journal()?.append(&[Record::Own(own), Record::Closed])?;
            self.is_working = false;
        }
        Ok(())
    }

    /// Notes where the work has been so far, in case of a kill. It reads no file, and can be called often.
    pub fn note_activity(&mut self) -> io::Result<()> {
        let touched = self.tracker.take_events();
        if self.is_working && !touched.is_empty() {
            self.journal()?.append(&[Record::Touched(touched)])?;
        }
        Ok(())
    }

    /// Records these files too, ahead of a change to them, even if they are ignored or elsewhere.
    pub fn cover(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        let found = self.tracker.cover(paths)?;
        self.journal()?.append(&[Record::Outside(found)])
    }

    pub fn cover_folder(&mut self, folder: &Path) -> io::Result<()> {
        let found = self.tracker.cover_folder(folder)?;
        self.journal()?.append(&[Record::Outside(found)])
    }

    /// The hooks and settings of any repository that the work has changed since the last look, each with what it held.
    pub fn changed_git_controls(&mut self) -> io::Result<Vec<(PathBuf, Option<Vec<u8>>)>> {
        if !self.is_working {
            return Ok(Vec::new());
        }
        let (own, mut controls) = (self.own_changes()?, Vec::new());
        let Tracker { state, objects, .. } = &self.tracker;
        let is_control = |path: &Path| layout::locate(&state.scope, path).is_some_and(|git| git.names_programs());
        for Change { path, before, after } in &own {
            // A whole repository that has only moved names nothing new.
            let is_moved = || own.iter().any(|other| other.before == *after && is_control(&other.path));
            if is_control(path) && after.blob().is_some() && *before != Node::LeftOut && !is_moved() {
                controls.push((path.clone(), before.blob().map(|_| objects.content(*before)).transpose()?));
            }
        }
        self.journal()?.append(&[Record::Own(own)])?;
        Ok(controls)
    }

    /// Puts all that the turn has changed so far on the disk. Work that is running goes on being recorded.
    pub fn save(&mut self) -> io::Result<()> {
        if self.is_working {
            let own = self.own_changes()?;
            self.journal()?.append(&[Record::Own(own)])?;
        }
        self.journal()?.sync()
    }

    /// The ignored files and folders that are too large to record, and cannot be built again.
    pub fn too_large(&self) -> Vec<PathBuf> {
        self.tracker.too_large()
    }

    fn own_changes(&mut self) -> io::Result<Vec<Change>> {
        let mut changes = self.tracker.look()?;
        for change in &mut changes {
            if change.before == Node::Absent && change.after.blob().is_some() && self.was_moved_in(&change.path) {
                change.before = Node::LeftOut;
            }
        }
        Ok(changes)
    }

    /// Whether a file that looks new is older than the turn, and came from a place that is not recorded. It is then the
    /// only copy, and an undo must not delete it.
    fn was_moved_in(&self, path: &Path) -> bool {
        let Ok(file) = path.symlink_metadata() else { return false };
        let is_older = file.created().ok().zip(self.started).is_some_and(|(created, started)| created < started);
        is_older
            && file.nlink() == 1
            && !self.tracker.departed.contains(&file.ino())
            && layout::locate(&self.tracker.state.scope, path).is_none()
    }

    fn journal(&mut self) -> io::Result<&mut JournalWriter> {
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => self.create_journal()?,
        };
        Ok(self.journal.insert(journal))
    }

    fn create_journal(&mut self) -> io::Result<JournalWriter> {
        let scope = &self.tracker.state.scope;
        let mut journal = JournalWriter::create(&self.journal_path, scope, Some(self.base), &self.run)?;
        self.started = journal.metadata()?.created().ok();
        journal.append(&[Record::Outside(std::mem::take(&mut self.since_base))])?;
        create_private(self.run_file.parent().unwrap_or(&self.run_file))?;
        fs::write(&self.run_file, Id::of_journal(self.project, self.name).0).map_err(at_path(&self.run_file))?;
        Ok(journal)
    }
}

impl Drop for Recording {
    /// With work still open, this is as good as a kill, and the next user of the store finds the rest.
    fn drop(&mut self) {
        if self.journal.is_some() && !self.is_working {
            let _ = fs::remove_file(&self.run_file);
        }
    }
}

/// Whether the stored snapshot is close enough to the present to stay in use.
fn is_fresh(stored: &Snapshot, present: &Snapshot) -> bool {
    let stale = present.entries.iter().filter(|(path, entry)| stored.entries.get(*path) != Some(entry));
    let sizes: Vec<_> = stale.map(|(_, entry)| entry.stamp.map_or(0, |stamp| stamp.size)).collect();
    let gone = (stored.entries.len() + sizes.len()).saturating_sub(present.entries.len());
    sizes.len().max(gone) <= MAX_STALE_FILES && sizes.iter().sum::<u64>() <= MAX_STALE_BYTES
}

fn latest_pointer(objects: &Objects, scope: &Scope) -> PathBuf {
    objects.folder.join(format!("latest-{:016x}", project_key(&scope.project)))
}

fn load_latest(objects: &Objects, scope: &Scope) -> Option<(Hash, Snapshot)> {
    let hash = hash_from_hex(fs::read(latest_pointer(objects, scope)).ok()?)?;
    Some((hash, format::load(objects, &hash).ok()?))
}

fn save_as_latest(Tracker { state, objects, .. }: &Tracker, is_abandoned: IsAbandoned) -> io::Result<Hash> {
    let batch = objects.write(is_abandoned)?;
    let (hash, pointer) = (format::save(state, &batch)?, latest_pointer(objects, &state.scope));
    fs::write(&pointer, hex::encode(hash)).map_err(at_path(&pointer))?;
    Ok(hash)
}
