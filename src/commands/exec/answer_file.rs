//! The file of `-o`. An earlier run's answer must never pass for this one's, even after a kill.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use uncut_config::Config;

/// When this is dropped, the file holds this run's answer or nothing.
pub struct AnswerFile {
    /// `None` once there is nothing left to see to.
    path: Option<PathBuf>,
    /// The task names the file, so the model may need what it holds.
    is_input: bool,
}

impl AnswerFile {
    pub fn new(path: Option<&Path>) -> Self {
        Self { path: path.map(Path::to_owned), is_input: false }
    }

    /// Empties the file now, unless the task may read it.
    pub fn clear_for(&mut self, config: &Config, task: &str) -> anyhow::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut role_texts = config.role.iter().flat_map(|role| role.reads.iter().chain([&role.instructions]));
        self.is_input = task.contains(&*name) || role_texts.any(|text| text.contains(&*name));
        if !self.is_input {
            clear(path).with_context(|| format!("cannot remove the earlier answer in {}", path.display()))?;
            self.path = None;
        }
        Ok(())
    }

    pub fn keep(&mut self) {
        self.path = None;
    }
}

impl Drop for AnswerFile {
    fn drop(&mut self) {
        let Some(path) = self.path.as_ref().filter(|path| path.is_file()) else { return };
        // The run has failed already, and says so.
        if self.is_input {
            let _ = fs::copy(path, path.with_added_extension("previous"));
        }
        let _ = clear(path);
    }
}

/// A device or a pipe holds no answer, and a link's file is emptied in place.
fn clear(path: &Path) -> io::Result<()> {
    let is_stream = path.starts_with("/dev") || path.starts_with("/proc");
    if is_stream || !path.is_file() || (!path.is_symlink() && fs::remove_file(path).is_ok()) {
        return Ok(());
    }
    fs::write(path, "")
}
