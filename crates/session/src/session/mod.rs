//! The one writer of a session. Every change is an entry: appended first, then applied.

mod background;
pub(crate) mod compact;
mod handover;
mod nested;
mod open;
mod required;
pub(crate) mod results;
pub(crate) mod rewind;
pub(crate) mod set_aside;
mod setup;
pub(crate) mod spawn;
mod turns;
mod unread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Budget, Fault, FileSource, Goal, Message, Reply, Request, Response};

use crate::error::IoContext;
use crate::log::Log;
use crate::{AsidePurpose, Changes, Entry, Error, NoteKind, Record, Section, State, Store, SummaryRequest};

/// A server that reports an overflow below this size is taken to be at fault, and not to have so small a window.
const MIN_PROVEN_WINDOW: u64 = 8192;

pub struct Session {
    id: String,
    cwd: PathBuf,
    folder: PathBuf,
    log: Log,
    store: Store,
    state: State,
    limits: Limits,
    /// Lowered when the provider refuses a request that the stated window should have held.
    proven_window: u64,
    compaction_limit: u64,
    damage: Vec<String>,
    is_durable: bool,
    files: Option<Arc<dyn FileSource>>,
    /// The files that must be read to their end although the user did not name them.
    required: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// `tool_output_token_limit`, if it is set.
    pub output_tokens: Option<u64>,
    /// The most that one call may store.
    pub output_quota_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { output_tokens: None, output_quota_bytes: 1 << 30 }
    }
}

impl Limits {
    pub fn by_kind(&self) -> crate::OutputLimits {
        crate::OutputLimits::new(self.output_tokens)
    }
}

impl Session {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Sets the folder that later turns are logged as working in.
    pub fn set_cwd(&mut self, cwd: &Path) {
        let cwd = cwd.to_string_lossy();
        if self.cwd != Path::new("") && self.cwd != Path::new(&*cwd) {
            // Without it, the session is only listed under its earlier folder.
            let _ = std::fs::write(self.folder.join(crate::listing::CWD_FILE), &*cwd);
        }
        self.cwd = cwd.into_owned().into();
    }

    /// Notes the project's folder for which the working folder, in a worktree, stands.
    pub fn set_project_cwd(&mut self, folder: &Path) -> Result<(), Error> {
        let file = self.folder.join(crate::listing::PROJECT_CWD_FILE);
        std::fs::write(&file, folder.to_string_lossy().as_bytes()).at("write", &file)
    }

    /// The model's window, or less if an overflow has shown it to be smaller.
    pub fn window(&self) -> u64 {
        self.state.setup().map_or(u64::MAX, |setup| setup.context_window).min(self.proven_window)
    }

    pub fn set_compaction_limit(&mut self, tokens: Option<u64>) {
        self.compaction_limit = tokens.unwrap_or(u64::MAX);
    }

    /// The size of the context at which it is to be compacted.
    pub fn compaction_limit(&self) -> u64 {
        crate::state::compaction_limit(self.window(), self.compaction_limit)
    }

    /// The provider found the current context too large.
    pub fn note_overflow(&mut self) {
        self.proven_window = self.proven_window.min(self.state.context_tokens().max(MIN_PROVEN_WINDOW));
    }

    /// From now on each call is on the disk before it runs, so that not even a lost machine makes it run twice.
    pub fn make_durable(&mut self) -> Result<(), Error> {
        self.is_durable = true;
        // The session's folder names the log, and its parent names the session.
        for folder in self.folder.ancestors().take(2) {
            std::fs::File::open(folder).and_then(|folder| folder.sync_all()).at("sync", &self.folder)?;
        }
        Ok(())
    }

    /// Whether logging a call waits for the disk.
    pub fn is_durable(&self) -> bool {
        self.is_durable
    }

