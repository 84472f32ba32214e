//! The sessions in a folder.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::archive::PACKED_LOG_FILE;
use crate::error::IoContext;
use crate::log::LOG_FILE;
use crate::{Entry, Error, records};

/// The header, the setup, the prompt's layers and the first request all come within this many, even after changes of
/// settings.
const OPENING_RECORDS: usize = 128;
/// There only if the session has moved to another folder. The log says so too, but a list cannot read every log whole.
pub(crate) const CWD_FILE: &str = "cwd";
/// There only if the session works in a worktree.
pub(crate) const PROJECT_CWD_FILE: &str = "project-cwd";

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Listing {
    pub id: String,
    pub folder: PathBuf,
    pub modified: SystemTime,
    pub compressed: bool,
}

/// The sessions under `parent`, the last one written first. No log is opened.
pub fn list(parent: &Path) -> Result<Vec<Listing>, Error> {
    let entries = match parent.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.at("list", parent)?,
    };
    let mut listings: Vec<_> = entries.filter_map(|entry| Listing::of(entry.ok()?.path())).collect();
    listings.sort_by(|a, b| Reverse((a.modified, &a.id)).cmp(&Reverse((b.modified, &b.id))));
    Ok(listings)
}

/// For a session that works in a worktree, the project's folder for which its own stands.
pub fn project_cwd(session: &Path) -> Option<PathBuf> {
    std::fs::read_to_string(session.join(PROJECT_CWD_FILE)).ok().map(PathBuf::from)
}

impl Listing {
    /// `None` if `folder` holds no session.
    pub fn of(folder: PathBuf) -> Option<Self> {
        let plain = folder.join(LOG_FILE).metadata();
        let compressed = plain.is_err();
        let modified = plain.or_else(|_| folder.join(PACKED_LOG_FILE).metadata()).ok()?.modified().ok()?;
        Some(Self { id: folder.file_name()?.to_str()?.to_owned(), folder, modified, compressed })
    }

    /// The folder that the session last worked in.
    pub fn cwd(&self) -> Option<PathBuf> {
        std::fs::read_to_string(self.folder.join(CWD_FILE)).ok().map(PathBuf::from).or_else(|| self.first_cwd())
    }

    /// The same, or if that is in a worktree, the project's folder for which it stands.
    pub fn project_cwd(&self) -> Option<PathBuf> {
        project_cwd(&self.folder).or_else(|| self.cwd())
    }

    fn first_cwd(&self) -> Option<PathBuf> {
        self.opening().find_map(|entry| match entry {
            Entry::Start(header) => Some(header.cwd),
            Entry::TurnStarted { cwd } => Some(cwd),
            _ => None,
        })
    }

    pub fn first_request(&self) -> Option<String> {
        self.opening().find_map(|entry| match entry {
            Entry::User(message) => Some(message.text),
            _ => None,
        })
    }

    fn opening(&self) -> impl Iterator<Item = Entry> {
        records(&self.folder).into_iter().flatten().take(OPENING_RECORDS).map(|record| record.entry)
    }
}
