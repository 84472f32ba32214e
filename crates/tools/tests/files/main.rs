//! The file tools, called as a model calls them, on real files.

#![cfg(test)]

mod approvals;
mod describing;
mod edits;
mod notebooks;
mod patches;
mod properties;
mod reading;
mod searching;
mod transactions;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    ApprovalRequest, Approver, CallContext, Capture, Decision, Event, Events, Outcome, OutputId, Tool,
};
use uncut_sandbox::{Files, Policy};
use uncut_tools::{ApplyPatch, Approvals, EditFile};

struct Workspace {
    folder: tempfile::TempDir,
    quota: usize,
    cancel: CancellationToken,
    sandbox: Arc<Policy>,
    approvals: Approvals,
    /// With `None`, a question fails the test.
    answer: Option<Decision>,
}

struct Called {
    /// `None` if the call failed.
    outcome: Option<Outcome>,
    output: Vec<u8>,
    /// The output, followed by the error if there is one.
    text: String,
    events: Vec<Event>,
    asked: Vec<ApprovalRequest>,
}

impl Workspace {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self {
            folder,
            quota: usize::MAX,
            cancel: CancellationToken::new(),
            sandbox: Arc::default(),
            approvals: Approvals::default(),
            answer: None,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Every entry, as `name=content`, `name/` or `name->target`.
    fn tree(&self) -> String {
        let (mut entries, mut folders) = (Vec::new(), vec![self.folder.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let name = path.strip_prefix(self.folder.path()).unwrap().display();
                if let Ok(target) = fs::read_link(&path) {
                    entries.push(format!("{name}->{}", target.display()));
                } else if path.is_dir() {
                    entries.push(format!("{name}/"));
                    folders.push(path);
                } else {
                    entries.push(format!("{name}={}", fs::read_to_string(&path).unwrap()));
                }
            }
        }
        entries.sort();
        entries.join(" ")
    }

    fn call<T: Tool>(&self, tool: impl FnOnce(Arc<Files>) -> T, arguments: Value) -> Called {
        let tool = tool(Arc::new(Files::new(self.folder.path(), self.sandbox.clone())));
        let user = Arc::new(User { answer: self.answer.clone(), asked: Mutex::default() });
        let output = Arc::new(Memory { bytes: Mutex::default(), quota: self.quota });
        let (sender, events) = std::sync::mpsc::channel();
        let context = CallContext {
            work: Default::default(),
            call_id: "call".to_owned(),
            output: output.clone(),
            events: Events::new(move |event| sender.send(event).unwrap()),
            cancel: self.cancel.clone(),
            message_waits: CancellationToken::new(),
            approver: user.clone(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let result = runtime.block_on(tool.call(arguments, &context));
        let output = output.bytes.lock().unwrap().clone();
        let text = format!("{}{}", String::from_utf8_lossy(&output), result.as_ref().err().map_or("", |e| &e.0));
        let asked = user.asked.lock().unwrap().clone();
        Called {
            outcome: result.ok(),
            output,
            text,
            events: events.try_iter().filter(|event| !matches!(event, Event::EditStaged { .. })).collect(),
            asked,
        }
    }

    fn change<T: Tool>(&self, tool: impl FnOnce(Arc<Files>, Approvals) -> T, arguments: Value) -> Called {
        self.call(|files| tool(files, self.approvals), arguments)
    }

    fn patch(&self, sections: &str) -> Called {
        self.change(ApplyPatch::new, json!({"input": format!("*** Begin Patch\n{sections}\n*** End Patch\n")}))
    }

    fn edit(&self, old: &str, new: &str, all: bool) -> Called {
        self.change(EditFile::new, json!({"path": "f", "old_string": old, "new_string": new, "replace_all": all}))
    }
}

impl Called {
    #[track_caller]
    fn succeeds(self, saying: &str) -> Outcome {
        assert!(self.outcome.is_some() && self.text.contains(saying), "wanted {saying:?}, got: {}", self.text);
        self.outcome.unwrap()
    }

    #[track_caller]
    fn fails(&self, saying: &str) {
        assert!(self.outcome.is_none() && self.text.contains(saying), "wanted {saying:?}, got: {}", self.text);
    }
}

struct User {
    answer: Option<Decision>,
    asked: Mutex<Vec<ApprovalRequest>>,
}

#[async_trait::async_trait]
impl Approver for User {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        self.asked.lock().unwrap().push(request);
        self.answer.clone().expect("no question was due")
    }
}

struct Memory {
    bytes: Mutex<Vec<u8>>,
    quota: usize,
}

impl Capture for Memory {
    fn id(&self) -> OutputId {
        OutputId(1)
    }

    fn path(&self) -> &Path {
        Path::new("memory")
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stored = self.bytes.lock().unwrap();
        let fitting = bytes.len().min(self.quota - stored.len());
        stored.extend_from_slice(&bytes[..fitting]);
        if fitting < bytes.len() { Err(io::ErrorKind::QuotaExceeded.into()) } else { Ok(()) }
    }
}

fn escaped(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}
