//! A started command, and the task that stores its output for as long as any comes.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    CallContext, Capture, Denial, Event, Events, Mixed, OutputId, OutputKind, Process, ProcessState, Work,
};
use uncut_sandbox::Child;

use super::denial::DenialWatch;
use super::idle::{Idle, Printed};
use super::network_use::NetworkUse;
use super::pipes::PipeWatch;
use super::waiting::{Wait, Waiting, until_idle};

const CHUNK_BYTES: usize = 64 << 10;
/// The most that an enlarged pipe holds. Beyond it, the writer is a background child.
const MAX_PIPE_BYTES: usize = 1 << 20;
/// Time for a child that ends just after its shell, as in `> >(tee log)`, to close the output.
const STRAGGLER_WAIT: Duration = Duration::from_millis(30);
const KILL_WAIT: Duration = Duration::from_millis(500);
const KILLED: i32 = 128 + 9;

/// Whether a command runs in the sandbox.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Inside,
    Outside,
}

pub struct Task {
    pub command: String,
    pub cwd: PathBuf,
    pub side: Side,
    /// It began while nothing could be changed, and stays under that policy.
    pub is_read_only: bool,
    pub kind: OutputKind,
    pub mixed: Option<Arc<dyn Mixed>>,
    pub pipes: Option<Arc<PipeWatch>>,
    pub network: Option<NetworkUse>,
}

pub struct Job {
    pub task: Task,
    id: OutputId,
    denial: Arc<OnceLock<Denial>>,
    /// The pump owns it, so that the output closes when the pump ends.
    child: Weak<Child>,
    state: watch::Receiver<ProcessState>,
    printed: watch::Receiver<Printed>,
    /// How long it ran, once it has ended.
    run_time: Arc<OnceLock<Duration>>,
    /// An outcome has told of its shell's exit.
    exit_is_known: AtomicBool,
    pub waiting: Waiting,
    stop: CancellationToken,
}

impl Job {
    /// Streams the child's output to `context.output`. The child is killed when `stop` fires.
    pub fn start(
        child: Child,
        task: Task,
        denial_watch: Option<DenialWatch>,
        context: &CallContext,
        stop: CancellationToken,
    ) -> Self {
        let id = context.output.id();
        context.events.emit(Event::CommandStarted { output: id, command: task.command.clone() });
        let child = Arc::new(child);
        let (sender, state) = watch::channel(ProcessState::Running);
        let printed = watch::Sender::default();
        let job = Self {
            task,
            id,
            denial: Arc::default(),
            child: Arc::downgrade(&child),
            state,
            printed: printed.subscribe(),
            run_time: Arc::default(),
            exit_is_known: AtomicBool::new(false),
            waiting: Waiting::start(),
            stop: stop.clone(),
        };
        let pump = Pump {
            child,
            capture: context.output.clone(),
            events: context.events.clone(),
            state: sender,
            printed,
            started: job.waiting.started,
            run_time: job.run_time.clone(),
            buffer: vec![0; CHUNK_BYTES],
            open: true,
            denial_watch,
            denial: job.denial.clone(),
        };
        let release = job.task.network.as_ref().map(NetworkUse::releaser);
        tokio::spawn(pump.run(stop, release));
        job
    }

    pub fn state(&self) -> ProcessState {
        *self.state.borrow()
    }

    pub fn child(&self) -> Option<Arc<Child>> {
        self.child.upgrade()
    }

    pub fn run_time(&self) -> Duration {
        self.run_time.get().copied().unwrap_or_else(|| self.waiting.started.elapsed())
    }

    /// Whether it has ended, or else its shell has since the last outcome.
    pub fn has_untold_end(&self) -> bool {
        match self.state() {
            ProcessState::Running => false,
            ProcessState::Detached(_) => !self.exit_is_known.load(Ordering::Relaxed),
            _ => true,
        }
    }

    /// Its state for an outcome.
    pub fn process(&self, wall_time: Duration) -> Process {
        let (command, state) = (self.task.command.clone(), self.state());
        self.exit_is_known.store(state != ProcessState::Running, Ordering::Relaxed);
        let pipes = self.task.pipes.as_ref().map(|pipes| pipes.reports()).unwrap_or_default();
        Process {
            command,
            output: self.id,
            state,
            wall_time,
            denial: self.task.network.as_ref().and_then(NetworkUse::take_denial).or_else(|| self.denial.get().cloned()),
            pipes,
            is_cell: false,
        }
    }

    /// Waits until the job leaves the live state `from`, or the wait is over, and says what it then waits for. Kills it
    /// if the call is cancelled.
    pub async fn wait(&self, from: ProcessState, wait: Wait, context: &CallContext) -> Option<Idle> {
        let look = || Some((self.child()?, *self.printed.borrow()));
        // The time that the user takes over a question does not count, so the wait starts anew.
        loop {
            let mut state = self.state.clone();
            let change = async { state.wait_for(|state| *state != from || !state.is_live()).await.is_ok() };
            let question =
                async { Some((self.task.network.as_ref()?, self.task.network.as_ref()?.next_question().await)) };
            let (network, question) = tokio::select! {
                biased;
                () = context.cancel.cancelled() => break,
                _ = change => return None,
                Some(asked) = question => asked,
                idle = self.waiting.until_over(wait, context, look) => return idle,
            };
            network.ask(question, &*context.approver).await;
        }
        self.stop().await;
        None
    }

