//! Describes to the gate a command that prints both a document and a log, such as `cat plan.md; pytest`.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use uncut_protocol::Mixed;
use uncut_sandbox::{Access, Files};
use uncut_shell::{Part, Source};

use super::glob;

const MAX_TOTAL_BYTES: u64 = 64 << 20;

#[derive(Debug)]
struct MixedCommand {
    files: Files,
    parts: Vec<Part>,
}

/// `None` unless `parts` has both kinds.
pub fn describe(files: Files, parts: &[Part]) -> Option<Arc<dyn Mixed>> {
    if parts.iter().all(Part::is_document) || !parts.iter().any(Part::is_document) {
        return None;
    }
    Some(Arc::new(MixedCommand { files, parts: parts.to_vec() }))
}

/// The contents of those of the files and patterns that can be read. `None` if they are too large to hold.
pub fn read_files(files: &Files, paths: &[PathBuf]) -> Option<Vec<Vec<u8>>> {
    let (mut contents, mut left) = (Vec::new(), MAX_TOTAL_BYTES);
    for path in paths.iter().flat_map(|path| glob::expand(path)) {
        let Ok(file) = files.locate(&path, Access::Read).and_then(|place| place.open(Access::Read)) else { continue };
        let (len, mut content) = (file.metadata().ok()?.len(), Vec::new());
        left = left.checked_sub(len)?;
        file.take(len).read_to_end(&mut content).ok()?;
        contents.push(uncut_text::secrets::mask(&content).into_owned());
    }
    Some(contents)
}

impl Mixed for MixedCommand {
    fn files(&self) -> Option<Vec<Vec<u8>>> {
        let of_files = self.parts.iter().filter(|part| part.is_document() && !is_diff(part));
        let paths: Vec<PathBuf> = of_files.map(|part| Some(part.verbatim_source()?.into())).collect::<Option<_>>()?;
        // The command may have removed a file after printing it.
        let are_there = paths.iter().all(|path| glob::expand(path).iter().any(|path| path.exists()));
        read_files(&self.files, &paths).filter(|_| are_there)
    }

    fn prints_diff(&self) -> bool {
        self.parts.iter().any(is_diff)
    }

    fn ends_in_log(&self) -> bool {
        self.parts.last().is_some_and(|part| !part.is_document())
    }
}

fn is_diff(part: &Part) -> bool {
    part.source == Source::OtherDocument && ["git", "gh", "diff"].contains(&part.name.as_str())
}
