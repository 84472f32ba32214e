//! Each file as this agent last saw it, so that it cannot overwrite what another has written since.
//!
//! The copies are in the session, with their secrets masked, and so outlast a resume. One that cannot be kept only means one check fewer.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;
use uncut_protocol::{CallContext, Capture, ToolError};
use uncut_sandbox::{Access, Files};
use uncut_text::secrets::mask;

use crate::support::as_read;

/// No model writes a larger file in one call.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A longer diff may reach the model in part, and so does not count as having read the file.
const MAX_TRUSTED_DIFF_BYTES: usize = 4000;

#[derive(Clone)]
pub(crate) struct SeenFiles(Option<PathBuf>);

/// Notes a file that reached the agent whole without a call. `folder` is where its session keeps the tools' notes.
pub fn note_delivered(folder: PathBuf, real: &Path, content: &[u8]) {
    SeenFiles(Some(folder)).note(real, content);
}

/// Whether this is the file as the agent last saw it.
pub fn has_seen(folder: PathBuf, real: &Path, content: &[u8]) -> bool {
    SeenFiles(Some(folder)).copy(real).is_some_and(|copy| copy == *mask(content))
}

/// A read of a file that has changed since the last one. It may leave out the very change.
pub(crate) struct Reread {
    real: PathBuf,
    content: Vec<u8>,
}

impl SeenFiles {
    pub fn of(context: &CallContext) -> Self {
        Self(context.output.notes_folder())
    }

    /// Called ahead of the read, so that a change in between counts as unseen.
    pub fn begin_read(&self, files: &Files, path: &Path) -> Option<Reread> {
        let (real, content) = read(files, path)?;
        match self.copy(&real) {
            None => self.note(&real, &content),
            Some(copy) if copy != content => return Some(Reread { real, content }),
            Some(_) => {}
        }
        None
    }

    /// A short output counts only once the agent has been told of the change, since it may read in parts.
    pub fn end_read(&self, Reread { real, content }: Reread, output: &dyn Capture) {
        let was_told = self.told_mark(&real).is_some_and(|mark| fs::remove_file(mark).is_ok());
        let whole_bytes = as_read(&content).len();
        let read_bytes = output.path().metadata().map_or(0, |file| file.len());
        if was_told || read_bytes >= whole_bytes as u64 {
            self.note(&real, &content);
        }
    }

    pub fn note_written(&self, files: &Files, path: &Path) {
        if let Some((real, content)) = read(files, path) {
            self.note(&real, &content);
        }
    }

    /// An edit of some lines shows the agent nothing new about the others.
    pub fn note_edit(&self, real: &Path, before: &[u8], after: &[u8]) {
        if self.copy(real).is_some_and(|copy| copy == *mask(before)) {
            self.note(real, after);
        }
    }

    pub fn note(&self, real: &Path, content: &[u8]) {
        let Some((folder, place)) = self.0.as_ref().zip(self.place(real)) else { return };
        // A fork may share the old copy.
        let _ = fs::remove_file(&place);
        if content.len() as u64 > MAX_FILE_BYTES
            || fs::create_dir_all(folder).and_then(|()| fs::write(&place, mask(content))).is_err()
        {
            let _ = fs::remove_file(place);
        }
    }

    pub fn check_path(&self, files: &Files, path: &Path) -> Result<(), ToolError> {
        read(files, path).map_or(Ok(()), |(real, content)| self.check(&real, &content))
    }

    /// Fails, with the difference, if the agent last saw something other than `now`.
    pub fn check(&self, real: &Path, now: &[u8]) -> Result<(), ToolError> {
        let now = &*mask(now);
        let Some(copy) = self.copy(real).filter(|copy| copy != now) else { return Ok(()) };
        let (old, new) = (uncut_text::decode(&copy), uncut_text::decode(now));
        let diff =
            TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new).unified_diff().to_string();
        let mut next = "Read it again, or edit only your own lines.";
        if diff.len() <= MAX_TRUSTED_DIFF_BYTES {
            self.note(real, now);
            next = "Keep these changes in what you write, or edit only your own lines.";
        } else if let Some(mark) = self.told_mark(real) {
            let _ = fs::write(mark, "");
        }
        Err(ToolError(format!("Not written: {} has changed since you read it. {next}\n{diff}", real.display())))
    }

    /// The content of every file that the agent has seen.
    pub fn copies(&self) -> impl Iterator<Item = Vec<u8>> {
        let entries = self.0.iter().flat_map(fs::read_dir).flatten();
        entries.filter_map(|entry| fs::read(entry.ok()?.path()).ok())
    }

    fn copy(&self, real: &Path) -> Option<Vec<u8>> {
        fs::read(self.place(real)?).ok()
    }

    fn told_mark(&self, real: &Path) -> Option<PathBuf> {
        Some(self.place(real)?.with_extension("told"))
    }

    fn place(&self, real: &Path) -> Option<PathBuf> {
        let name = xxhash_rust::xxh3::xxh3_128(real.as_os_str().as_encoded_bytes());
        Some(self.0.as_ref()?.join(format!("{name:032x}")))
    }
}

fn read(files: &Files, path: &Path) -> Option<(PathBuf, Vec<u8>)> {
    let location = files.locate(path, Access::Read).ok()?;
    let file = location.open(Access::Read).ok()?;
    let len = Some(file.metadata().ok()?.len()).filter(|len| *len <= MAX_FILE_BYTES)?;
    let mut content = Vec::with_capacity(len as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some((location.path().to_owned(), mask(&content).into_owned()))
}
