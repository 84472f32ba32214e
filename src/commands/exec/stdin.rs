//! Standard input: never waited for without a bound, and never taken in part.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::mpsc::{self, Receiver};
use tokio::time::{Instant, timeout};
use uncut_config::usage;
use uncut_protocol::front_end::Order;
use uncut_protocol::{BYTES_PER_TOKEN, Capture, Event, Events, Input};
use uncut_runtime::SessionHandle;
use uncut_session::Store;

use crate::print::terminal;

const MAX_PROMPT_BYTES: usize = 64 << 20;
const NO_END: &str =
    "it has not ended, and an answer to a part of it could be wrong. Close stdin, or save the input to a file first";
const DAY: Duration = Duration::from_hours(24);
const WAIT_FOR_PROMPT: Duration = Duration::from_secs(30);
/// Many callers leave a pipe open and never write to it.
const WAIT_FOR_PIPED: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// For a program ahead of uncut in a pipeline, which may be a slow build.
const LONGEST_PAUSE_OF_A_PROGRAM: Duration = Duration::from_mins(10);
const LONGEST_INPUT: Duration = Duration::from_hours(1);

pub struct Stdin {
    state: State,
    is_prompt: bool,
    is_attached: bool,
    /// Late input that the session has not taken yet.
    late: Option<Arc<dyn Capture>>,
    /// For all of the input.
    time_limit: Duration,
}

enum State {
    Untouched,
    Open(Receiver<io::Result<Vec<u8>>>),
    Closed,
}

impl Stdin {
    pub fn new(max_time: Option<Duration>) -> Self {
        let time_limit = max_time.unwrap_or(LONGEST_INPUT);
        Self { state: State::Untouched, is_prompt: false, is_attached: false, late: None, time_limit }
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
        self.gather(if is_typed { DAY } else { WAIT_FOR_PROMPT }, keep).await.context("cannot read the prompt")?;
        let text =
            uncut_text::decode_exactly(&bytes).map_err(|error| usage!("cannot read the prompt on stdin: {error}."))?;
        Ok(text.into_owned())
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
            self.gather(WAIT_FOR_PIPED, |chunk| capture.append(chunk)).await.context("cannot read the piped input")?;
        }
        input.piped = capture.path().exists().then(|| capture.id());
        if matches!(self.state, State::Open(_)) {
            events
                .emit(Event::Notice("stdin is still open. Starting now; input that comes later will be added.".into()));
        }
        Ok(())
    }

    pub async fn forward_late_input(&mut self, store: &Store, session: &SessionHandle, events: Events) -> Infallible {
        if matches!(self.state, State::Open(_)) {
            let capture = Arc::clone(self.late.insert(store.create()));
            if let Err(error) = self.gather(DAY, |chunk| capture.append(chunk)).await {
                events.emit(Event::Warning(format!("no more of stdin is read: {error}")));
            } else if capture.path().exists()
                && session.send(Order::Submit(Input { piped: Some(capture.id()), ..Input::default() }))
            {
                self.late = None;
                events.emit(Event::Notice("More input arrived on stdin. Adding it.".into()));
            }
        }
        std::future::pending().await
    }

    /// The file that holds input which the model never got. `returned` is what the session gave back.
    pub fn unused(&self, store: &Store, returned: &[Input]) -> Option<PathBuf> {
        let late_parts = returned.iter().filter(|input| input.text.is_empty()).filter_map(|input| input.piped);
        let outputs = late_parts.chain(self.late.as_ref().map(|capture| capture.id()));
        outputs.map(|id| store.path(id)).find(|path| path.exists())
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    /// Passes all of the input to `keep`. If none comes within `first_wait`, it stays open. It is an error if input
    /// begins and does not end.
    async fn gather(&mut self, first_wait: Duration, mut keep: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if matches!(self.state, State::Untouched) {
            self.state = State::Open(read_in_background()?);
        }
        let State::Open(chunks) = &mut self.state else { return Ok(()) };
        let (is_typed, mut began) = (io::stdin().is_terminal(), None);
        let (mut wait, mut has_producer) = (first_wait, false);
        let ended = loop {
            let time_left = began.map_or(DAY, |at: Instant| self.time_limit.saturating_sub(at.elapsed()));
            match timeout(wait.min(time_left), chunks.recv()).await {
                Ok(None) => break Ok(()),
                Ok(Some(chunk)) if !time_left.is_zero() => {
                    if let Err(error) = chunk.and_then(|chunk| keep(&chunk)) {
                        break Err(error);
                    }
                }
                Err(_) if !has_producer && is_fed_by_a_program() => {
                    terminal::say(terminal::DIM, "Waiting for the program that writes to stdin to end.");
                    has_producer = true;
                }
                Err(_) if began.is_none() => return Ok(()),
                _ => break Err(io::Error::other(NO_END)),
            }
            if !is_typed {
                began.get_or_insert_with(Instant::now);
                wait = if has_producer { LONGEST_PAUSE_OF_A_PROGRAM } else { LONGEST_PAUSE };
            }
        };
        self.state = State::Closed;
        ended
    }
}

/// Whether stdin is another process's stdout, as in a shell's pipeline. Only Linux tells.
fn is_fed_by_a_program() -> bool {
    let stdin = fs::read_link("/proc/self/fd/0").ok();
    let Some(pipe) = stdin.filter(|name| name.to_string_lossy().starts_with("pipe:")) else { return false };
    let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|process| fs::read_link(process.path().join("fd/1")).is_ok_and(|stdout| stdout == pipe))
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
