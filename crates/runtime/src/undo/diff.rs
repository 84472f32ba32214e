//! Showing what a turn or a session changed.

use std::path::Path;

use anyhow::Context;
use uncut_checkpoint::{Difference, Store};

use super::history::{History, Kind};
use super::names::{cut_off_warning, left_out, path_list};

/// What one turn changed, or the net effect of a session and its undos, with warnings. The session may be in use.
pub fn diff(store: &Store, session: &Path, turn: Option<usize>) -> anyhow::Result<(Difference, Vec<String>)> {
    let history = History::read(session)?;
    history.check(turn)?;
    let (mut net, mut warnings) = (Difference::default(), Vec::new());
    for step in &history.steps {
        let (number, is_turn) = (step.turn, step.kind == Kind::Turn);
        match &step.kind {
            _ if turn.is_some_and(|turn| turn != number) => {}
            Kind::Unrecorded(reason) => warnings.push(format!("turn {number} is not recorded: {reason}")),
            Kind::Undo | Kind::Redo if turn.is_some() => {}
            _ => {
                let changes = step.changes(store).with_context(|| format!("cannot show turn {number}"))?;
                net.extend(&changes)?;
                warnings.extend(cut_off_warning(step, &changes));
                let is_shown = is_turn && (turn.is_some() || history.undos(Some(number)).next().is_none());
                if is_shown && !changes.others().is_empty() {
                    warnings.push(format!("turn {number} also changed {}", changes.others().join(", ")));
                }
                if is_shown && !step.in_worktrees.is_empty() {
                    warnings.push(format!(
                        "in turn {number}, sub-agents worked in worktrees. `uncut worktrees diff NAME` shows one"
                    ));
                }
                if is_shown && !changes.unclear().is_empty() {
                    let paths = path_list(&changes, &changes.unclear(), Path::new(""));
                    warnings
                        .push(format!("not shown, since the killed turn {number} may not have changed them:\n{paths}"));
                }
            }
        }
    }
    warnings.extend(left_out(&net.left_out, Path::new("")).map(|paths| format!("not shown, since {paths}")));
    Ok((net, warnings))
}
