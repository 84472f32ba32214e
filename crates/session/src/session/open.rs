//! Starting, resuming and forking a session.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use uncut_protocol::OutputId;

use super::{Limits, Session};
use crate::error::IoContext;
use crate::inherited::Parts;
use crate::log::{LOG_FILE, Lock, Log};
use crate::reader::{self, Loaded};
use crate::store::{OUTPUTS_FOLDER, Stored};
use crate::{Entry, Error, FORMAT_VERSION, Header, Listing, State, Store, archive, space};

const UNCUT_VERSION: &str = env!("CARGO_PKG_VERSION");

impl Session {
    /// Starts a session in a new folder under `parent`, for work in `cwd`.
    pub fn create(parent: &Path, cwd: &Path, limits: Limits) -> Result<Self, Error> {
        Self::create_in(new_name(parent), cwd, limits)
    }

    /// Starts a session whose id is the name of `folder`.
    pub fn create_in(folder: PathBuf, cwd: &Path, limits: Limits) -> Result<Self, Error> {
        make_folder(&folder)?;
        let mut session = Self::assemble(Lock::take(&folder)?, folder, State::default(), limits)?;
        session.set_cwd(cwd);
        let (id, cwd) = (session.id.clone(), session.cwd.clone());
        session.append(Entry::Start(Header {
            format: FORMAT_VERSION,
            id,
            uncut_version: UNCUT_VERSION.into(),
            cwd,
        }))?;
        Ok(session)
    }

    /// Resumes the session in `folder`, however its last run ended. Whatever was left running is answered, never run again.
    pub fn open(folder: &Path, limits: Limits) -> Result<Self, Error> {
        space::make_room(folder);
        let lock = Lock::take(folder)?;
        archive::unpack(folder).at("unpack", folder)?;
        Self::resume(lock, folder.to_owned(), limits, None)
    }

    /// Resumes a copy of the session in `from`, in a new folder under `parent`. The original may be in use.
    pub fn fork(from: &Path, parent: &Path, limits: Limits) -> Result<Self, Error> {
        let folder = new_name(parent);
        make_folder(&folder)?;
        let lock = Lock::take(&folder)?;
        if let Err(cause) = archive::fork(from, &folder) {
            // Half a copy would be listed as a session.
            let _ = std::fs::remove_dir_all(&folder);
            return Err(cause).at("copy", from);
        }
        Self::resume(lock, folder, limits, Some(Entry::Forked { from: name_of(from) }))
    }

    /// Moves the session's folder under `parent`, on the same file system. Nothing may be writing to an output meanwhile.
    pub fn move_to(&mut self, parent: &Path) -> Result<(), Error> {
        let folder = parent.join(&self.id);
        std::fs::rename(&self.folder, &folder).at("move", &self.folder)?;
        self.store = Store::new(&folder, self.limits.output_quota_bytes, OutputId(self.state.facts.last_output));
        self.log.path = folder.join(LOG_FILE);
        self.folder = folder;
        Ok(())
    }

    /// A warning for each damaged line that was found in the log.
    pub fn damage(&self) -> &[String] {
        &self.damage
    }

    fn resume(lock: Lock, folder: PathBuf, limits: Limits, fork: Option<Entry>) -> Result<Self, Error> {
        let Loaded { state, damaged } = reader::load(&folder)?;
        let mut session = Self::assemble(lock, folder.clone(), state, limits)?;
        session.cwd = Listing::of(folder.clone()).and_then(|listing| listing.cwd()).unwrap_or_default();
        session.damage = describe_damage(&folder, &damaged)?;
        if let Some(fork) = fork {
            session.append(fork)?;
        }
        session.append(Entry::Resumed { uncut_version: UNCUT_VERSION.into(), damaged })?;
        session.answer_open_calls()?;
        session.close_lost_commands()?;
        session.close_lost_nested_calls()?;
        Ok(session)
    }

    pub(super) fn assemble(lock: Lock, folder: PathBuf, state: State, limits: Limits) -> Result<Self, Error> {
        let store = Store::new(&folder, limits.output_quota_bytes, OutputId(state.facts.last_output));
        let (id, log) = (name_of(&folder), Log::open(&folder, lock)?);
        Ok(Self {
            id,
            cwd: PathBuf::new(),
            folder,
            log,
            store,
            state,
            limits,
            proven_window: u64::MAX,
            compaction_limit: u64::MAX,
            damage: Vec::new(),
            is_durable: false,
            files: None,
            required: Vec::new(),
        })
    }
}

fn new_name(parent: &Path) -> PathBuf {
    parent.join(uuid::Uuid::now_v7().to_string())
}

pub(super) fn make_folder(folder: &Path) -> Result<(), Error> {
    space::make_room(folder.parent().unwrap_or(folder));
    DirBuilder::new().recursive(true).mode(0o700).create(folder.join(OUTPUTS_FOLDER)).at("create", folder)
}

pub(super) fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn describe_damage(folder: &Path, offsets: &[u64]) -> Result<Vec<String>, Error> {
    const MAX_NAMED: usize = 5;
    let mut reports = Vec::new();
    for &offset in offsets.iter().take(MAX_NAMED) {
        let parts = Parts::open(folder, Some(&folder.join(LOG_FILE))).at("open", folder)?;
        let Some((log, offset)) = parts.locate(offset) else { continue };
        let line = Stored::open(OutputId(0), log, None).and_then(|text| text.line_at(offset)).at("read", log)?;
        reports.push(format!("{}:{line}: this line is damaged, and was skipped. The rest was loaded.", log.display()));
    }
    if offsets.len() > MAX_NAMED {
        reports.push(format!("{} more lines of that log are damaged.", offsets.len() - MAX_NAMED));
    }
    Ok(reports)
}
