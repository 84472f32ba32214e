//! A model and a tool that misbehave by the dice, and check the promises whenever they are called.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Notify;
use uncut_protocol::*;

pub const SUMMARY_REQUEST: &str = "Summarise.";

pub struct World {
    pub seed: u64,
    log: PathBuf,
    kill: Notify,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    dice: fastrand::Rng,
    is_calm: bool,
    /// The log as it stood at the last effect on the outside world. No later fault may take any of it.
    acknowledged: Vec<u8>,
    /// The last ordinary request, and the log's length when it was sent.
    last_request: (Vec<String>, usize),
    live_request: String,
    calls_made: u64,
    calls_run: HashSet<u64>,
    happenings: Vec<&'static str>,
}

impl World {
    pub fn new(seed: u64, folder: &Path) -> Arc<Self> {
        let memory = Memory { dice: fastrand::Rng::with_seed(seed), ..Memory::default() };
        Arc::new(Self { seed, log: folder.join("log.jsonl"), kill: Notify::new(), memory: Mutex::new(memory) })
    }

    pub fn roll(&self, range: Range<usize>) -> usize {
        self.memory().dice.usize(range)
    }

    pub fn expect_request(&self, text: &str) {
        self.memory().live_request = text.into();
    }

    pub fn calm_down(&self) {
        self.memory().is_calm = true;
    }

    pub async fn killed(&self) {
        self.kill.notified().await;
    }

    pub fn acknowledge(&self) {
        let log = std::fs::read(&self.log).unwrap();
        assert!(log.starts_with(&self.memory().acknowledged), "seed {}: an acknowledged entry was lost", self.seed);
        self.memory().acknowledged = log;
    }

    /// Moves the kill back to any byte written since the last effect, which nobody outside could tell apart.
    pub fn tear_the_log(&self) {
        let (log, acknowledged) = (std::fs::read(&self.log).unwrap(), self.memory().acknowledged.len());
        let len = self.roll(acknowledged..log.len() + 1);
        if len > 0 && log[len - 1] != b'\n' {
            self.memory().happenings.push("torn write");
        }
        std::fs::write(&self.log, &log[..len]).unwrap();
    }