    /// Runs `work`, whose long reads of stored output stop soon after `interrupt` is cancelled.
    ///
    /// Output that was on its way through the gate is still logged, as a notice that says how to read it. A call to
    /// `read_output` or from a script gets an error, and a turn still ends. Other work fails with [`Error::Interrupted`],
    /// and can be done again.
    pub fn interruptible<T>(&mut self, interrupt: CancellationToken, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.store.interrupt.replace(interrupt);
        let result = work(self);
        self.store.interrupt = outer;
        result
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join(crate::log::LOG_FILE)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn request(&self) -> Result<Request, Error> {
        self.state.request().ok_or(Error::NoSetup)
    }

    /// Sets the limits that `budget` names. The others stay as they were.
    pub fn set_budget(&mut self, budget: Budget) -> Result<(), Error> {
        let budget = budget.or(self.state.budget());
        if budget == self.state.budget() { Ok(()) } else { self.append(Entry::Budget(budget)) }
    }

    pub fn set_goal(&mut self, goal: Option<Goal>) -> Result<(), Error> {
        if goal.as_ref() == self.state.goal() { Ok(()) } else { self.append(Entry::Goal { goal }) }
    }

    /// Appends a layer of the prompt if it differs from what the model was last told. Empty text withdraws it.
    pub fn set_context(&mut self, section: Section, text: String) -> Result<(), Error> {
        let current = self.state.context(section);
        if current == text {
            return Ok(());
        }
        let name = match section {
            Section::BasePrompt => "base instructions",
            Section::Permissions => "permissions",
            Section::Mode => "mode instructions",
            Section::DeveloperInstructions => "developer instructions",
            Section::ProjectInstructions => "AGENTS.md instructions",
            Section::Skills => "skills",
            Section::Environment => "environment details",
            Section::Roles => "roles",
            Section::Role => "role instructions",
            Section::Goal => "instructions on the goal",
            Section::McpServers => "MCP servers",
        };
        let lead = match (current, text.as_str()) {
            ("", _) if section != Section::BasePrompt => String::new(),
            (_, "") => format!("The earlier {name} no longer apply."),
            _ => format!("These {name} replace the earlier ones.\n\n"),
        };
        self.append(Entry::Context { section, text, lead })
    }

    pub fn add_user_message(&mut self, message: Message) -> Result<(), Error> {
        self.append(Entry::User(message))
    }

    pub fn add_note(&mut self, kind: NoteKind, text: impl Into<String>) -> Result<(), Error> {
        self.append(Entry::Note { kind, text: text.into() })
    }

    /// Logs a reply, and with it each call, before any of them runs.
    pub fn add_reply(&mut self, response: Response) -> Result<(), Error> {
        let origin = self.state.setup().ok_or(Error::NoSetup)?.origin.clone();
        let Response { parts, stop, usage, request_hash } = response;
        self.append(Entry::Reply { reply: Reply { origin, parts }, stop, usage, request_hash })
    }

    /// Logs the reply to a request for a summary, or with `None` one to an ordinary request that is discarded.
    pub fn add_aside(&mut self, asked: Option<SummaryRequest>, response: &Response) -> Result<(), Error> {
        let purpose = if asked.is_some() { AsidePurpose::Compaction } else { AsidePurpose::Discarded };
        self.append(Entry::Aside { purpose, usage: response.usage, request_hash: response.request_hash.clone(), asked })
    }

    pub fn add_fault(&mut self, fault: &Fault) -> Result<(), Error> {
        self.append(Entry::Fault { kind: fault.kind.clone(), message: fault.message.clone() })
    }

    pub fn add_checkpoint(&mut self, id: String) -> Result<(), Error> {
        self.append(Entry::Checkpoint(id))
    }

    pub fn add_changes(&mut self, changes: Changes) -> Result<(), Error> {
        self.append(Entry::Changes(changes))
    }

    pub fn add_unrecorded(&mut self, reason: String) -> Result<(), Error> {
        self.append(Entry::Unrecorded(reason))
    }

    fn append(&mut self, entry: Entry) -> Result<(), Error> {
        let mut record = Record { seq: self.state.next_seq, at: Timestamp::now(), entry, offset: 0 };
        self.log.append(&mut record)?;
        // A call runs next, and the sender of a delivery may drop its own copy next.
        let is_acted_on =
            matches!(record.entry, Entry::CallStarted { .. } | Entry::NestedCall { .. } | Entry::Delivery { .. });
        if self.is_durable && is_acted_on {
            self.log.sync()?;
        }
        self.state.apply(record);
        Ok(())
    }
}
