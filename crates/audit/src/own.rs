//! The reader for uncut's logs. It goes by the logged ranges and never by the text, so it meets no look-alikes.

mod cuts;

use std::mem::take;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;
use uncut_protocol::{CacheMiss, Call, Content, TurnEnd, Usage};
use uncut_session::{
    AsidePurpose, Entry, Error, FORMAT_VERSION, Record, Records, Section, State, project_cwd, records, records_in,
    role_name_in,
};

use self::cuts::Cuts;
use crate::findings::Findings;
use crate::tool_output::is_sleep;
use crate::{Agent, Session};

/// The log has the prices that were in force.
pub(crate) fn read(folder: &Path) -> Session {
    read_records(folder, records(folder), false)
}

/// Reads one of uncut's logs, of any name. For a fork it also counts the part that was copied.
pub fn read_with_history(log: &Path) -> Session {
    read_records(log.parent().unwrap_or(log), records_in(log), true)
}

fn read_records(folder: &Path, records: Result<Records, Error>, with_history: bool) -> Session {
    let unreadable = |problem: String| Session { problems: vec![problem], ..Session::unknown(folder) };
    let mut records = match records {
        Ok(records) => records,
        Err(error) => return unreadable(error.to_string()),
    };
    let mut reader = Reader { session: Session::unknown(folder), ..Reader::default() };
    for record in records.by_ref() {
        match &record.entry {
            Entry::Start(header) if header.format > FORMAT_VERSION => {
                return unreadable(format!("log format {} is newer than this uncut. Upgrade uncut", header.format));
            }
            Entry::Forked { .. } if with_history => reader.session.id.clear(),
            _ => reader.add(record),
        }
    }
    let mut session = reader.finish();
    match records.finish() {
        Err(error) => session.problems.push(error.to_string()),
        Ok(_) if session.agent == Agent::Unknown => session.problems.push("it holds no record of a session".into()),
        Ok(damaged) => session.problems.extend(damaged.first().map(|first| {
            format!("lines damaged or still being written: {}, the first at byte {first}", damaged.len())
        })),
    }
    session
}

#[derive(Default)]
struct Reader {
    session: Session,
    state: State,
    cuts: Cuts,
    /// Only for files read in part. uncut itself tells the model of a failure in a pipe.
    findings: Findings,
    /// The calls of the latest reply only wait.
    is_waiting: bool,
    /// Requests of this turn that got nothing usable, since the last that did.
    faults: u64,
    /// Whether the turn's latest request was one of them.
    just_failed: bool,
    /// A turn failed or was killed, and none has finished since.
    broken: bool,
    in_turn: bool,
}

impl Reader {
    fn add(&mut self, mut record: Record) {
        self.count(&record);
        let compacts = matches!(record.entry, Entry::Compacted(_));
        let step = match record.entry {
            Entry::Reply { usage, .. } => Some((record.at, usage)),
            _ => None,
        };
        drop_text(&mut record.entry);
        self.state.apply(record);
        if let Some((at, usage)) = step {
            self.add_request(at, usage, self.state.last_cache_miss());
        } else if let Some(request) = compacts.then(|| self.state.request()).flatten() {
            self.cuts.keep_only(&request.items);
        }
    }

