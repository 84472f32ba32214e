//! Choosing what an undo takes back, and saying what that would do.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use uncut_checkpoint::{Changes, Plan, Selection, Store};
use uncut_config::usage;

use super::history::{History, Kind, Step};
use super::names::{cut_off_warning, describe_change, file_name, left_out, path_list};

#[derive(Clone, Default)]
pub struct UndoRequest {
    pub turn: Option<usize>,
    /// Only these files and folders, by absolute path.
    pub paths: Vec<PathBuf>,
    pub force: bool,
    pub redo: bool,
}

/// An undo or redo that has not changed anything yet.
pub struct UndoPlan {
    pub turn: usize,
    /// What it does, as in `M src/main.rs` or `git branch main`.
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    /// Why it cannot be run without `force`.
    pub obstacle: Option<String>,
    pub(super) plan: Plan,
    pub(super) request: UndoRequest,
    /// The `seq` of the record that it takes back.
    pub(super) undoes: u64,
    pub(super) turns: usize,
    pub(super) job: String,
}

/// Changes nothing. The session may be in use. Paths are named as seen from `cwd`.
pub fn plan(store: &Store, session: &Path, request: UndoRequest, cwd: &Path) -> anyhow::Result<UndoPlan> {
    let history = History::read(session)?;
    history.check(request.turn)?;
    let (step, changes) = if request.redo {
        choose_undo(store, &history, request.turn)?
    } else {
        choose_turn(store, &history, &request, cwd)?
    };
    let (turn, verb) = (step.turn, if request.redo { "redo" } else { "undo" });
    let start = history.steps.iter().find(|other| other.turn == turn && other.kind == Kind::Turn).unwrap_or(step);
    let plan =
        store.plan(&changes, &start.before, request.force).with_context(|| format!("cannot {verb} turn {turn}"))?;

    let mut lines = Vec::new();
    for change in plan.effect.files() {
        let remark = if plan.merged.contains(&change.path) { " (keeps the edits by others)" } else { "" };
        lines.push(format!("{}{remark}", describe_change(&change.path, change.kind, cwd)));
    }
    lines.extend(plan.effect.others());
    if lines.is_empty() && !plan.changes_nothing() {
        lines.push("git objects".into());
    }

    let mut warnings = Vec::from_iter(cut_off_warning(step, &changes));
    warnings.extend(left_out(&changes.left_out, cwd).map(|paths| format!("not restored, since {paths}")));
    if !request.force && !changes.unclear().is_empty() {
        warnings.push(format!(
            "turn {turn} was killed, and these may have been changed after that, so they stay. `uncut undo --turn {turn} \
             --force` takes them back too:\n{}",
            path_list(&changes, &changes.unclear(), cwd)
        ));
    }
    if let Some(reason) = why_unrecorded(&history, turn) {
        warnings.push(format!("only the start of turn {turn} is recorded: {reason}"));
    }
    if plan.changes_nothing() && plan.conflicts.is_empty() {
        let why = if warnings.is_empty() { "its files are that way already".into() } else { warnings.join("\n") };
        bail!(
            "to {verb} turn {turn} would change nothing, so nothing was done. --turn N names another. The reason: {why}"
        );
    }
    let obstacle = (!request.force && !plan.conflicts.is_empty()).then(|| {
        format!(
            "cannot {verb} turn {turn}, because these were edited since:\n{}\n\
             Nothing was changed. --force, or `/undo force` in the interface, overwrites them, and can itself be taken back.",
            path_list(&changes, &plan.conflicts, cwd)
        )
    });
    let (undoes, turns, job) = (step.seq, history.turns, job(session, &history));
    Ok(UndoPlan { turn, lines, warnings, obstacle, plan, request, undoes, turns, job })
}

/// A name for the session's next undo, which stays the same if that is killed.
pub(super) fn job(session: &Path, history: &History) -> String {
    let last = history.steps.last().map(|step| (step.seq, step.at));
    format!("{} {last:?}", session.file_name().unwrap_or_default().display())
}

fn choose_undo<'a>(store: &Store, history: &'a History, turn: Option<usize>) -> anyhow::Result<(&'a Step, Changes)> {
    match (history.undos(turn).next(), turn) {
        (Some(undo), _) => Ok((undo, undo.changes(store).with_context(|| format!("cannot redo turn {}", undo.turn))?)),
        (None, Some(turn)) => bail!("turn {turn} is not undone"),
        (None, None) => bail!("there is no undo to take back in this session"),
    }
}

fn choose_turn<'a>(
    store: &Store,
    history: &'a History,
    UndoRequest { turn, paths, force, .. }: &UndoRequest,
    cwd: &Path,
) -> anyhow::Result<(&'a Step, Changes)> {
    let only = |paths: Vec<PathBuf>| Selection { only: paths, except: Vec::new() };
    for step in history.steps.iter().rev().filter(|step| turn.is_none_or(|turn| turn == step.turn)) {
        let number = step.turn;
        if let Kind::Unrecorded(reason) = &step.kind
            && turn.is_none()
        {
            bail!(
                "turn {number} cannot be undone, since it is not recorded: {reason}. --turn N takes back an earlier one."
            );
        }
        if step.kind != Kind::Turn {
            continue;
        }
        match history.standing(store, step).with_context(|| format!("cannot undo turn {number}"))? {
            Some(changes) if paths.is_empty() || paths.iter().any(|path| changes.touches(path)) => {
                if let Some(other) = paths.iter().find(|path| !changes.touches(path)) {
                    let other = file_name(other, cwd);
                    return Err(usage!(
                        "turn {number} has no change to {other} that still stands. Undo that one by itself."
                    ));
                }
                return Ok((step, changes.select(&only(paths.clone()))));
            }
            None if *force && turn.is_some() && paths.is_empty() => {
                let changes = step.changes(store)?;
                if !changes.unclear().is_empty() {
                    let unclear = only(changes.unclear());
                    return Ok((step, changes.select(&unclear)));
                }
            }
            _ => {}
        }
    }
    match (turn, paths.first()) {
        (Some(turn), _) if let Some(reason) = why_unrecorded(history, *turn) => {
            bail!("turn {turn} cannot be undone, since it is not recorded: {reason}")
        }
        (_, Some(path)) => Err(usage!(
            "{} is no session, and no path with a change that still stands. `uncut diff --stat` lists those.",
            file_name(path, cwd)
        )),
        (None, _) => bail!("there is nothing to undo: no change of this session still stands"),
        (Some(turn), _) if history.undos(Some(*turn)).next().is_some() => {
            bail!("turn {turn} is already undone. --redo brings it back")
        }
        (Some(turn), _) => bail!("turn {turn} changed no recorded file"),
    }
}

fn why_unrecorded(history: &History, turn: usize) -> Option<&str> {
    history.steps.iter().find_map(|step| match &step.kind {
        Kind::Unrecorded(reason) if step.turn == turn => Some(reason.as_str()),
        _ => None,
    })
}
