//! `about.json` in a session's folder: what a list shows of it, and the settings that it goes on with.
//!
//! None of it changes a request, and a list cannot read every log, so it is kept beside the log.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use uncut_config::Choices;
use uncut_session::Listing;

use crate::json_file;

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
        json_file::read(&session.join(FILE)).ok().flatten().unwrap_or_default()
    }

    /// What a list calls the session: its name, or else its first request.
    pub fn title(&self, listing: &Listing) -> Option<String> {
        self.name.clone().or_else(|| listing.first_request())
    }

    pub(crate) fn save(&self, session: &Path) -> io::Result<()> {
        json_file::save(&session.join(FILE), self)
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
