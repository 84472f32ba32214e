//! The gate works on another thread, so the runtime's own stays free.
//!
//! Nothing here is timed. The blocking pool has one thread, which the tool keeps busy until the test lets it go.

#![allow(clippy::unwrap_used, reason = "tests")]

use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use async_trait::async_trait;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use uncut_agent::{Agent, Settings, Toolbox};
use uncut_protocol::*;
use uncut_session::{Entry, Limits, Session, records};

/// A model that calls its one tool once and then answers, and that tool, which prints 4 MB of errors.
struct Build {
    pool_released: Mutex<Option<mpsc::Receiver<()>>>,
}

#[async_trait]
impl Model for Build {
    async fn respond(&self, request: &Request, _: &(dyn Fn(Delta) + Sync)) -> Result<Response, Fault> {
        let content = if request.items.iter().any(|item| matches!(**item, Item::Result(_))) {
            Content::Text("It fails.".into())
        } else {
            Content::Call(Call { id: "call_1".into(), name: "build".into(), input: "{}".into(), freeform: false })
        };
        Ok(Response { parts: vec![content.into()], stop: Stop::Finished, usage: None, request_hash: String::new() })
    }
}

#[async_trait]
impl Tool for Build {
    fn spec(&self) -> ToolSpec {
        ToolSpec { name: "build".into(), description: String::new(), parameters: Value::Null, freeform: None }
    }

    async fn call(&self, _: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        context.output.append("error: it is broken\n".repeat(200_000).as_bytes())?;
        let released = self.pool_released.lock().unwrap().take().unwrap();
        tokio::task::spawn_blocking(move || released.recv());
        Ok(Outcome::default())
    }
}

fn runtime() -> Runtime {
    Builder::new_current_thread().max_blocking_threads(1).enable_time().build().unwrap()
}

/// An agent, the notice that its call's output is on its way to the gate, and what holds the pool until it is dropped.
fn agent_in(parent: &Path) -> (Agent, Arc<Notify>, mpsc::Sender<()>) {
    let (pool_holder, released) = mpsc::channel();
    let build = Arc::new(Build { pool_released: Mutex::new(Some(released)) });
    let toolbox = Toolbox::new([Arc::clone(&build) as Arc<dyn Tool>]);
    let mut session = Session::create(parent, Path::new("/p"), Limits::default()).unwrap();
    session.set_setup(Setup { tools: toolbox.specs(), context_window: 200_000, ..Setup::default() }).unwrap();
    let call_ended = Arc::new(Notify::new());
    let notify = Arc::clone(&call_ended);
    let events = Events::new(move |event| {
        if matches!(event, Event::CallEnded { .. }) {
            notify.notify_one();
        }
    });
    (Agent::new(session, build, toolbox, Settings::default(), events), call_ended, pool_holder)
}

fn results(agent: &Agent) -> Vec<String> {
    let text = |entry| if let Entry::Result { result, .. } = entry { Some(result.text) } else { None };
    records(agent.session().folder()).unwrap().filter_map(|record| text(record.entry)).collect()
}

#[test]
fn another_task_can_interrupt_the_gate_and_the_call_still_gets_a_true_result() {
    let parent = tempfile::tempdir().unwrap();
    let (mut agent, call_ended, pool_holder) = agent_in(parent.path());
    let handle = agent.handle();
    runtime().block_on(async {
        tokio::spawn(async move {
            call_ended.notified().await;
            handle.send(Command::Interrupt);
            drop(pool_holder);
        });
        assert_eq!(agent.run_turn("Build it".into()).await, TurnEnd::Interrupted);
        assert_eq!(agent.run_turn("Go on".into()).await, TurnEnd::Answered("It fails.".into()));
    });
    let [result] = results(&agent).try_into().unwrap();
    assert!(
        result.ends_with(r#"4000000 bytes are shown. All of it is stored. Next: read_output {"id":"o1"}]"#),
        "{result}"
    );
    assert_eq!(agent.session().store().path(OutputId(1)).metadata().unwrap().len(), 4_000_000);
}

#[test]
fn a_turn_that_is_dropped_at_the_gate_leaves_the_agent_its_session() {
    let parent = tempfile::tempdir().unwrap();
    let (mut agent, call_ended, pool_holder) = agent_in(parent.path());
    runtime().block_on(async {
        tokio::select! {
            _ = agent.run_turn("Build it".into()) => {}
            () = call_ended.notified() => {}
        }
        assert!(agent.session().state().is_unfinished());
        drop(pool_holder);
        assert_eq!(agent.run_turn("Go on".into()).await, TurnEnd::Answered("It fails.".into()));
    });
    let [result] = results(&agent).try_into().unwrap();
    assert!(result.contains("outcome unknown") && result.contains("error: it is broken"), "{result}");
}

#[test]
fn an_agent_and_its_turn_can_move_between_threads() {
    fn shared<T: Send + Sync>(value: T) -> T {
        value
    }
    let parent = tempfile::tempdir().unwrap();
    let mut agent = shared(agent_in(parent.path()).0);
    let end = runtime().block_on(async { tokio::spawn(async move { agent.run_turn("Build it".into()).await }).await });
    assert_eq!(end.unwrap(), TurnEnd::Answered("It fails.".into()));
}
