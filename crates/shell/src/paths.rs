//! The paths that a command names.

use std::path::{Component, Path, PathBuf};

use crate::syntax::{Body, Pipeline, Stage, Word};

/// Joins without asking the file system, as `cd` does.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in folder.join(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            _ => resolved.push(component),
        }
    }
    resolved
}

/// Like [`resolve`], for a working folder that may not be known.
pub(crate) fn locate(cwd: Option<&Path>, path: &str) -> Option<PathBuf> {
    let folder = if path.starts_with('/') { Path::new("/") } else { cwd? };
    Some(resolve(folder, path))
}

type Visit<'a> = dyn FnMut(&Stage, &[Word], Option<&Path>) + 'a;

/// Gives `visit` each simple command with its words and the folder that it runs in. `cwd` is `None` once it cannot be known.
pub(crate) fn follow_folders(pipelines: &[Pipeline], cwd: &mut Option<PathBuf>, visit: &mut Visit) {
    for stage in pipelines.iter().flat_map(|pipeline| &pipeline.stages) {
        match &stage.body {
            Body::Subshell(body) => follow_folders(body, &mut cwd.clone(), visit),
            Body::Group(body) | Body::Control { body, .. } => follow_folders(body, cwd, visit),
            Body::Simple(simple) => match simple.words.first().and_then(Word::program) {
                Some("cd" | "pushd" | "popd") => {
                    let folder = simple.words[1..].last().and_then(Word::literal).filter(|folder| *folder != "-");
                    *cwd = folder.and_then(|folder| locate(cwd.as_deref(), folder));
                }
                _ => visit(stage, &simple.words, cwd.as_deref()),
            },
        }
    }
}
