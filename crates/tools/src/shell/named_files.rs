//! Gives the files that a command replaces or prints the checks and notes that the file tools give theirs.

use std::path::PathBuf;

use uncut_protocol::{CallContext, Capture, ToolError};
use uncut_sandbox::Files;

use super::glob;
use super::permit::Proposal;
use crate::edit::encoding;
use crate::seen::{Reread, SeenFiles};

const MAX_NOTED_FILES: usize = 64;

pub struct NamedFiles {
    seen: SeenFiles,
    replaced: Vec<PathBuf>,
    rereads: Vec<Reread>,
}

impl NamedFiles {
    /// Fails if the command would overwrite what the model has not seen. `printed` may hold patterns.
    pub fn before_run(
        files: &Files,
        proposal: &Proposal,
        printed: &[PathBuf],
        context: &CallContext,
    ) -> Result<Self, ToolError> {
        let seen = SeenFiles::of(context);
        let replaced = uncut_shell::replaced_files(proposal.script, proposal.cwd);
        for path in &replaced {
            seen.check_path(files, path)?;
            encoding::check_command(files, path, proposal.command)?;
        }
        let mut rereads = Vec::new();
        for path in printed.iter().flat_map(|path| glob::expand(path)).take(MAX_NOTED_FILES) {
            rereads.extend(seen.begin_read(files, &path));
        }
        Ok(Self { seen, replaced, rereads })
    }

    pub fn after_run(self, files: &Files, output: &dyn Capture) {
        for reread in self.rereads {
            self.seen.end_read(reread, output);
        }
        for path in &self.replaced {
            self.seen.note_written(files, path);
        }
    }
}
