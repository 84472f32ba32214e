//! Finding logs, and reading many at once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{fs, thread};

use jiff::Timestamp;

use crate::chat::IsOwn;
use crate::label::shorten;
use crate::{Agent, Prices, Session, claude, codex, format, own, pi};

/// Codex and Claude Code keep these beside their sessions.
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
    let is_workflow_journal = name == "journal.jsonl" && path.iter().any(|part| part == "workflows");
    (name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")) && !NOT_LOGS.contains(&&*name) && !is_workflow_journal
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
    let mut by_log = on_every_core(logs.len(), &|index| {
        let sessions = read_for_report(&logs[index], prices, &|_| true);
        progress();
        sessions
    });
    // A fork's log starts with a copy of its source's. Each record counts once, so a log with copies is read again.
    let owners = owners_of_records(&by_log);
    let is_own = |index: usize, id: u64| owners.get(&id).is_none_or(|owner| *owner == index);
    let has_copies =
        |index: &usize| by_log[*index].iter().flat_map(|session| &session.record_ids).any(|id| !is_own(*index, *id));
    let forks: Vec<_> = (0..logs.len()).filter(has_copies).collect();
    let again =
        on_every_core(forks.len(), &|fork| read_for_report(&logs[forks[fork]], prices, &|id| is_own(forks[fork], id)));
    for (index, sessions) in forks.iter().zip(again) {
        by_log[*index] = sessions;
    }
    let sessions = by_log.into_iter().flatten().filter(|session| filter.passes(session));
    sessions.map(|session| Session { record_ids: Vec::new(), ..session }).collect()
}

/// The index of the log in which each record counts: the one that began first. A copy's usage may be zeroed.
fn owners_of_records(by_log: &[Vec<Session>]) -> HashMap<u64, usize> {
    let mut sessions: Vec<_> = by_log
        .iter()
        .zip(0..)
        .flat_map(|(sessions, index)| sessions.iter().map(move |session| (session, index)))
        .collect();
    let first_request =
        |session: &Session| session.requests.first().and_then(|request| request.at).unwrap_or(Timestamp::MAX);
    sessions.sort_by_key(|(session, _)| (session.started, first_request(session), session.ended));
    let mut owners = HashMap::new();
    for (session, index) in sessions {
        for id in &session.record_ids {
            owners.entry(*id).or_insert(index);
        }
    }
    owners
}

fn on_every_core(count: usize, read: &(dyn Fn(usize) -> Vec<Session> + Sync)) -> Vec<Vec<Session>> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(vec![Vec::new(); count]));
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < count
        {
            let sessions = read(index);
            results.lock().unwrap_or_else(PoisonError::into_inner)[index] = sessions;
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(count) {
            scope.spawn(work);
        }
        work();
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
}

fn read_for_report(path: &Path, prices: Prices, is_own: IsOwn) -> Vec<Session> {
    let mut sessions = read_all(path, prices, is_own);
    for session in &mut sessions {
        session.outputs = Vec::new();
        session.prompts = session.prompts.first().map(|first| vec![shorten(first)]).unwrap_or_default();
    }
    // A clone drops the spare capacity, which would add up over thousands of sessions.
    sessions.clone()
}

/// Reads any agent's log, or an uncut session's folder. Whatever cannot be read is named in [`Session::problems`].
pub fn read(path: &Path, prices: Prices) -> Session {
    let empty = || Session { problems: vec!["it holds no message".into()], ..Session::unknown(path) };
    read_all(path, prices, &|_| true).into_iter().next().unwrap_or_else(empty)
}

fn read_all(path: &Path, prices: Prices, is_own: IsOwn) -> Vec<Session> {
    if let Some(folder) = own_folder(path) {
        return vec![own::read(folder)];
    }
    match format::agent_of(path) {
        Ok(Agent::ClaudeCode) => claude::read(path, prices, is_own),
        Ok(Agent::Pi) => pi::read(path, prices, is_own).into_iter().collect(),
        Ok(_) => vec![codex::read(path, prices)],
        Err(problems) => vec![Session { problems, ..Session::unknown(path) }],
    }
}

/// The folder of the uncut session that `path` names.
fn own_folder(path: &Path) -> Option<&Path> {
    let is_log = path.ends_with("log.jsonl") || path.ends_with("log.jsonl.zst");
    if is_log { path.parent() } else { path.is_dir().then_some(path) }
}
