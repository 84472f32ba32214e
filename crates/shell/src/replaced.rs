//! Tells from its syntax which files a command overwrites.

use std::path::{Path, PathBuf};

use crate::paths::resolve;
use crate::syntax::{Body, Pipeline, RedirectKind, Script, Word};

/// The files that a command fills with text of the model's own, as in `cat > FILE <<EOF`.
pub fn replaced_files(script: &Script, cwd: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    collect(&script.pipelines, &mut Some(cwd.to_owned()), &mut found);
    found
}

/// `cwd` is `None` once it cannot be known.
fn collect(pipelines: &[Pipeline], cwd: &mut Option<PathBuf>, found: &mut Vec<PathBuf>) {
    for stage in pipelines.iter().flat_map(|pipeline| &pipeline.stages) {
        match &stage.body {
            Body::Subshell(body) => collect(body, &mut cwd.clone(), found),
            Body::Group(body) | Body::Control { body, .. } => collect(body, cwd, found),
            Body::Simple(simple) => match simple.words.first().and_then(Word::program) {
                Some("cd" | "pushd" | "popd") => {
                    let folder = simple.words[1..].last().and_then(Word::literal).filter(|folder| *folder != "-");
                    *cwd = folder.and_then(|folder| locate(cwd.as_deref(), folder));
                }
                Some("cat" | "echo" | "printf") => {
                    let writes = stage.redirects.iter().filter(|redirect| redirect.kind == RedirectKind::Replace);
                    let targets = writes.filter_map(|redirect| redirect.target.literal());
                    found.extend(targets.filter_map(|target| locate(cwd.as_deref(), target)));
                }
                _ => {}
            },
        }
    }
}

fn locate(cwd: Option<&Path>, path: &str) -> Option<PathBuf> {
    let folder = if path.starts_with('/') { Path::new("/") } else { cwd? };
    Some(resolve(folder, path))
}
