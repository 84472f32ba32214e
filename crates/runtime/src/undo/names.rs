//! Changed files, as people and the model read them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use uncut_checkpoint::Changes;
use uncut_protocol::ChangeKind;

use super::history::Step;

const MAX_NAMED: usize = 50;

/// As in `M src/main.rs`.
pub fn describe_change(path: &Path, kind: ChangeKind, cwd: &Path) -> String {
    let letter = match kind {
        ChangeKind::Add => 'A',
        ChangeKind::Delete => 'D',
        ChangeKind::Update => 'M',
    };
    format!("{letter} {}", file_name(path, cwd))
}

/// On one line, and relative to `cwd` if it is inside.
pub fn file_name(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().replace('\n', "\\n")
}

/// One indented line each, and no more than can be taken in.
pub(crate) fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().checked_sub(MAX_NAMED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.take(MAX_NAMED).chain(more).map(|item| format!("  {item}")).collect::<Vec<_>>().join("\n")
}

/// A list in which git's files have the names that users know.
pub(super) fn path_list(changes: &Changes, paths: &[PathBuf], cwd: &Path) -> String {
    let name = |path: &PathBuf| changes.git_name(path).unwrap_or_else(|| file_name(path, cwd));
    list(paths.iter().map(name).collect::<BTreeSet<_>>().into_iter())
}

pub(super) fn left_out(paths: &BTreeSet<PathBuf>, cwd: &Path) -> Option<String> {
    let names = list(paths.iter().map(|path| file_name(path, cwd)));
    let reason = "they are build output, dependencies or large ignored files, or were moved in from such a place";
    (!paths.is_empty()).then(|| format!("{reason}:\n{names}"))
}

pub(super) fn cut_off_warning(step: &Step, changes: &Changes) -> Option<String> {
    let warning = format!("turn {} did not record its end, so later edits count as part of it", step.turn);
    (step.was_cut_off && !changes.is_attributed).then_some(warning)
}
