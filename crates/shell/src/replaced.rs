//! Tells from its syntax which files a command overwrites.

use std::path::{Path, PathBuf};

use crate::paths::{follow_folders, locate};
use crate::syntax::{RedirectKind, Script, Word};

/// The files that a command fills with text of the model's own, as in `cat > FILE <<EOF`.
pub fn replaced_files(script: &Script, cwd: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    follow_folders(&script.pipelines, &mut Some(cwd.to_owned()), &mut |stage, words, cwd| {
        if let Some("cat" | "echo" | "printf") = words.first().and_then(Word::program) {
            let writes = stage.redirects.iter().filter(|redirect| redirect.kind == RedirectKind::Replace);
            found.extend(writes.filter_map(|redirect| locate(cwd, redirect.target.literal()?)));
        }
    });
    found
}

/// The files that any redirect writes to.
pub fn redirect_targets(script: &Script, cwd: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    follow_folders(&script.pipelines, &mut Some(cwd.to_owned()), &mut |stage, _, cwd| {
        let writes = stage.redirects.iter().filter(|redirect| redirect.kind.writes());
        found.extend(writes.filter_map(|redirect| locate(cwd, redirect.target.literal()?)));
    });
    found
}
