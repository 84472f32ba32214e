//! Finding logs, and reading many at once.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{fs, thread};

use jiff::Timestamp;

use crate::label::shorten;
use crate::{Agent, Prices, Session, codex, own};

/// Codex keeps these beside its sessions.
const NOT_LOGS: [&str; 2] = ["history.jsonl", "session_index.jsonl"];

/// The logs at or under `roots`, each once. A folder that cannot be listed is given too, so that it is reported.
pub fn find<'a>(roots: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let roots = roots.into_iter().map(|root| own_folder(root).unwrap_or(root));
    let roots = roots.map(|root| root.canonicalize().unwrap_or_else(|_| root.to_owned()));
    let (mut folders, mut logs): (Vec<_>, Vec<_>) = roots.partition(|root| root.is_dir());
    while let Some(folder) = folders.pop() {
        let is_session = ["log.jsonl", "log.jsonl.zst"].iter().any(|name| folder.join(name).exists());
        let Some(entries) = fs::read_dir(&folder).ok().filter(|_| !is_session) else {
            logs.push(folder);
            continue;
        };
        for entry in entries.flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            // A link to a folder is not followed, since it may lead in a circle.
            if kind.is_dir() {
                folders.push(path);
            } else if is_log_name(&path) && kind.is_file() {
                logs.push(path);
            } else if is_log_name(&path) && path.is_file() {
                logs.push(path.canonicalize().unwrap_or(path));
            }
        }
    }
    logs.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    // If a log is there both plain and compressed, the plain one counts.
    logs.dedup_by(|next, kept| next == kept || *next == kept.with_added_extension("zst"));
    logs
}

fn is_log_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")) && !NOT_LOGS.contains(&&*name)
}

/// Chooses whole sessions.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// The session began at or after this.
    pub since: Option<Timestamp>,
    /// The session began before this.
    pub until: Option<Timestamp>,
    /// Its folder is at or under this one. A relative path may stand anywhere in its folder's.
    pub project: Option<PathBuf>,
    /// It used a model of this name, or of a name that starts with this before a `*`.
    pub model: Option<String>,
}

impl Filter {
    /// A file that could not be read always passes, so that it is reported.
    fn passes(&self, session: &Session) -> bool {
        let in_project = |wanted: &PathBuf| {
            session
                .project
                .as_ref()
                .is_some_and(|folder| Path::new(folder).ancestors().any(|above| above.ends_with(wanted)))
        };
        let used = |wanted: &String| {
            let is_wanted =
                |model: &str| wanted.strip_suffix('*').map_or(model == wanted, |start| model.starts_with(start));
            session.models.iter().any(|model| is_wanted(model))
        };
        session.agent == Agent::Unknown
            || self.since.is_none_or(|since| session.started.is_some_and(|start| start >= since))
                && self.until.is_none_or(|until| session.started.is_some_and(|start| start < until))
                && self.project.as_ref().is_none_or(in_project)
                && self.model.as_ref().is_none_or(used)
    }
}

/// Reads `logs` on every core, and calls `progress` after each. Of a session it keeps only what a report shows.
pub fn scan(logs: &[PathBuf], filter: &Filter, prices: Prices, progress: &(dyn Fn() + Sync)) -> Vec<Session> {
    let (next, sessions) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(logs.len())));
    let work = || {
        while let Some(log) = logs.get(next.fetch_add(1, Ordering::Relaxed)) {
            let mut session = read(log, prices);
            if filter.passes(&session) {
                session.outputs = Vec::new();
                session.prompts = session.prompts.first().map(|first| vec![shorten(first)]).unwrap_or_default();
                // A clone drops the spare capacity, which would add up over thousands of sessions.
                let session = session.clone();
                sessions.lock().unwrap_or_else(PoisonError::into_inner).push(session);
            }
            progress();
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(logs.len()) {
            scope.spawn(work);
        }
        work();
    });
    sessions.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Reads a Codex log, or an uncut session's folder or log. Whatever cannot be read is named in [`Session::problems`].
pub fn read(path: &Path, prices: Prices) -> Session {
    match own_folder(path) {
        Some(folder) => own::read(folder),
        None => codex::read(path, prices),
    }
}

/// The folder of the uncut session that `path` names.
fn own_folder(path: &Path) -> Option<&Path> {
    let is_log = path.ends_with("log.jsonl") || path.ends_with("log.jsonl.zst");
    if is_log { path.parent() } else { path.is_dir().then_some(path) }
}