    fn count(&mut self, Record { at, entry, .. }: &Record) {
        if matches!(entry, Entry::Forked { .. } | Entry::Spawned { .. }) {
            // What came before belongs to the session that this one came from, and is counted there.
            let Session { path, project, version, role, .. } = take(&mut self.session);
            let session = Session { path, project, version, role, ..Session::default() };
            *self = Self { session, state: take(&mut self.state), ..Self::default() };
        }
        let session = &mut self.session;
        session.agent = Agent::Uncut;
        session.started.get_or_insert(*at);
        session.ended = Some(*at);
        if let Entry::Result { showing, .. } | Entry::Delivery { showing, .. } = entry {
            for read in showing.document.iter().flat_map(|document| &document.reads) {
                self.findings.reads.add_logged(read, session.counts.turns);
            }
        }
        match entry {
            Entry::Start(header) => {
                session.id.clone_from(&header.id);
                session.version = Some(header.uncut_version.clone());
                session.project = Some(header.cwd.display().to_string());
            }
            Entry::Spawned { parent, .. } => session.parent = Some(parent.clone()),
            Entry::Context { section: Section::Role, text, .. } => session.role = role_name_in(text).map(str::to_owned),
            Entry::User(message) => session.prompts.push(message.text.clone()),
            Entry::TurnStarted { cwd } => {
                session.counts.turns += 1;
                session.project.get_or_insert_with(|| cwd.display().to_string());
                self.broken |= self.in_turn;
                (self.in_turn, self.faults, self.just_failed) = (true, 0, false);
            }
            Entry::TurnEnded { end, .. } => {
                self.findings.set_answer(session, end.answer());
                self.end_turn(end);
            }
            Entry::Compacted(_) => session.note_compaction(),
            Entry::Reply { reply, .. } => {
                session.counts.recoveries += take(&mut self.faults);
                self.attempt(false);
                self.cuts.replied(reply);
                self.is_waiting = reply.calls().all(is_wait);
            }
            Entry::Aside { purpose, usage, .. } => {
                self.attempt(*purpose == AsidePurpose::Discarded);
                self.add_request(*at, *usage, None);
            }
            Entry::Fault { .. } => self.attempt(true),
            Entry::Result { result, showing, process, .. } => {
                session.counts.tool_outputs += 1;
                session.counts.tool_errors += u64::from(result.failed);
                session.note_result(result.text.len() as u64, self.is_waiting);
                self.cuts.result(*at, result, showing, process.as_ref());
            }
            Entry::Delivery { showing, process, .. } => self.cuts.delivery(*at, showing, process.as_ref()),
            Entry::Settled { output, ranges, .. } => self.cuts.settle(*output, ranges),
            _ => {}
        }
    }

    fn end_turn(&mut self, end: &TurnEnd) {
        let counts = &mut self.session.counts;
        self.in_turn = false;
        if matches!(end, TurnEnd::Interrupted) {
            counts.turns_interrupted += 1;
        } else if end.answer().is_some() {
            counts.turns_finished += 1;
            counts.recoveries += u64::from(take(&mut self.broken));
        } else {
            counts.turns_failed += 1;
            self.broken = true;
        }
    }

    fn attempt(&mut self, failed: bool) {
        self.session.counts.retries += u64::from(self.just_failed);
        self.faults += u64::from(failed);
        self.just_failed = failed;
    }

    fn add_request(&mut self, at: Timestamp, usage: Option<Usage>, miss: Option<CacheMiss>) {
        let setup = self.state.setup();
        let model = setup.map_or("unknown", |setup| &setup.origin.model);
        if let Some(usage) = usage {
            let billing = setup.map(|setup| setup.billing).unwrap_or_default();
            self.session.add_request(Some(at), model, usage, &billing, miss);
        } else {
            self.session.use_model(model);
            self.session.counts.model_requests += 1;
            self.session.cost += None.into();
        }
    }

    fn finish(self) -> Session {
        let mut session = self.session;
        self.cuts.finish(&mut session);
        self.findings.finish(&mut session);
        if let Some(setup) = self.state.setup().filter(|_| session.model.is_none()) {
            session.use_model(&setup.origin.model);
        }
        if session.id.is_empty() {
            let folder = session.path.canonicalize().unwrap_or_default();
            session.id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        session.project = project_cwd(&session.path).map(|folder| folder.display().to_string()).or(session.project);
        session.name = session.parent.as_ref().and(session.id.rsplit('+').next()).map(str::to_owned);
        session
    }
}

fn is_wait(call: &Call) -> bool {
    let argument = |name: &str| {
        serde_json::from_str::<Value>(&call.input).ok().and_then(|all| Some(all[name].as_str()?.to_owned()))
    };
    match &*call.name {
        "wait" | "wait_agent" => true,
        "write_stdin" => argument("chars").is_none_or(|chars| chars.is_empty()),
        "exec_command" => argument("cmd").is_some_and(|command| is_sleep(&command)),
        _ => false,
    }
}

/// The state is asked about money and about which results it holds, so it need not fill memory with their text.
fn drop_text(entry: &mut Entry) {
    match entry {
        Entry::Result { result, .. } => (result.text, result.images) = Default::default(),
        Entry::User(message) => (message.text, message.images) = Default::default(),
        Entry::Delivery { text, .. } => *text = String::new(),
        Entry::Reply { reply, .. } => reply.parts.retain_mut(|part| {
            let Content::Call(call) = &mut part.content else { return false };
            (call.input, part.raw) = Default::default();
            true
        }),
        _ => {}
    }
}
