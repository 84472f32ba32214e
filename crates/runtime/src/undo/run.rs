//! Taking changes back, and telling the log and the model.

use std::path::Path;

use anyhow::{anyhow, bail};
use uncut_checkpoint::Store;
use uncut_session::{Changes, NoteKind, Session};

use super::history::{History, Kind};
use super::names::list;
use super::plan::{UndoPlan, job};

/// Clears up after a turn or an undo that was killed. It comes before a plan that is to be run. No turn may be running.
pub fn recover(store: &Store, session: &mut Session) -> anyhow::Result<()> {
    let history = History::read(session.folder())?;
    let job = job(session.folder(), &history);
    for step in history.steps.iter().filter(|step| step.kind == Kind::Turn) {
        store.roll_back_unfinished(&step.before, &job)?;
    }
    // Without an end in the log, the undo could count as the turn's own work.
    if let Some(step) = history.steps.last().filter(|step| step.kind == Kind::Turn && step.after.is_none()) {
        let (before, after) = (step.before.clone(), step.end(store)?);
        let changes = store.changes(&before, &after)?;
        let (files, others) = (changes.files(), changes.others());
        session.add_changes(Changes { before, after, files, others, ..Changes::default() })?;
    }
    Ok(())
}

impl UndoPlan {
    pub fn run(&self, store: &Store, session: &mut Session) -> anyhow::Result<()> {
        if let Some(obstacle) = &self.obstacle {
            bail!("{obstacle}");
        }
        let Self { turn, turns, plan, request, .. } = self;
        let (verb, what) = if request.redo { ("redo", "brought back the undone") } else { ("undo", "undid the") };
        let (before, after) =
            store.restore(plan, &self.job).map_err(|error| anyhow!("cannot {verb} turn {turn}: {error}"))?;
        let (files, others, only) = (plan.effect.files(), plan.effect.others(), request.paths.clone());
        session.add_changes(Changes { before, after, files, others, only, undoes: Some(self.undoes) })?;

        let mut note = format!(
            "The user {what} changes of turn {turn} of {turns}{}. That added (A), deleted (D) or modified (M) what is \
             listed below, so read it again before you rely on it.\n{}",
            if request.paths.is_empty() { "" } else { " to some files" },
            list(self.lines.iter().cloned()),
        );
        if !plan.effect.left_out.is_empty() {
            let paths = plan.effect.left_out.iter().map(|path| path.display().to_string());
            note += &format!("\nThese are not recorded, and stay as they are:\n{}", list(paths));
        }
        Ok(session.add_note(NoteKind::Undo, note)?)
    }
}

/// Whether a turn has changes that an undo would have to take back.
pub(crate) fn stands(store: &Store, session: &Path, turn: usize) -> anyhow::Result<bool> {
    let history = History::read(session)?;
    for step in history.steps.iter().filter(|step| step.turn == turn) {
        match step.kind {
            Kind::Unrecorded(_) => return Ok(true),
            Kind::Turn if history.standing(store, step)?.is_some() => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}
