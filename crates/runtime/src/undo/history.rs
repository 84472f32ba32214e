//! A session's turns as changes to the workspace: showing them and taking them back.

use std::path::Path;

use anyhow::{Context, bail};
use uncut_checkpoint::{Difference, RestoreError, Restored, Store};
use uncut_config::usage;
use uncut_protocol::FileChange;
use uncut_session::{Changes, Entry, NoteKind, Session};

use super::names::{describe_change, file_name};

const MAX_NAMED: usize = 50;

#[derive(Clone, Copy)]
pub struct UndoRequest {
    pub turn: Option<usize>,
    pub force: bool,
    pub redo: bool,
}

pub struct Undone {
    pub turn: usize,
    /// What the undo itself did.
    pub files: Vec<FileChange>,
    pub warnings: Vec<String>,
}

/// The work of a turn, an undo or a redo.
struct Step {
    seq: u64,
    turn: usize,
    kind: Kind,
    before: String,
    /// `None` for a turn that was killed or still runs, if no checkpoint has followed.
    after: Option<String>,
    /// `None` if the log does not say.
    changed_files: Option<bool>,
    /// The turn did not record its own end, so its changes cannot be told from the user's.
    was_cut_off: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Turn,
    Undo,
    Redo,
}

struct History {
    turns: usize,
    steps: Vec<Step>,
}

/// What one turn changed, or the net effect of a session and its undos, with warnings. The session may be in use.
pub fn diff(store: &Store, session: &Path, turn: Option<usize>) -> anyhow::Result<(Difference, Vec<String>)> {
    let history = History::read(session)?;
    history.check(turn)?;
    let (mut net, mut warnings) = (Difference::default(), Vec::new());
    for step in history.steps.iter().filter(|step| turn.is_none_or(|n| (step.turn, step.kind) == (n, Kind::Turn))) {
        net.extend(step.difference(store).with_context(|| format!("cannot show turn {}", step.turn))?);
        warnings.extend(step.warning());
    }
    warnings.extend(left_out(&net, Path::new("")).map(|paths| format!("not shown, since {paths}")));
    Ok((net, warnings))
}

/// Takes back a turn's changes, or with `redo` an undo, and tells the model. No turn may be running.
pub fn undo(store: &Store, session: &mut Session, request: UndoRequest) -> anyhow::Result<Undone> {
    close_killed_turn(store, session)?;
    let history = History::read(session.folder())?;
    let (step, cwd) = (history.choose(store, request)?, session.cwd().to_owned());
    let (turn, verb) = (step.turn, if request.redo { "redo" } else { "undo" });
    let Restored { before, after, difference } = match store.restore(&step.before, &step.end(store)?, request.force) {
        Ok(restored) => restored,
        Err(RestoreError::Failed(error)) => bail!("cannot {verb} turn {turn}: {error}"),
        Err(RestoreError::Edited(paths)) => bail!(
            "cannot {verb} turn {turn}, because these were edited since:\n{}\n\
             Nothing was changed. --force overwrites them, and can itself be taken back.",
            list(paths.iter().map(|path| file_name(path, &cwd)))
        ),
    };
    let (files, left_out) = (difference.files(), left_out(&difference, &cwd));
    session.add_changes(Changes { before, after, files: files.clone(), undoes: Some(step.seq) })?;

    let left_out = left_out.map(|paths| format!("not restored, since {paths}"));
    let what = if request.redo { "brought back the undone" } else { "undid the" };
    let note = format!(
        "The user {what} file changes of turn {turn} of {}. That added (A), deleted (D) or modified (M) the files \
         below, so read them again before you rely on them.\n{}{}",
        history.turns,
        list(files.iter().map(|change| describe_change(&change.path, change.kind, &cwd))),
        left_out.as_ref().map_or(String::new(), |paths| format!("\nSome were {paths}")),
    );
    session.add_note(NoteKind::Undo, note)?;
    Ok(Undone { turn, files, warnings: step.warning().into_iter().chain(left_out).collect() })
}

/// Whether a turn has changes that an undo could take back.
pub(crate) fn stands(store: &Store, session: &Path, turn: usize) -> anyhow::Result<bool> {
    let last = History::read(session)?.steps.into_iter().rfind(|step| step.turn == turn);
    Ok(last.filter(|step| step.kind != Kind::Undo).map_or(Ok(false), |step| step.changed_files(store))?)
}

/// Logs the end that the turn never wrote, so that an undo does not count as the turn's own work.
fn close_killed_turn(store: &Store, session: &mut Session) -> anyhow::Result<()> {
    if let Some(step) = History::read(session.folder())?.steps.pop().filter(|step| step.after.is_none()) {
        let after = step.end(store)?;
        let files = store.compare(&step.before, &after)?.files();
        session.add_changes(Changes { before: step.before, after, files, undoes: None })?;
    }
    Ok(())
}

