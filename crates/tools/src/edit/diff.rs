//! Staged steps as a unified diff, for the user to see or approve.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::TextDiff;
use uncut_sandbox::Access;

use super::commit::{Action, Step, read_whole};

/// Past it, a diff is still right but no longer the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

/// Paths are real ones, so that a symlink cannot disguise where an edit lands.
pub(super) fn describe(steps: &[Step]) -> (Vec<PathBuf>, String) {
    let (mut paths, mut diff) = (Vec::<PathBuf>::new(), String::new());
    let (nothing, deadline) = (Path::new("/dev/null"), Instant::now() + MAX_DIFF_TIME);
    let mut add = |from: &Path, to: &Path, before: &[u8], after: &[u8]| {
        let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(after));
        let lines = TextDiff::configure().deadline(deadline).diff_lines(&*before, &*after);
        diff += &format!("--- {}\n+++ {}\n{}", from.display(), to.display(), lines.unified_diff());
    };
    for Step { location, action, .. } in steps {
        let path = location.path();
        paths.push(path.to_owned());
        match action {
            Action::Create(content) => add(nothing, path, b"", content),
            Action::Rewrite { before, after, .. } => add(path, path, before, after),
            Action::Remove => {
                // A symlink or a huge file is shown by name alone.
                let content = location.open(Access::Read).and_then(|file| read_whole(&file));
                add(path, nothing, &content.unwrap_or_default(), b"");
            }
            Action::MoveTo(target) => {
                paths.push(target.path().to_owned());
                add(path, target.path(), b"", b"");
            }
        }
    }
    paths.sort();
    paths.dedup();
    (paths, diff)
}
