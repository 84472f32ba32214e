//! The `--json` event stream, in the names and shapes of `codex exec --json`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::{Map, Value, json};
use uncut_config::environment;
use uncut_protocol::{
    AgentCost, Event, FaultKind, OutputId, PlanStep, ProcessState, Search, Spending, StepStatus, TurnEnd, Unread,
    Worktree,
};

use super::collab::Collab;
use super::terminal;

const MAX_AGGREGATED_BYTES: u64 = 1 << 20;

pub struct JsonEvents {
    /// Set for a sub-agent's events, each of which names it.
    agent: Option<String>,
    children: HashMap<String, JsonEvents>,
    next_id: u64,
    has_started_turn: bool,
    /// The items of commands and MCP calls that have not ended.
    running: HashMap<OutputId, Value>,
    todo_list: Option<Value>,
    collab: Collab,
    /// Held back until the commands are stopped, so that it is the last line.
    closing: (Spending, Vec<Unread>),
    costs: Vec<AgentCost>,
    /// More fields for the last line.
    pub extras: Map<String, Value>,
    written: io::Result<()>,
}

impl JsonEvents {
    pub fn new() -> Self {
        Self {
            agent: None,
            children: HashMap::new(),
            costs: Vec::new(),
            extras: Map::new(),
            next_id: 0,
            has_started_turn: false,
            running: HashMap::new(),
            todo_list: None,
            collab: Collab::default(),
            closing: Default::default(),
            written: Ok(()),
        }
    }

    pub fn begin(&mut self, session_id: &str, worktree: Option<&Worktree>) {
        self.collab.sender = session_id.to_owned();
        let mut first = json!({ "type": "thread.started", "thread_id": session_id });
        if let Some(worktree) = worktree {
            first["worktree"] = worktree_object(worktree);
        }
        self.write(first);
    }

    pub fn on(&mut self, event: &Event) {
        match event {
            // Late input can start a further turn, which belongs to the same run.
            Event::TurnStarted if !self.has_started_turn => {
                self.has_started_turn = true;
                self.write(json!({ "type": "turn.started" }));
            }
            Event::Message(text) => self.whole_item(json!({ "type": "agent_message", "text": text })),
            Event::Reasoning(text) => self.whole_item(json!({ "type": "reasoning", "text": text })),
            Event::Warning(message) => self.whole_item(json!({ "type": "error", "message": message })),
            Event::Retrying { attempt, of, wait, cause } => {
                let message = format!("Retry {attempt} of {of} in {:.1} s: {cause}", wait.as_secs_f64());
                self.whole_item(json!({ "type": "error", "message": message }));
            }
            Event::CommandStarted { output, command } => {
                self.start_item(*output, command_item(command, "", "in_progress"))
            }
            Event::ServerCallStarted { output, server, tool, arguments } => {
                let item = json!({
                    "type": "mcp_tool_call", "server": server, "tool": tool, "arguments": arguments,
                    "result": null, "error": null, "status": "in_progress",
                });
                self.start_item(*output, item);
            }
            Event::ServerCallEnded { output, result } => self.end_server_call(*output, result),
            Event::Team(agents) => self.collab.agents.clone_from(agents),
            Event::CallStarted { id, summary, .. } => {
                let Some((item, target)) = self.collab.item(&summary.kind) else { return };
                let item = self.with_id(item);
                self.write_item("item.started", &item);
                self.collab.running.insert(id.clone(), (item, target));
            }
            Event::CallEnded { id, failed } => {
                if let Some(item) = self.collab.complete(id, *failed) {
                    self.write_item("item.completed", &item);
                }
            }
            Event::CommandDeclined { command, reason } => self.whole_item(command_item(command, reason, "declined")),
            Event::CommandEnded { output, path, state } => self.end_command(*output, path, *state),
            Event::FilesChanged { changes, applied, .. } => {
                let changes: Vec<_> =
                    changes.iter().map(|c| json!({ "path": c.path.to_string_lossy(), "kind": c.kind })).collect();
                let mut item =
                    self.with_id(json!({ "type": "file_change", "changes": changes, "status": "in_progress" }));
                self.write_item("item.started", &item);
                item["status"] = if *applied { "completed" } else { "failed" }.into();
                self.write_item("item.completed", &item);
            }
            Event::Searched(Search { id, query, action }) => {
                let item =
                    self.with_id(json!({ "type": "web_search", "call_id": id, "query": query, "action": action }));
                self.write_item("item.started", &item);
                self.write_item("item.completed", &item);
            }
            Event::OfAgent { name, event } => self.on_child(name, event),
            Event::AgentCosts(costs) => self.costs.clone_from(costs),
            Event::Plan(steps) => self.update_plan(steps),
            Event::TurnEnded { spent, unread, .. } => self.closing = (*spent, unread.clone()),
            _ => {}
        }
    }

    fn on_child(&mut self, name: &str, event: &Event) {
        let child =
            self.children.entry(name.to_owned()).or_insert_with(|| Self { agent: Some(name.into()), ..Self::new() });
        child.collab.agents.clone_from(&self.collab.agents);
        let own = child.collab.agents.iter().find(|agent| agent.name == name);
        child.collab.sender = own.map(|agent| agent.session_id.clone()).unwrap_or_default();
        let own_spending = own.map(|agent| agent.spent);
        child.on(event);
        if let Event::TurnEnded { end, .. } = event {
            // The event has the whole tree's.
            child.closing.0 = own_spending.unwrap_or_default();
            child.has_started_turn = false;
            // If stdout has failed, the root's next line fails too.
            let _ = child.finish(end);
        }
    }