impl History {
    fn read(session: &Path) -> anyhow::Result<Self> {
        let (mut turns, mut steps) = (0, Vec::<Step>::new());
        let (mut records, mut is_same_run) = (uncut_session::records(session)?, false);
        for record in records.by_ref() {
            let (seq, open) = (record.seq, steps.last_mut().filter(|step| step.after.is_none()));
            match record.entry {
                Entry::TurnStarted { .. } => (turns, is_same_run) = (turns + 1, false),
                Entry::Resumed { .. } | Entry::TurnEnded { .. } => is_same_run = false,
                // A sub-agent's log starts with a copy of its parent's, whose turn is still open there.
                Entry::Spawned { .. } => steps.clear(),
                Entry::Checkpoint(before) => {
                    if let Some(killed) = open {
                        killed.after = Some(before.clone());
                    }
                    let (turn, kind) = (turns, Kind::Turn);
                    steps.push(Step { seq, turn, kind, before, after: None, changed_files: None, was_cut_off: true });
                    is_same_run = true;
                }
                Entry::Changes(Changes { before, after, files, undoes: None }) => {
                    if let Some(step) = open.filter(|step| step.before == before) {
                        (step.seq, step.after, step.changed_files) = (seq, Some(after), Some(!files.is_empty()));
                        step.was_cut_off = !is_same_run;
                    }
                }
                Entry::Changes(Changes { before, after, undoes: Some(undone), .. }) => {
                    let Some(undone) = steps.iter().rfind(|step| step.seq == undone) else { continue };
                    let (turn, kind) = (undone.turn, if undone.kind == Kind::Undo { Kind::Redo } else { Kind::Undo });
                    let after = Some(after);
                    steps.push(Step { seq, turn, kind, before, after, changed_files: None, was_cut_off: false });
                }
                _ => {}
            }
        }
        records.finish()?;
        Ok(Self { turns, steps })
    }

    fn check(&self, turn: Option<usize>) -> anyhow::Result<()> {
        match turn {
            Some(turn) if turn > self.turns => Err(usage!("there is no turn {turn}. The session has {}.", self.turns)),
            _ => Ok(()),
        }
    }

    fn choose(&self, store: &Store, UndoRequest { turn, redo, .. }: UndoRequest) -> anyhow::Result<&Step> {
        self.check(turn)?;
        let undo_in_force = |turn| self.steps.iter().rfind(|step| step.turn == turn).filter(|s| s.kind == Kind::Undo);
        for step in self.steps.iter().rev().filter(|step| turn.is_none_or(|turn| turn == step.turn)) {
            let is_chosen = match undo_in_force(step.turn) {
                Some(undo) => redo && undo.seq == step.seq,
                None => !redo && step.kind == Kind::Turn && step.changed_files(store)?,
            };
            if is_chosen {
                return Ok(step);
            }
        }
        match turn {
            None if redo => bail!("there is no undo to take back in this session"),
            None => bail!(
                "there is nothing to undo: no recorded change of this session still stands. Commits and ignored files are not recorded; `uncut diff` names the files."
            ),
            Some(turn) if redo => bail!("turn {turn} is not undone"),
            Some(turn) if undo_in_force(turn).is_some() => {
                bail!("turn {turn} is already undone. --redo brings it back")
            }
            Some(turn) => bail!("turn {turn} changed no recorded file"),
        }
    }
}

impl Step {
    fn end(&self, store: &Store) -> std::io::Result<String> {
        self.after.clone().map_or_else(|| store.take_like(&self.before), Ok)
    }

    fn difference(&self, store: &Store) -> std::io::Result<Difference> {
        store.compare(&self.before, &self.end(store)?)
    }

    fn changed_files(&self, store: &Store) -> std::io::Result<bool> {
        self.changed_files.map_or_else(|| Ok(!self.difference(store)?.files().is_empty()), Ok)
    }

    fn warning(&self) -> Option<String> {
        let turn = self.turn;
        self.was_cut_off.then(|| format!("turn {turn} did not record its end, so later edits count as part of it"))
    }
}

fn left_out(difference: &Difference, cwd: &Path) -> Option<String> {
    let names = difference.left_out.iter().map(|path| file_name(path, cwd));
    (names.len() > 0).then(|| format!("checkpoints leave out ignored, hidden and very large files:\n{}", list(names)))
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().checked_sub(MAX_NAMED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.take(MAX_NAMED).chain(more).map(|item| format!("  {item}")).collect::<Vec<_>>().join("\n")
}
