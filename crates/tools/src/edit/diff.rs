//! Staged steps as a unified diff, for the user to see or approve.

use std::path::Path;
use std::time::{Duration, Instant};

use similar::TextDiff;
use uncut_text::secrets;

use super::commit::{Action, Step, on_disk};
use crate::support::as_read;

/// Past it, a diff is still right but no longer the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

/// All that would be written, for whoever approves it.
pub(super) fn exact(steps: &[Step]) -> String {
    unified(steps, |content| String::from_utf8_lossy(&as_read(content)).into_owned())
}

/// Each file is masked whole, since a hunk may hold only a part of a secret.
pub(super) fn masked(steps: &[Step]) -> String {
    unified(steps, |content| String::from_utf8_lossy(&secrets::mask(&as_read(content))).into_owned())
}

/// Paths are real ones, so that a symlink cannot disguise where an edit lands.
fn unified(steps: &[Step], text_of: fn(&[u8]) -> String) -> String {
    let mut diff = String::new();
    let (nothing, deadline) = (Path::new("/dev/null"), Instant::now() + MAX_DIFF_TIME);
    let mut add = |from: &Path, to: &Path, before: &[u8], after: &[u8]| {
        let (before, after) = (text_of(before), text_of(after));
        let lines = TextDiff::configure().deadline(deadline).diff_lines(&*before, &*after);
        diff += &format!("--- {}\n+++ {}\n{}", from.display(), to.display(), lines.unified_diff());
    };
    for Step { location, action, .. } in steps {
        let path = location.path();
        match action {
            Action::Create(content) => add(nothing, path, b"", content),
            Action::Rewrite { before, after, .. } => add(path, path, before, after),
            Action::Remove => add(path, nothing, &on_disk(location), b""),
            Action::MoveTo(target) => add(path, target.path(), b"", b""),
        }
    }
    diff
}
