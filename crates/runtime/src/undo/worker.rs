//! Recording a session's turns, one after another. Every method may block.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use uncut_checkpoint::{Recording, Scope, Store};
use uncut_config::{Config, SandboxMode};
use uncut_protocol::{ChangeKind, FileChange, TurnChanges};

use super::scope::{scope, store};

/// What can be known without waiting for the worker.
#[derive(Default)]
pub struct Flags {
    /// Counts the turns. A scan for an earlier one stops.
    pub turn: AtomicU64,
    /// The turn has done work that could change something.
    pub has_worked: AtomicBool,
    /// Work has outlasted its turn.
    pub has_late_work: AtomicBool,
}

pub struct Worker {
    config: Config,
    run: String,
    flags: Arc<Flags>,
    /// Resolved once, so that a command cannot redirect it with a symlink.
    scope: Scope,
    /// `None` until a turn needs it.
    recording: Option<io::Result<(Store, Recording)>>,
    is_turn_over: bool,
    /// The calls and commands that are at work.
    working: BTreeSet<u64>,
}

impl Worker {
    pub fn new(config: Config, run: String, flags: Arc<Flags>) -> Self {
        Self {
            scope: scope(&config),
            config,
            run,
            flags,
            recording: None,
            is_turn_over: true,
            working: BTreeSet::new(),
        }
    }

    /// A folder that is not known to be a project may be huge, and is only copied when a call needs that.
    pub fn warm_up(&mut self, turn: u64) {
        let is_project = !self.scope.git_folders.is_empty() || store(&self.config).knows(&self.scope);
        if self.is_working() || (is_project && self.config.values.sandbox_mode != SandboxMode::ReadOnly) {
            self.start_turn(turn);
        }
    }

    pub fn checkpoint(&mut self, turn: u64) -> io::Result<String> {
        self.start_turn(turn);
        self.flags.has_worked.fetch_or(self.recording.is_some(), SeqCst);
        self.attempt(|_, recording| Ok(recording.ids()?.0))
    }

    pub fn present(&mut self) -> Option<String> {
        self.recording.as_ref()?;
        self.attempt(|_, recording| recording.present()).ok()
    }

    pub fn begin_work(&mut self, turn: u64, work: u64) {
        if self.recording.is_none() {
            self.start_turn(turn);
        }
        self.working.insert(work);
        self.flags.has_worked.fetch_or(self.recording.is_some() && !self.is_turn_over, SeqCst);
        self.keep_error(Recording::begin_work);
    }

    pub fn end_work(&mut self, work: u64) {
        if !self.working.remove(&work) || !self.working.is_empty() {
            return;
        }
        if self.is_turn_over { self.stop() } else { self.keep_error(Recording::end_work) }
    }

    pub fn is_working(&self) -> bool {
        !self.working.is_empty() && self.recording.is_some()
    }

    pub fn note_activity(&mut self) {
        self.keep_error(Recording::note_activity);
    }

    pub fn cover(&mut self, paths: &[PathBuf]) {
        self.keep_error(|recording| recording.cover(paths));
    }

    pub fn cover_folder(&mut self, folder: &Path) {
        self.keep_error(|recording| recording.cover_folder(folder));
    }

    pub fn changed_git_controls(&mut self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        self.attempt(|_, recording| recording.changed_git_controls()).unwrap_or_default()
    }

    pub fn unrecorded(&self) -> Vec<PathBuf> {
        match &self.recording {
            Some(Ok((_, recording))) => recording.too_large(),
            _ => self.scope.git_folders.clone(),
        }
    }

    pub fn end_turn(&mut self) -> io::Result<TurnChanges> {
        let changes = self.attempt(|store, recording| {
            recording.save()?;
            let (before, after) = recording.ids()?;
            let changes = store.changes(&before, &after)?;
            let (mut files, mut others) = (changes.files(), changes.others());
            for path in changes.lost {
                others.push(format!("{} (no undo can restore it)", path.file_name().unwrap_or_default().display()));
                files.push(FileChange {
                    kind: if path.exists() { ChangeKind::Update } else { ChangeKind::Delete },
                    path,
                });
            }
            Ok(TurnChanges { before, after, files, others })
        });
        self.leave_turn();
        changes
    }

    /// Work that still runs goes on being recorded as this turn's, until the next one starts. Else a command that never
    /// ends would make all that the user does a part of every turn.
    pub fn leave_turn(&mut self) {
        self.is_turn_over = true;
        self.flags.has_late_work.store(!self.working.is_empty(), SeqCst);
        if self.working.is_empty() {
            self.stop();
        }
    }

    pub fn stop(&mut self) {
        self.keep_error(Recording::end_work);
        self.recording = None;
        self.working.clear();
    }

    fn start_turn(&mut self, turn: u64) {
        if !self.is_turn_over {
            return;
        }
        self.stop();
        let (store, is_abandoned) = (store(&self.config), || self.flags.turn.load(SeqCst) != turn);
        match store.record(&self.scope, &self.run, &is_abandoned) {
            _ if is_abandoned() => return,
            recording => self.recording = Some(recording.map(|recording| (store, recording))),
        }
        self.is_turn_over = false;
    }

    /// An error ends the recording of this turn, and is given again from then on.
    fn attempt<T>(&mut self, work: impl FnOnce(&Store, &mut Recording) -> io::Result<T>) -> io::Result<T> {
        let copy = |error: &io::Error| io::Error::other(error.to_string());
        let result = match &mut self.recording {
            Some(Ok((store, recording))) => work(store, recording),
            Some(Err(error)) => return Err(copy(error)),
            None => return Err(io::Error::other("recording was stopped")),
        };
        if let Err(error) = &result {
            self.recording = Some(Err(copy(error)));
        }
        result
    }

    /// The turn's end reports it.
    fn keep_error(&mut self, work: impl FnOnce(&mut Recording) -> io::Result<()>) {
        let _ = self.attempt(|_, recording| work(recording));
    }
}
