//! The files that a session follows until they are read to their end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_protocol::FileSource;
use uncut_sandbox::{Access, Files};

use crate::file_text::{MAX_HELD_BYTES, held, is_binary};
use crate::notebook;

/// Shows a session the workspace's files as `read_file` shows them to the model.
pub struct FileTextSource(pub Arc<Files>);

impl FileSource for FileTextSource {
    fn text(&self, path: &str) -> Option<Vec<u8>> {
        let path = Path::new(path);
        if let Some(notebook) = notebook::read(&self.0, path) {
            return Some(notebook.view.into_bytes());
        }
        held(&self.0, path, MAX_HELD_BYTES).filter(|text| !is_binary(text))
    }

    fn real_path(&self, path: &str) -> Option<PathBuf> {
        let location = self.0.locate(Path::new(path), Access::Read).ok()?;
        location.path().is_file().then(|| location.path().to_owned())
    }
}
