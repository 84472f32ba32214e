//! Noticing that a command would delete what no undo can bring back.

use std::path::{Path, PathBuf};

use uncut_protocol::Work;
use uncut_shell::Deletion;
use uncut_shell::syntax::Script;

use super::glob;

/// The reason to ask first, if there is one.
pub async fn question(script: &Script, cwd: &Path, work: &Work) -> Option<String> {
    let mut deletions = uncut_shell::deletions(script, cwd);
    deletions.extend(uncut_shell::replaced_files(script, cwd).into_iter().map(Deletion::Path));
    if deletions.is_empty() {
        return None;
    }
    let lost =
        work.unrecorded().await.into_iter().find(|path| deletions.iter().any(|deletion| hits(deletion, path)))?;
    let name = lost.strip_prefix(cwd).unwrap_or(&lost).display();
    Some(format!("it would delete from {name}, which is not recorded, so no undo could bring that back"))
}

fn hits(deletion: &Deletion, unrecorded: &Path) -> bool {
    let overlaps = |path: &PathBuf| path.exists() && (path.starts_with(unrecorded) || unrecorded.starts_with(path));
    match deletion {
        Deletion::Path(pattern) => glob::expand(pattern).iter().any(overlaps),
        Deletion::Ignored(pattern) => !unrecorded.ends_with(".git") && glob::expand(pattern).iter().any(overlaps),
        Deletion::GitState => unrecorded.ends_with(".git"),
    }
}
