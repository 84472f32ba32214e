//! Standard input: never waited for without a bound, and never dropped in silence.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::mpsc::{self, Receiver};
use tokio::time::{Instant, timeout};
use uncut_protocol::front_end::Order;
use uncut_protocol::{BYTES_PER_TOKEN, Capture, Event, Events, Input};
use uncut_runtime::SessionHandle;
use uncut_session::Store;

use crate::print::terminal;

const MAX_PROMPT_BYTES: usize = 64 << 20;
/// Each late part can prolong the turn, so an endless stream must not deliver for ever.
const MAX_LATE_PARTS: usize = 8;

/// How long to wait for input.
struct Timeouts {
    first_byte: Duration,
    next_byte: Duration,
    /// From the first byte on.
    in_all: Duration,
}

const DAY: Duration = Duration::from_hours(24);
const FOR_TYPING: Timeouts = Timeouts { first_byte: DAY, next_byte: DAY, in_all: DAY };
const FOR_PROMPT: Timeouts = Timeouts {
    first_byte: Duration::from_secs(30),
    next_byte: Duration::from_secs(10),
    in_all: Duration::from_mins(5),
};
const FOR_PIPED: Timeouts =
    Timeouts { first_byte: Duration::from_secs(3), next_byte: Duration::from_secs(10), in_all: Duration::from_mins(2) };
const FOR_LATE: Timeouts =
    Timeouts { first_byte: DAY, next_byte: Duration::from_millis(200), in_all: Duration::from_secs(10) };

pub struct Stdin {
    state: State,
    is_prompt: bool,
    is_attached: bool,
    /// Late input that the session has not taken yet.
    late: Option<Arc<dyn Capture>>,
}

enum State {
    Untouched,
    Open(Receiver<io::Result<Vec<u8>>>),
    Closed,
}

impl Stdin {
    pub fn new() -> Self {
        Self { state: State::Untouched, is_prompt: false, is_attached: false, late: None }
    }

    pub async fn read_prompt(&mut self) -> anyhow::Result<String> {
        self.is_prompt = true;
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            terminal::say(terminal::DIM, "Type the task, then press Ctrl-D on an empty line.");
        }
        let mut bytes = Vec::new();
        let keep = |chunk: &[u8]| {
            bytes.extend_from_slice(chunk);
            if bytes.len() > MAX_PROMPT_BYTES {
                return Err(io::Error::other(
                    "it is over 64 MiB. Give the task as an argument, and pipe the data to it",
                ));
            }
            Ok(())
        };
        self.gather(if is_typed { FOR_TYPING } else { FOR_PROMPT }, keep).await.context("cannot read the prompt")?;
        Ok(uncut_text::decode(&bytes).into_owned())
    }

    /// Adds piped input to the first message, once. A prompt too long for the window becomes piped input itself.
    pub async fn attach(
        &mut self,
        input: &mut Input,
        store: &Store,
        window: u64,
        events: &Events,
    ) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.is_attached, true) {
            return Ok(());
        }
        let fits = input.text.len() as u64 / BYTES_PER_TOKEN <= window / 2;
        if (self.is_prompt && fits) || (!self.is_prompt && !is_piped()) {
            return Ok(());
        }
        let capture = store.create();
        if self.is_prompt {
            let prompt = std::mem::replace(&mut input.text, "My request is the piped input below.".into());
            capture.append(prompt.as_bytes()).context("cannot store the prompt")?;
        } else {
            self.gather(FOR_PIPED, |chunk| capture.append(chunk)).await.context("cannot store the piped input")?;
        }
        input.piped = capture.path().exists().then(|| capture.id());
        if matches!(self.state, State::Open(_)) {
            events
                .emit(Event::Notice("stdin is still open. Starting now; input that comes later will be added.".into()));
        }
        Ok(())
    }

    pub async fn forward_late_input(&mut self, store: &Store, session: &SessionHandle, events: Events) -> Infallible {
        let mut parts = 0;
        while matches!(self.state, State::Open(_)) {
            let capture = Arc::clone(self.late.get_or_insert_with(|| store.create()));
            if let Err(error) = self.gather(FOR_LATE, |chunk| capture.append(chunk)).await {
                events.emit(Event::Warning(format!("no more of stdin is read: {error}")));
            }
            let is_due = capture.path().exists() && (parts < MAX_LATE_PARTS || matches!(self.state, State::Closed));
            if is_due && session.send(Order::Submit(Input { piped: Some(capture.id()), ..Input::default() })) {
                (parts, self.late) = (parts + 1, None);
                events.emit(Event::Notice("More input arrived on stdin. Adding it.".into()));
            }
        }
        std::future::pending().await
    }

    /// What to tell the user of input that the model never got. `returned` is what the session gave back.
    pub fn leftovers(&self, store: &Store, returned: &[Input]) -> Vec<Event> {
        let late_parts = returned.iter().filter(|input| input.text.is_empty()).filter_map(|input| input.piped);
        let outputs = late_parts.chain(self.late.as_ref().map(|capture| capture.id()));
        let mut events = Vec::new();
        for path in outputs.map(|id| store.path(id)).filter(|path| path.exists()) {
            let path = path.display();
            events.push(Event::Warning(format!("input on stdin came too late for this turn. It is in {path}")));
        }
        if matches!(self.state, State::Open(_)) {
            events.push(Event::Notice(
                "stdin was still open at the end. Nothing written to it from now on is read.".into(),
            ));
        }
        events
    }

    /// Passes input to `keep` until it ends or a timeout passes.
    async fn gather(&mut self, timeouts: Timeouts, mut keep: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if matches!(self.state, State::Untouched) {
            self.state = State::Open(read_in_background()?);
        }
        let (mut wait, mut deadline) = (timeouts.first_byte, None);
        while let State::Open(chunks) = &mut self.state {
            let Ok(next) = timeout(wait, chunks.recv()).await else { break };
            let Some(chunk) = next else {
                self.state = State::Closed;
                break;
            };
            if let Err(error) = chunk.and_then(|chunk| keep(&chunk)) {
                self.state = State::Closed;
                return Err(error);
            }
            wait = timeouts.next_byte;
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + timeouts.in_all);
            if Instant::now() > deadline {
                break;
            }
        }
        Ok(())
    }
}

/// A terminal and /dev/null are character devices, and bring no input.
fn is_piped() -> bool {
    let metadata = io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata());
    metadata.is_ok_and(|metadata| !metadata.file_type().is_char_device())
}

/// A plain thread, unlike one of the runtime's, does not hold up the exit.
fn read_in_background() -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel(4);
    std::thread::Builder::new().name("stdin".into()).spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let chunk = match io::stdin().read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|len| buffer[..len].to_vec()),
            };
            if sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    })?;
    Ok(receiver)
}