    pub fn finish(&mut self, end: &TurnEnd) -> io::Result<()> {
        if let Some(item) = self.todo_list.take() {
            self.write_item("item.completed", &item);
        }
        let (spent, unread) = std::mem::take(&mut self.closing);
        let mut last = match end.failure() {
            Some(message) => {
                self.write(json!({ "type": "error", "message": message }));
                json!({ "type": "turn.failed", "error": { "message": message } })
            }
            None => json!({ "type": "turn.completed" }),
        };
        if matches!(end, TurnEnd::Fault { kind: FaultKind::QuotaSpent, .. }) {
            last["error"]["code"] = "quota_spent".into();
        }
        add_spending(&mut last, spent);
        if !self.costs.is_empty() {
            last["agents"] = self.costs.iter().map(agent_object).collect();
        }
        if !unread.is_empty() {
            last["unread"] = unread.iter().map(unread_object).collect();
        }
        for (key, value) in std::mem::take(&mut self.extras) {
            last[key] = value;
        }
        self.write(last);
        std::mem::replace(&mut self.written, Ok(()))
    }

    fn start_item(&mut self, output: OutputId, item: Value) {
        let item = self.with_id(item);
        self.write_item("item.started", &item);
        self.running.insert(output, item);
    }

    fn end_server_call(&mut self, output: OutputId, result: &Result<Value, String>) {
        let Some(mut item) = self.running.remove(&output) else { return };
        match result {
            Ok(raw) => {
                item["result"] = json!({ "content": raw["content"], "structured_content": raw["structuredContent"] })
            }
            Err(message) => item["error"] = json!({ "message": message }),
        }
        item["status"] =
            if result.as_ref().is_ok_and(|raw| raw["isError"] != true) { "completed" } else { "failed" }.into();
        self.write_item("item.completed", &item);
    }

    fn end_command(&mut self, output: OutputId, path: &Path, state: ProcessState) {
        let Some(mut item) = self.running.remove(&output) else { return };
        let code = match state {
            ProcessState::Exited(code) | ProcessState::Detached(code) => Some(code),
            _ => None,
        };
        item["aggregated_output"] = aggregated_output(path).unwrap_or_default().into();
        item["exit_code"] = code.into();
        item["status"] = if code == Some(0) { "completed" } else { "failed" }.into();
        self.write_item("item.completed", &item);
    }

    fn update_plan(&mut self, steps: &[PlanStep]) {
        let (kind, mut item) = match self.todo_list.take() {
            Some(item) => ("item.updated", item),
            None => ("item.started", self.with_id(json!({ "type": "todo_list" }))),
        };
        item["items"] =
            steps.iter().map(|s| json!({ "text": s.step, "completed": s.status == StepStatus::Completed })).collect();
        self.write_item(kind, &item);
        self.todo_list = Some(item);
    }

    fn whole_item(&mut self, item: Value) {
        let item = self.with_id(item);
        self.write_item("item.completed", &item);
    }

    fn with_id(&mut self, mut item: Value) -> Value {
        if let Some(fields) = item.as_object_mut() {
            fields.shift_insert(
                0,
                "id".into(),
                format!(
                    "{}item_{}",
                    self.agent.as_ref().map_or(String::new(), |name| format!("{name}/")),
                    self.next_id
                )
                .into(),
            );
        }
        self.next_id += 1;
        item
    }

    fn write_item(&mut self, kind: &str, item: &Value) {
        self.write(json!({ "type": kind, "item": item }));
    }

    fn write(&mut self, mut event: Value) {
        if let Some(name) = &self.agent {
            event["agent"] = name.as_str().into();
        }
        if self.written.is_ok() {
            // Some line readers break at these two, which JSON allows unescaped.
            self.written =
                terminal::print(&event.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029"));
        }
    }
}

pub fn worktree_object(Worktree { name, path, branch }: &Worktree) -> Value {
    json!({ "name": name, "path": path.to_string_lossy(), "branch": branch })
}

fn agent_object(AgentCost { name, session_id, role, worktree, spent }: &AgentCost) -> Value {
    let worktree = worktree.as_ref().map(worktree_object);
    let mut agent = json!({ "agent": name, "thread_id": session_id, "role": role, "worktree": worktree });
    add_spending(&mut agent, *spent);
    agent
}

fn unread_object(Unread { output, name, unread_bytes, total_bytes, agent }: &Unread) -> Value {
    let mut unread =
        json!({ "id": output.to_string(), "name": name, "unread_bytes": unread_bytes, "total_bytes": total_bytes });
    if let Some(agent) = agent {
        unread["agent"] = agent.as_str().into();
    }
    unread
}

fn add_spending(object: &mut Value, Spending { usage, cost, .. }: Spending) {
    object["usage"] = json!({
        "input_tokens": usage.input,
        "cached_input_tokens": usage.cached,
        "cache_write_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
        "reasoning_output_tokens": usage.reasoning,
    });
    object["cost_usd"] = cost.dollars().into();
}

fn command_item(command: &str, output: &str, status: &str) -> Value {
    let quoted = shlex::try_quote(command).unwrap_or(command.into());
    json!({
        "type": "command_execution",
        "command": format!("{} -c {quoted}", environment::shell_program().display()),
        "aggregated_output": output,
        "exit_code": null,
        "status": status,
    })
}

fn aggregated_output(path: &Path) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(MAX_AGGREGATED_BYTES).read_to_end(&mut bytes)?;
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if size > MAX_AGGREGATED_BYTES {
        text.truncate(text.trim_end_matches(char::REPLACEMENT_CHARACTER).len());
        text +=
            &format!("\n[These are the first {MAX_AGGREGATED_BYTES} of {size} bytes. All are in {}]", path.display());
    }
    Ok(text)
}
