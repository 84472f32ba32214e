//! `about.json` in a session's folder: what a list shows of it, and the settings that it goes on with.
//!
//! None of it changes a request, and a list cannot read every log, so it is kept beside the log.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use uncut_config::Choices;

const FILE: &str = "about.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub name: Option<String>,
    /// The git branch at the end of the last turn.
    pub branch: Option<String>,
    /// How the last turn ended, as [`TurnEnd::outcome`](uncut_protocol::TurnEnd::outcome) gives it.
    pub outcome: Option<String>,
    pub choices: Choices,
}

impl About {
    /// Empty for a session that has no such file.
    pub fn of(session: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(session.join(FILE)).unwrap_or_default()).unwrap_or_default()
    }

    pub(crate) fn save(&self, session: &Path) -> io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(session)?;
        new.write_all(&serde_json::to_vec(self)?)?;
        new.persist(session.join(FILE))?;
        Ok(())
    }
}

/// Read from git's own file, since starting git would slow each turn's end.
pub(crate) fn branch_at(work_tree: &Path) -> Option<String> {
    let read = |path: &Path| uncut_config::input_file::read_text(Some(path).filter(|path| path.is_file())?, 4096).ok();
    let dot_git = work_tree.join(".git");
    let linked = read(&dot_git).and_then(|link| Some(work_tree.join(link.strip_prefix("gitdir:")?.trim())));
    let head = read(&linked.unwrap_or(dot_git).join("HEAD"))?;
    // A repository with reftables keeps a placeholder there.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
}
