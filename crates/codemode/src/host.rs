//! All that a script can do outside the engine. It runs on the cell's thread.

use std::cell::{Cell as Slot, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, JoinSet};
use uncut_protocol::{OutputKind, Returned, ScriptResult, ToolError};

use crate::cell::{Cell, Halt};
use crate::environment::Environment;
use crate::failure::Failures;
use crate::logs::Logs;
use crate::provenance::{self, Provenance};
use crate::values::Values;
use crate::{results, signature};

const MAX_PENDING: usize = 10_000;
const MAX_TIMER: Duration = Duration::from_secs(24 * 3600);
/// What one script may write with `store`. A write counts as at least a disk block.
const MAX_STORED_BYTES: usize = 256 << 20;
const BLOCK_BYTES: usize = 4096;
const MAX_NAMED_CALLS: usize = 10;

/// The error becomes an exception in the script.
type Thrown<T> = Result<T, String>;

/// The id of a call with its result, or of a timer.
type Settled = (u32, Option<Result<Returned, ToolError>>);

pub struct Host {
    pub cell: Arc<Cell>,
    pub environment: Arc<Environment>,
    pub failures: RefCell<Failures>,
    runtime: Handle,
    /// Moves on while the script waits.
    deadline: Slot<Instant>,
    tasks: RefCell<JoinSet<Settled>>,
    calls: RefCell<BTreeMap<u32, Call>>,
    timers: RefCell<BTreeMap<u32, AbortHandle>>,
    provenance: RefCell<Provenance>,
    logs: RefCell<Logs>,
    stored_bytes: Slot<usize>,
}

struct Call {
    tool: String,
    stack: String,
}

impl Host {
    pub fn new(cell: Arc<Cell>, environment: Arc<Environment>, runtime: Handle) -> Self {
        let deadline = Slot::new(Instant::now() + environment.limits.busy_time);
        let (failures, tasks, calls, timers, provenance, logs, stored_bytes) = Default::default();
        Self { cell, environment, failures, runtime, deadline, tasks, calls, timers, provenance, logs, stored_bytes }
    }

    pub fn must_stop(&self) -> bool {
        if Instant::now() > self.deadline.get() {
            self.cell.halt(Halt::OutOfTime(self.environment.limits.busy_time));
        }
        self.cell.stop.is_cancelled()
    }

    pub fn print(&self, text: &str) {
        let attach = |data: &str| match self.image(data) {
            Ok(()) => "[attached as an image]".into(),
            Err(error) => format!("[{error}]"),
        };
        let provenance = self.provenance.borrow();
        let text = provenance.with_views(text);
        let text = provenance.unfold(&text, attach);
        let mut logs = self.logs.borrow_mut();
        let text = logs.tidy(&text);
        if let Some(note) = logs.take_note() {
            self.cell.note_redraws(note);
        }
        self.cell.statuses().add_printed(&text);
        self.cell.print(&text, provenance.documents_in(&text));
    }

    /// `data` is base64, alone or in a data URL.
    pub fn image(&self, data: &str) -> Thrown<()> {
        let attach = || {
            let base64 = data.split_once(";base64,").map_or(data, |(_, base64)| base64);
            let bytes = BASE64_STANDARD
                .decode(base64.split_ascii_whitespace().collect::<String>())
                .map_err(|_| "it is not a data URL in base64. For a file, pass what tools.view_image returns.")?;
            let (image, note) = (self.environment.load_image)(&bytes).map_err(|ToolError(error)| error)?;
            self.cell.attach(image)?;
            if let Some(note) = note {
                self.cell.print(&format!("[An image is attached. {note}]"), Vec::new());
            }
            Ok(())
        };
        attach().map_err(|error: String| format!("The image cannot be shown: {error}"))
    }

    pub fn store(&self, key: &str, json: &str) -> Thrown<()> {
        self.stored_bytes.set(self.stored_bytes.get() + json.len().max(BLOCK_BYTES));
        if self.stored_bytes.get() > MAX_STORED_BYTES {
            let limit = MAX_STORED_BYTES >> 20;
            return Err(format!("A script may store {limit} MiB in all. Store fewer values, and each one once."));
        }
        let document = provenance::merge(&self.provenance.borrow().documents_in(json));
        self.values().store(key, json, document).map_err(|error| format!("The value cannot be stored: {error}."))
    }

    /// Empty if there is no such value.
    pub fn load(&self, key: &str) -> Thrown<String> {
        let loaded = self.values().load(key).map_err(|error| format!("The value cannot be loaded: {error}."))?;
        let (json, document) = loaded.unwrap_or_default();
        let mut provenance = self.provenance.borrow_mut();
        if let Ok(value) = serde_json::from_str(&json) {
            provenance.add_result(&value);
            self.logs.borrow_mut().add_value(&value, document.is_some());
        }
        if let Some(document) = document {
            provenance.add_document(document, &json);
        }
        Ok(json)
    }

    /// `ALL_TOOLS`, as JSON.
    pub fn tools(&self) -> String {
        let deferred = self.wait_for(self.environment.dispatch.deferred_tools()).unwrap_or_default();
        let mut all: Vec<_> = self.environment.described.iter().chain(&deferred).collect();
        all.sort_by_key(|tool| &tool.spec.name);
        let entries = all.into_iter().map(|tool| {
            let description = format!("{}\n{}", tool.spec.description, signature::signature(tool));
            json!({ "name": tool.spec.name, "description": description })
        });
        Value::from_iter(entries).to_string()
    }