    /// Has what it changes count as the turn's until it ends, or only waits for someone. While a server waits, the user
    /// goes on with work of their own.
    pub fn record_while_busy(self: &Arc<Self>, work: &Work) {
        if !work.is_recorded() || !self.state().is_live() {
            return;
        }
        let (job, work) = (self.clone(), work.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = job.ended() => {}
                () = until_idle(|| Some((job.child()?, *job.printed.borrow()))) => {}
            }
            drop(work);
        });
    }

    /// Kills the job, and returns once its last output is stored.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }

    pub async fn ended(&self) {
        let _ = self.state.clone().wait_for(|state| !state.is_live()).await;
    }
}

struct Pump {
    child: Arc<Child>,
    capture: Arc<dyn Capture>,
    events: Events,
    state: watch::Sender<ProcessState>,
    printed: watch::Sender<Printed>,
    started: Instant,
    run_time: Arc<OnceLock<Duration>>,
    buffer: Vec<u8>,
    /// Whether some process may still write.
    open: bool,
    /// `None` for a command that nothing confines.
    denial_watch: Option<DenialWatch>,
    denial: Arc<OnceLock<Denial>>,
}

impl Pump {
    async fn run(mut self, stop: CancellationToken, release: Option<impl FnOnce()>) {
        let end = match stop.run_until_cancelled(self.follow()).await {
            Some(Ok(code)) => ProcessState::Exited(code),
            Some(Err(error)) => {
                self.child.kill();
                let id = self.capture.id();
                self.events.emit(Event::Warning(format!(
                    "A command was stopped because no more of its output ({id}) could be stored: {error}"
                )));
                ProcessState::OutOfSpace
            }
            None => {
                self.child.kill();
                let _ = timeout(KILL_WAIT, self.copy_to_end()).await;
                ProcessState::Interrupted
            }
        };
        self.run_time.get_or_init(|| self.started.elapsed());
        if let Some(release) = release {
            release();
        }
        self.publish(end);
    }

    /// Copies output until the shell has ended and the output is closed. Fails if it cannot be stored.
    async fn follow(&mut self) -> io::Result<i32> {
        let child = self.child.clone();
        let exit = tokio::select! {
            exit = child.wait() => exit,
            copied = self.copy_to_end() => {
                copied?;
                child.wait().await
            }
        };
        self.copy_waiting()?;
        if self.open {
            timeout(STRAGGLER_WAIT, self.copy_to_end()).await.unwrap_or(Ok(()))?;
        }
        let Some(code) = exit else {
            let reason = "The command was killed because the process that supervises commands died.";
            self.events.emit(Event::Warning(reason.into()));
            self.capture.append(format!("\n[{reason}]\n").as_bytes())?;
            return Ok(KILLED);
        };
        if let Some(denial) = self.denial_watch.take().and_then(|watch| watch.conclude(code)) {
            self.denial.get_or_init(|| denial);
        }
        if self.open {
            self.publish(ProcessState::Detached(code));
            self.copy_to_end().await?;
        }
        Ok(code)
    }

    /// Cancel-safe.
    async fn copy_to_end(&mut self) -> io::Result<()> {
        while self.open {
            let count = self.child.read(&mut self.buffer).await?;
            self.store(count)?;
            // A command that never pauses must not starve the other tasks on this thread.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Copies what is already in the pipe, which is all that an ended shell wrote.
    fn copy_waiting(&mut self) -> io::Result<()> {
        let mut total = 0;
        while self.open && total <= MAX_PIPE_BYTES {
            let count = match self.child.try_read(&mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                result => result?,
            };
            self.store(count)?;
            total += count;
        }
        Ok(())
    }

    fn store(&mut self, count: usize) -> io::Result<()> {
        self.open = count > 0;
        if self.open {
            let bytes = &*self.capture.append_and_mask(&self.buffer[..count])?;
            let total = self.printed.borrow().bytes + count as u64;
            self.printed.send_replace(Printed { bytes: total, ends_mid_line: !bytes.ends_with(b"\n") });
            if let Some(watch) = &mut self.denial_watch {
                watch.observe(bytes);
            }
            self.events.emit(Event::CommandOutput { output: self.capture.id(), bytes: bytes.to_vec() });
        }
        Ok(())
    }

    fn publish(&self, state: ProcessState) {
        if *self.state.borrow() == ProcessState::Running {
            let path = self.capture.path().to_owned();
            self.events.emit(Event::CommandEnded { output: self.capture.id(), path, state });
        }
        self.state.send_replace(state);
    }
}