    pub fn finish(&self) -> Vec<&'static str> {
        self.acknowledge();
        std::mem::take(&mut self.memory().happenings)
    }

    fn happens(&self, what: &'static str, one_in: usize) -> bool {
        let happens = self.roll(0..one_in) == 0 && !self.memory().is_calm;
        if happens {
            self.memory().happenings.push(what);
        }
        happens
    }

    async fn maybe_die(&self) {
        if self.happens("kill", 45) {
            self.kill.notify_one();
            std::future::pending::<()>().await;
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }

    fn check_pairs(&self, request: &Request) {
        let mut open = VecDeque::new();
        for item in &request.items {
            match &**item {
                Item::Result(result) => assert_eq!(open.pop_front(), Some(&result.call_id), "seed {}", self.seed),
                _ => assert!(open.is_empty(), "seed {}: {open:?} got no result", self.seed),
            }
            if let Item::Reply(reply) = &**item {
                open.extend(reply.calls().map(|call| &call.id));
                let is_opaque = reply.parts.iter().any(|part| part.content == Content::Compaction);
                assert!(!is_opaque || reply.origin == request.setup.origin, "seed {}: a foreign compaction", self.seed);
            }
        }
        assert!(open.is_empty(), "seed {}: {open:?} got no result", self.seed);
    }

    fn check_prefix(&self, request: &Request) {
        let items = request.items.iter().map(|item| serde_json::to_string(item).unwrap());
        let now: Vec<_> = std::iter::once(serde_json::to_string(&request.setup).unwrap()).chain(items).collect();
        let mut memory = self.memory();
        let since = String::from_utf8_lossy(&memory.acknowledged[memory.last_request.1..]);
        let logged_break = ["compacted", "set_aside", "cache_break"]
            .iter()
            .any(|kind| since.contains(&format!(r#""entry":{{"{kind}""#)));
        assert!(
            now.starts_with(&memory.last_request.0) || logged_break,
            "seed {}: the prefix broke in silence",
            self.seed
        );
        assert!(now.iter().any(|item| item.contains(&memory.live_request)), "seed {}: the request was lost", self.seed);
        memory.last_request = (now, memory.acknowledged.len());
    }

    fn fault(&self, request: &Request) -> Option<FaultKind> {
        if self.happens("stream fault", 8) {
            Some([FaultKind::BrokenStream, FaultKind::Unavailable, FaultKind::RateLimited][self.roll(0..3)].clone())
        } else if self.happens("overflow", 20) {
            Some(FaultKind::Overflow)
        } else if self.happens("rejection", 25) {
            let item = Rejected::Item(self.roll(0..request.items.len() + 1));
            Some(FaultKind::Rejected([Rejected::Sealed, Rejected::Image, item][self.roll(0..3)]))
        } else {
            self.happens("refusal", 100).then_some(FaultKind::Invalid)
        }
    }

    fn contents(&self, request: &Request, asks_for_summary: bool) -> Vec<Content> {
        if self.happens("empty reply", 20) {
            return Vec::new();
        } else if request.compact {
            return vec![Content::Compaction];
        } else if asks_for_summary || self.roll(0..3) == 0 {
            return vec![Content::Text("words ".repeat(self.roll(1..60)))];
        }
        let call = |_| {
            self.memory().calls_made += 1;
            let number = self.memory().calls_made;
            let (name, input) = match self.roll(0..12) {
                0 => ("read_output", json!({ "id": format!("o{}", self.roll(0..30)) }).to_string()),
                1 => ("act", r#"{"number": 1"#.into()),
                _ => ("act", json!({ "number": number }).to_string()),
            };
            Content::Call(Call { id: format!("call_{number}"), name: name.into(), input, freeform: false })
        };
        std::iter::once(Content::Reasoning(String::new())).chain((0..self.roll(1..4)).map(call)).collect()
    }
}

#[async_trait]
impl Model for World {
    async fn respond(&self, request: &Request, _: &(dyn Fn(Delta) + Sync)) -> Result<Response, Fault> {
        self.maybe_die().await;
        self.acknowledge();
        self.check_pairs(request);
        let asks_for_summary =
            matches!(request.items.last().map(|item| &**item), Some(Item::Message(m)) if m.text == SUMMARY_REQUEST);
        if !asks_for_summary && !request.compact {
            self.check_prefix(request);
        }
        if let Some(kind) = self.fault(request) {
            return Err(Fault::new(kind, "injected"));
        }
        let sealed = |content| ReplyPart { content, raw: RawValue::from_string(r#"{"seq": 1}"#.into()).ok() };
        let parts = self.contents(request, asks_for_summary).into_iter().map(sealed).collect();
        let usage = Usage {
            input: serde_json::to_vec(&request.items).unwrap().len() as u64 / 4,
            output: 9,
            ..Usage::default()
        };
        let stop = if self.happens("cut reply", 30) { Stop::CutShort } else { Stop::Finished };
        Ok(Response { parts, stop, usage: Some(usage), request_hash: String::new() })
    }
}

#[async_trait]
impl Tool for World {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "act".into(),
            description: String::new(),
            parameters: json!({ "type": "object" }),
            freeform: None,
        }
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        arguments["number"].as_u64().is_some_and(|number| number % 3 > 0)
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        self.maybe_die().await;
        self.acknowledge();
        let started = format!(r#"{{"call_started":{{"call_id":"{}""#, context.call_id);
        let is_logged = String::from_utf8_lossy(&self.memory().acknowledged).contains(&started);
        let is_first_run = self.memory().calls_run.insert(arguments["number"].as_u64().unwrap());
        assert!(is_logged && is_first_run, "seed {}: {} ran unlogged or twice", self.seed, context.call_id);

        context.output.append(format!("{} printed\n", context.call_id).repeat(self.roll(0..200)).as_bytes())?;
        tokio::task::yield_now().await;
        self.maybe_die().await;
        let (output, state, wall_time) = (context.output.id(), ProcessState::Running, Default::default());
        Ok(match self.roll(0..6) {
            0 => Outcome {
                process: Some(Process {
                    command: "serve".into(),
                    output,
                    state,
                    wall_time,
                    denial: None,
                    pipes: Vec::new(),
                    is_cell: false,
                }),
                ..Outcome::default()
            },
            1 => Outcome {
                images: vec![Image { media_type: "image/png".into(), base64: "AA==".into() }],
                ..Outcome::default()
            },
            2 | 3 => Outcome {
                kind: OutputKind::Document(Document { name: "plan.md".into(), ..Document::default() }),
                ..Outcome::default()
            },
            _ => Outcome::default(),
        })
    }
}
