mod approving;
mod judging;
mod lifetime;
mod rules;
mod running;
mod waiting;

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    ApprovalRequest, Approver, CallContext, Capture, Decision, Event, Events, Outcome, OutputId, ProcessState,
    ToolError,
};

use super::{Shell, ShellSettings};

const QUOTA: usize = 8 << 20;

struct Stored {
    id: OutputId,
    bytes: Mutex<Vec<u8>>,
}

impl Capture for Stored {
    fn id(&self) -> OutputId {
        self.id
    }

    fn path(&self) -> &Path {
        Path::new("stored")
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stored = self.bytes.lock().unwrap();
        let fits = bytes.len().min(QUOTA - stored.len());
        stored.extend_from_slice(&bytes[..fits]);
        if fits < bytes.len() { Err(io::ErrorKind::QuotaExceeded.into()) } else { Ok(()) }
    }
}

/// Gives its answers in order. One question too many fails the test.
#[derive(Default)]
struct User {
    answers: Mutex<VecDeque<Decision>>,
    asked: Mutex<Vec<ApprovalRequest>>,
}

#[async_trait::async_trait]
impl Approver for User {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        self.asked.lock().unwrap().push(request);
        self.answers.lock().unwrap().pop_front().expect("no question was due")
    }
}

struct Ran {
    result: Result<Outcome, ToolError>,
    stored: Arc<Stored>,
}

impl Ran {
    #[track_caller]
    fn state(&self) -> ProcessState {
        self.result.as_ref().unwrap().process.as_ref().unwrap().state
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.stored.bytes.lock().unwrap()).into_owned()
    }

    #[track_caller]
    fn error(&self) -> &str {
        &self.result.as_ref().unwrap_err().0
    }
}

/// A shell in a temporary folder, which is also its home.
struct Bench {
    shell: Arc<Shell>,
    folder: TempDir,
    events: Arc<Mutex<Vec<Event>>>,
    next_id: AtomicU64,
    cancel: CancellationToken,
    message_waits: CancellationToken,
    user: Arc<User>,
}

impl Bench {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut ShellSettings)) -> Self {
        let folder = TempDir::new().unwrap();
        let cwd = folder.path().canonicalize().unwrap();
        let env = vec![("PATH".into(), "/usr/bin:/bin".into()), ("HOME".into(), cwd.clone().into())];
        let mut settings = ShellSettings { cwd, shell: "/bin/sh".into(), env, ..ShellSettings::default() };
        adjust(&mut settings);
        let shell = Shell::new(settings);
        Self {
            shell,
            folder,
            events: Arc::default(),
            next_id: AtomicU64::new(1),
            cancel: CancellationToken::new(),
            message_waits: CancellationToken::new(),
            user: Arc::default(),
        }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Ran {
        let id = OutputId(self.next_id.fetch_add(1, Ordering::Relaxed));
        let stored = Arc::new(Stored { id, bytes: Mutex::default() });
        let events = self.events.clone();
        let context = CallContext {
            work: Default::default(),
            call_id: id.to_string(),
            output: stored.clone(),
            events: Events::new(move |event| events.lock().unwrap().push(event)),
            cancel: self.cancel.clone(),
            message_waits: self.message_waits.clone(),
            approver: self.user.clone(),
        };
        let tool = self.shell.tools().into_iter().find(|each| each.spec().name == tool).unwrap();
        Ran { result: tool.call(arguments, &context).await, stored }
    }

    async fn exec(&self, arguments: Value) -> Ran {
        self.call("exec_command", arguments).await
    }

    async fn run(&self, command: &str) -> Ran {
        self.exec(json!({"cmd": command})).await
    }

    /// Starts a command and returns once it has printed something.
    async fn start(&self, command: &str, tty: bool) -> Ran {
        let ran = self.exec(json!({"cmd": command, "tty": tty, "yield_time_ms": 0})).await;
        eventually(|| !ran.text().is_empty()).await;
        ran
    }

    /// Types, and waits for the command to end.
    async fn send(&self, to: &Ran, chars: &str) -> Ran {
        let session_id = to.stored.id.0 as f64;
        self.call("write_stdin", json!({"session_id": session_id, "chars": chars, "yield_time_ms": 20000})).await
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    #[cfg(target_os = "linux")]
    fn ends(&self) -> Vec<ProcessState> {
        let events = self.events.lock().unwrap();
        events
            .iter()
            .filter_map(|e| if let Event::CommandEnded { state, .. } = e { Some(*state) } else { None })
            .collect()
    }

    fn warnings(&self) -> usize {
        self.events.lock().unwrap().iter().filter(|event| matches!(event, Event::Warning(_))).count()
    }
}

async fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..2000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}
