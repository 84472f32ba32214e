//! Finding the log that the user means, and reading one of uncut's.

use std::path::{Path, PathBuf};

use anyhow::bail;
use uncut_audit::Agent;
use uncut_config::Config;
use uncut_config::usage;
use uncut_runtime::sessions;
use uncut_session::{Entry, FORMAT_VERSION, Listing, Record, State};

use crate::print::terminal;

pub enum Log {
    Own(OwnLog),
    /// Any other file, which is taken for Codex's.
    Codex(PathBuf),
}

pub struct OwnLog {
    pub path: PathBuf,
}

impl Log {
    /// `name` is a path, or else an id or its start.
    pub fn find(config: &Config, name: &Path) -> anyhow::Result<Self> {
        if name.is_file() {
            let is_own = uncut_session::records_in(name)?.next().is_some();
            return Ok(if is_own { Self::Own(OwnLog { path: name.to_owned() }) } else { Self::Codex(name.to_owned()) });
        }
        if let Some(log) = name.canonicalize().ok().and_then(OwnLog::in_folder) {
            return Ok(Self::Own(log));
        }
        let neither = || {
            let name = name.display();
            usage!("{name} is neither a log nor a session's folder. `uncut sessions --all` lists the ids.")
        };
        let id = name.to_str().filter(|id| !id.contains('/') && !name.is_dir()).ok_or_else(neither)?;
        OwnLog::in_folder(sessions::find(config, Some(id), true)?).map(Self::Own).ok_or_else(neither)
    }
}

impl OwnLog {
    pub fn in_folder(folder: PathBuf) -> Option<Self> {
        let Listing { folder, compressed, .. } = Listing::of(folder)?;
        Some(Self { path: folder.join(if compressed { "log.jsonl.zst" } else { "log.jsonl" }) })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Shows `visit` each record, with the state just ahead of it. Returns the number of damaged lines.
    pub fn fold(&self, mut visit: impl FnMut(&State, &Record)) -> anyhow::Result<usize> {
        let (mut records, mut state) = (uncut_session::records_in(&self.path)?, State::default());
        for record in records.by_ref() {
            if matches!(&record.entry, Entry::Start(header) if header.format > FORMAT_VERSION) {
                bail!("{} was written by a newer uncut. Upgrade to replay it.", self.path.display());
            }
            visit(&state, &record);
            state.apply(record);
        }
        let damaged = records.finish()?.len();
        if damaged > 0 {
            terminal::warn(&format!("damaged lines in {}, left out: {damaged}", self.path.display()));
        }
        Ok(damaged)
    }
}

/// What the audit makes of a log, Codex's or uncut's.
pub fn audited(config: &Config, path: &Path) -> anyhow::Result<uncut_audit::Session> {
    let session = uncut_audit::read(path, &|provider, model| crate::commands::audit::billing(config, provider, model));
    if matches!(session.agent, Agent::ClaudeCode | Agent::Pi) {
        return Err(usage!(
            "{} is a log of {}'s, which cannot be replayed. `uncut audit` reads it.",
            path.display(),
            session.agent.name()
        ));
    } else if session.agent == Agent::Unknown {
        let problems = session.problems.join("; ");
        return Err(usage!("{} cannot be read as a log of uncut's or Codex's: {problems}", path.display()));
    }
    for problem in &session.problems {
        terminal::warn(&format!("{}: {problem}", path.display()));
    }
    Ok(session)
}
