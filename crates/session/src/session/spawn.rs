//! A sub-agent's session. Its id is its parent's, a `+` and its task's name, so the tree needs no index.

use std::path::{Path, PathBuf};

use uncut_protocol::ToolError;

use super::{Limits, Session};
use crate::error::IoContext;
use crate::log::Lock;
use crate::{Entry, Error, archive, reader};

const SEPARATOR: char = '+';

/// The id of the session that spawned this one.
pub fn parent_id(id: &str) -> Option<&str> {
    id.rsplit_once(SEPARATOR).map(|(parent, _)| parent)
}

pub fn child_folder(parent: &Path, task: &str) -> PathBuf {
    let mut folder = parent.as_os_str().to_owned();
    folder.push(format!("{SEPARATOR}{task}"));
    folder.into()
}

impl Session {
    /// Starts a child of the session in `parent`. One that `forks` extends the parent's history, and takes over none of
    /// its spending, commands or unread documents. `files` is the id of the workspace's present state.
    pub fn spawn(
        parent: &Path,
        task: &str,
        forks: bool,
        cwd: &Path,
        files: Option<String>,
        limits: Limits,
    ) -> Result<Self, Error> {
        let (folder, from) = (child_folder(parent, task), super::open::name_of(parent));
        let mut session = if forks {
            super::open::make_folder(&folder)?;
            let lock = Lock::take(&folder)?;
            archive::fork(parent, &folder).at("copy", parent)?;
            let mut session = Self::assemble(lock, folder.clone(), reader::load(&folder)?.state, limits)?;
            session.append(Entry::Forked { from: from.clone() })?;
            session.cwd = cwd.to_string_lossy().into_owned().into();
            let _ = std::fs::write(folder.join(crate::listing::CWD_FILE), cwd.to_string_lossy().as_bytes());
            session
        } else {
            Self::create_in(folder, cwd, limits)?
        };
        while let Some((call, _)) = session.state.history.open_calls.front().cloned() {
            let not_ours = ToolError("This call belongs to the agent that spawned you, which gets its result.".into());
            session.finish_call(&call, session.store.create().id(), Err(not_ours))?;
        }
        session.append(Entry::Spawned { parent: from, files })?;
        Ok(session)
    }
}
