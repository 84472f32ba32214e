//! A session's log, read as steps that changed the workspace.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uncut_checkpoint::{Changes, Selection, Store};
use uncut_config::usage;
use uncut_session::{Entry, Record};

pub(super) struct History {
    pub turns: usize,
    pub steps: Vec<Step>,
}

/// The work of a turn, an undo or a redo.
pub(super) struct Step {
    pub seq: u64,
    pub at: Timestamp,
    pub turn: usize,
    pub kind: Kind,
    pub before: String,
    /// `None` for a turn that was killed or still runs, if no checkpoint has followed.
    pub after: Option<String>,
    /// The log says that it changed something. If it does not, the store may know better.
    has_logged_changes: bool,
    /// The turn did not log its own end.
    pub was_cut_off: bool,
    /// The paths that an undo was limited to.
    only: Vec<PathBuf>,
    /// An undo that a redo has taken back.
    is_redone: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Turn,
    /// All or the rest of a turn, with the reason.
    Unrecorded(String),
    Undo,
    Redo,
}

/// What a command looks for among a project's sessions.
#[derive(Clone, Copy)]
pub enum Wanted {
    Change,
    /// One that is not undone.
    StandingChange,
    /// One that is not redone.
    Undo,
}

impl History {
    pub fn read(session: &Path) -> anyhow::Result<Self> {
        let (mut turns, mut steps) = (0, Vec::<Step>::new());
        let (mut records, mut is_same_run) = (uncut_session::records(session)?, false);
        for Record { seq, at, entry, .. } in records.by_ref() {
            let open = steps.iter_mut().rfind(|step| step.kind == Kind::Turn).filter(|step| step.after.is_none());
            match entry {
                Entry::TurnStarted { .. } => (turns, is_same_run) = (turns + 1, false),
                Entry::Resumed { .. } | Entry::TurnEnded { .. } => is_same_run = false,
                // A sub-agent's log starts with its parent's, whose turn is still open there.
                Entry::Spawned { .. } => steps.clear(),
                Entry::Checkpoint(before) => {
                    if let Some(killed) = open {
                        killed.after = Some(before.clone());
                    }
                    steps.push(Step { before, was_cut_off: true, ..Step::new(seq, at, turns, Kind::Turn) });
                    is_same_run = true;
                }
                Entry::Unrecorded(reason) => steps.push(Step::new(seq, at, turns, Kind::Unrecorded(reason))),
                Entry::Changes(uncut_session::Changes { before, after, files, others, undoes: None, .. }) => {
                    if let Some(step) = open.filter(|step| step.before == before) {
                        (step.seq, step.at, step.after, step.was_cut_off) = (seq, at, Some(after), !is_same_run);
                        step.has_logged_changes = !files.is_empty() || !others.is_empty();
                    }
                }
                Entry::Changes(uncut_session::Changes { before, after, only, undoes: Some(undone), .. }) => {
                    let Some(undone) = steps.iter_mut().rfind(|step| step.seq == undone) else { continue };
                    undone.is_redone = undone.kind == Kind::Undo;
                    let step = Step::new(seq, at, undone.turn, if undone.is_redone { Kind::Redo } else { Kind::Undo });
                    steps.push(Step { before, after: Some(after), only, has_logged_changes: true, ..step });
                }
                _ => {}
            }
        }
        records.finish()?;
        Ok(Self { turns, steps })
    }

    pub fn check(&self, turn: Option<usize>) -> anyhow::Result<()> {
        match turn {
            Some(turn) if turn > self.turns => Err(usage!("there is no turn {turn}. The session has {}.", self.turns)),
            _ => Ok(()),
        }
    }

    /// The undos that no redo has taken back, the latest first.
    pub fn undos(&self, turn: Option<usize>) -> impl Iterator<Item = &Step> {
        let is_in_force = |step: &&Step| step.kind == Kind::Undo && !step.is_redone;
        self.steps.iter().rev().filter(is_in_force).filter(move |step| turn.is_none_or(|turn| turn == step.turn))
    }

    /// A turn's changes that are not undone. `None` if there are none.
    pub fn standing(&self, store: &Store, step: &Step) -> io::Result<Option<Changes>> {
        if self.undos(Some(step.turn)).any(|undo| undo.only.is_empty()) {
            return Ok(None);
        }
        let except = self.undos(Some(step.turn)).flat_map(|undo| undo.only.clone()).collect();
        let changes = match step.changes(store) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !step.was_cut_off && !step.has_logged_changes => {
                return Ok(None);
            }
            changes => changes?,
        };
        Ok(Some(changes.select(&Selection { except, ..Selection::default() })).filter(|changes| !changes.is_empty()))
    }

    /// When the session last did something that is wanted, or may have.
    pub fn last(&self, store: &Store, wanted: Wanted) -> Option<Timestamp> {
        let is_wanted = |step: &&Step| match (wanted, &step.kind) {
            (Wanted::Undo, kind) => *kind == Kind::Undo && !step.is_redone,
            (_, Kind::Unrecorded(_)) => true,
            (Wanted::StandingChange, kind) => *kind == Kind::Turn && !matches!(self.standing(store, step), Ok(None)),
            (Wanted::Change, _) => {
                step.has_logged_changes || step.changes(store).map_or(step.was_cut_off, |changes| !changes.is_empty())
            }
        };
        self.steps.iter().rfind(is_wanted).map(|step| step.at)
    }
}

impl Step {
    fn new(seq: u64, at: Timestamp, turn: usize, kind: Kind) -> Self {
        let (before, after, only) = Default::default();
        Self {
            seq,
            at,
            turn,
            kind,
            before,
            after,
            only,
            has_logged_changes: false,
            was_cut_off: false,
            is_redone: false,
        }
    }

    pub fn end(&self, store: &Store) -> io::Result<String> {
        self.after.clone().map_or_else(|| store.end_of(&self.before), Ok)
    }

    pub fn changes(&self, store: &Store) -> io::Result<Changes> {
        store.changes(&self.before, &self.end(store)?)
    }
}