    pub fn call(&self, id: u32, tool: String, json: &str, stack: String) -> Thrown<()> {
        self.check_room()?;
        let arguments: Value =
            serde_json::from_str(json).map_err(|error| format!("The arguments are unusable: {error}."))?;
        let (dispatch, name, cell) = (self.environment.dispatch.clone(), tool.clone(), self.cell.clone());
        let is_poll =
            arguments.get("session_id").is_some() && dispatch.script_result(&name) == Some(ScriptResult::Command);
        if is_poll {
            cell.waiting.note_command_poll_started();
        }
        let call = async move {
            let result = dispatch.call(&name, arguments, cell.stop.clone()).await;
            if is_poll {
                cell.waiting.note_command_poll_ended();
            }
            (id, Some(result))
        };
        self.tasks.borrow_mut().spawn_on(call, &self.runtime);
        self.calls.borrow_mut().insert(id, Call { tool, stack });
        Ok(())
    }

    pub fn set_timer(&self, id: u32, milliseconds: f64) -> Thrown<()> {
        self.check_room()?;
        let due = Instant::now() + Duration::from_millis(milliseconds as u64).min(MAX_TIMER);
        let timer = async move {
            tokio::time::sleep_until(due.into()).await;
            (id, None)
        };
        self.timers.borrow_mut().insert(id, self.tasks.borrow_mut().spawn_on(timer, &self.runtime));
        Ok(())
    }

    pub fn clear_timer(&self, id: u32) {
        if let Some(timer) = self.timers.borrow_mut().remove(&id) {
            timer.abort();
        }
    }

    /// Waits for a call or a timer, and gives its id with JSON or an error. `None` if none is left, or on a stop.
    pub fn next_settled(&self) -> Option<(u32, Result<String, String>)> {
        let (id, result) = loop {
            // A timer that was cleared ends with an error.
            if let Ok(ended) = self.wait_for(self.tasks.borrow_mut().join_next())?? {
                break ended;
            }
        };
        self.timers.borrow_mut().remove(&id);
        let Some((result, Call { tool, stack })) = result.zip(self.calls.borrow_mut().remove(&id)) else {
            return Some((id, Ok(String::new())));
        };
        let result = result.map_err(|ToolError(error)| error).and_then(|returned| self.result_as_json(&tool, returned));
        if let Err(error) = &result {
            self.failures.borrow_mut().note_failed_call(error, &tool, stack);
        }
        Some((id, result))
    }

    /// Stops the calls whose results the script never took, and tells the model of them.
    pub fn stop_pending_calls(&self) {
        self.cell.stop.cancel();
        for timer in self.timers.take().values() {
            timer.abort();
        }
        let (mut tasks, calls, mut outputs) = (self.tasks.take(), self.calls.take(), BTreeMap::new());
        while let Some(ended) = self.runtime.block_on(tasks.join_next()) {
            if let Ok((id, Some(Ok(returned)))) = ended {
                outputs.insert(id, returned.output);
            }
        }
        for (id, Call { tool, stack }) in calls.iter().take(MAX_NAMED_CALLS) {
            let place = crate::failure::lines_in(stack).next().map(|line| format!(" on line {line}"));
            let output = outputs.get(id).map(|output| format!(" Its output is {output}, for read_output."));
            let (place, output) = (place.unwrap_or_default(), output.unwrap_or_default());
            let note = format!(
                "[The script ended before it had the result of {tool}{place}. That call may have done all, part or \
                 none of its work.{output}]"
            );
            self.cell.print(&note, Vec::new());
        }
        if calls.len() > MAX_NAMED_CALLS {
            self.cell.print(&format!("[The same goes for {} more calls.]", calls.len() - MAX_NAMED_CALLS), Vec::new());
        }
    }

    fn result_as_json(&self, tool: &str, returned: Returned) -> Result<String, String> {
        let shape = self.environment.dispatch.script_result(tool).unwrap_or_default();
        let result = results::for_script(shape, &returned);
        let mut provenance = self.provenance.borrow_mut();
        self.cell.statuses().add_result(&returned);
        if let Some(command) = &returned.outcome.process {
            self.cell.note_pipes(command);
        }
        if let Some(denial) = returned.outcome.process.and_then(|process| process.denial) {
            self.cell.note_denial(denial);
        }
        if let OutputKind::Document(document) = returned.outcome.kind {
            if let Some(Value::String(file)) = &returned.outcome.structured {
                provenance.add_view(file, &returned.text);
            }
            provenance.add_document(document, &returned.text);
            self.logs.borrow_mut().add_document(&returned.text);
        } else {
            self.logs.borrow_mut().add_log(Some(returned.output), &returned.text);
        }
        let value = result?;
        provenance.add_result(&value);
        Ok(value.to_string())
    }

    /// `None` on a stop.
    fn wait_for<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let started = Instant::now();
        let value = self.runtime.block_on(self.cell.stop.run_until_cancelled(future));
        self.deadline.set(self.deadline.get() + started.elapsed());
        value
    }

    fn check_room(&self) -> Thrown<()> {
        if self.calls.borrow().len() + self.timers.borrow().len() >= MAX_PENDING {
            return Err(format!("{MAX_PENDING} calls and timers are pending, which is the limit. Await some first."));
        }
        Ok(())
    }

    fn values(&self) -> Values<'_> {
        Values { beside: self.cell.output.path() }
    }
}
