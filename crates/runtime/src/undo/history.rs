//! A session's log, read as steps that changed the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uncut_checkpoint::{Changes, Selection, Store};
use uncut_config::usage;
use uncut_session::{Entry, Record};

use crate::sessions;

pub(super) struct History {
    pub turns: usize,
    /// When each of them started.
    starts: Vec<Timestamp>,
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
    /// What sub-agents did in worktrees of their own during a turn. An undo takes that back with it.
    pub in_worktrees: Vec<Step>,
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
        let mut log = uncut_session::records(session)?;
        let records: Vec<_> = log.by_ref().filter(|record| is_about_changes(&record.entry)).collect();
        log.finish()?;
        let is_start = |record: &&Record| matches!(record.entry, Entry::TurnStarted { .. });
        let starts: Vec<_> = records.iter().filter(is_start).map(|record| record.at).collect();
        let mut below = turns_below(session, &starts);
        let recorded = turns_with_checkpoint(&records);

        let (mut turns, mut steps, mut is_same_run) = (0, Vec::<Step>::new(), false);
        for Record { seq, at, entry, .. } in records {
            let open = steps.iter_mut().rfind(|step| step.kind == Kind::Turn).filter(|step| step.after.is_none());
            match entry {
                Entry::TurnStarted { .. } => {
                    (turns, is_same_run) = (turns + 1, false);
                    // A sub-agent that was cut off goes on without any call of this session's.
                    if !recorded.contains(&turns) {
                        let mut others = below.remove(&turns).unwrap_or_default().into_iter();
                        let first = others.next();
                        steps.extend(first.map(|first| Step {
                            seq,
                            turn: turns,
                            in_worktrees: others.collect(),
                            ..first
                        }));
                    }
                }
                Entry::Resumed { .. } | Entry::TurnEnded { .. } => is_same_run = false,
                // A sub-agent's log starts with its parent's, whose turn is still open there.
                Entry::Spawned { .. } => steps.clear(),
                Entry::Checkpoint(before) => {
                    if let Some(killed) = open {
                        killed.after = Some(before.clone());
                    }
                    let in_worktrees = below.remove(&turns).unwrap_or_default();
                    steps.push(Step {
                        before,
                        was_cut_off: true,
                        in_worktrees,
                        ..Step::new(seq, at, turns, Kind::Turn)
                    });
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
        Ok(Self { turns, starts, steps })
    }

    pub fn turn_at(&self, time: Timestamp) -> usize {
        self.starts.partition_point(|start| *start <= time)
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
        let changes = match step.changes_in_all_trees(store) {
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
                step.has_logged_changes
                    || step.changes_in_all_trees(store).map_or(step.was_cut_off, |changes| !changes.is_empty())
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
            in_worktrees: Vec::new(),
        }
    }

    pub fn end(&self, store: &Store) -> io::Result<String> {
        self.after.clone().map_or_else(|| store.end_of(&self.before), Ok)
    }

    pub fn changes(&self, store: &Store) -> io::Result<Changes> {
        store.changes(&self.before, &self.end(store)?)
    }

    fn changes_in_all_trees(&self, store: &Store) -> io::Result<Changes> {
        let mut changes = self.changes(store)?;
        for step in &self.in_worktrees {
            changes.include(step.changes(store)?);
        }
        Ok(changes)
    }
}

fn is_about_changes(entry: &Entry) -> bool {
    use Entry::{Changes, Checkpoint, Resumed, Spawned, TurnEnded, TurnStarted, Unrecorded};
    matches!(
        entry,
        TurnStarted { .. }
            | Resumed { .. }
            | TurnEnded { .. }
            | Spawned { .. }
            | Checkpoint(_)
            | Unrecorded(_)
            | Changes(_)
    )
}

fn turns_with_checkpoint(records: &[Record]) -> BTreeSet<usize> {
    let (mut turn, mut found) = (0, BTreeSet::new());
    for record in records {
        match record.entry {
            Entry::TurnStarted { .. } => turn += 1,
            Entry::Checkpoint(_) => found.extend([turn]),
            _ => {}
        }
    }
    found
}

/// The turns that sub-agents recorded themselves, in order, by the turn of this session that they fell in.
fn turns_below(session: &Path, starts: &[Timestamp]) -> BTreeMap<usize, Vec<Step>> {
    let histories = sessions::below(session).into_iter().filter_map(|folder| History::read(&folder).ok());
    let mut steps: Vec<_> =
        histories.flat_map(|history| history.steps).filter(|step| step.kind == Kind::Turn).collect();
    steps.sort_by_key(|step| step.at);
    let mut by_turn = BTreeMap::<usize, Vec<Step>>::new();
    for step in steps {
        by_turn.entry(starts.partition_point(|start| *start <= step.at)).or_default().push(step);
    }
    by_turn
}
