//! `exec` and `wait`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Freeform, LONGEST_WAIT, OtherNames, Outcome, OutputId, ScriptResult, Tool,
    ToolError, ToolSpec, parse_arguments, text_argument,
};

use crate::cell::Cell;
use crate::environment::Environment;
use crate::waiting::{EXEC_WAIT, Wait};
use crate::{engine, pragma, signature};

const MAX_LIVE_CELLS: usize = 8;

pub fn pair(environment: Environment) -> [Arc<dyn Tool>; 2] {
    let cells = Arc::new(Cells::default());
    [
        Arc::new(Exec { environment: Arc::new(environment), cells: cells.clone() }),
        Arc::new(WaitTool { cells, told: Cells::default() }),
    ]
}

/// The cells whose end has not been reported.
#[derive(Default)]
struct Cells(Mutex<BTreeMap<OutputId, Arc<Cell>>>);

impl Cells {
    fn all(&self) -> MutexGuard<'_, BTreeMap<OutputId, Arc<Cell>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn live_ids(&self) -> Vec<String> {
        self.all().iter().filter(|(_, cell)| !cell.has_ended()).map(|(id, _)| id.0.to_string()).collect()
    }

    async fn report(&self, cell: &Cell, wait: Wait, max_tokens: Option<f64>, context: &CallContext) -> Outcome {
        let max_tokens = max_tokens.map(|tokens| tokens as u64).filter(|tokens| *tokens > 0);
        let outcome = cell.report(wait, max_tokens, context).await;
        if outcome.process.as_ref().is_some_and(|process| !process.state.is_live()) {
            self.all().remove(&cell.output.id());
        }
        outcome
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        for cell in self.all().values() {
            cell.stop.cancel();
        }
    }
}

fn wait_time(milliseconds: Option<f64>) -> Option<Duration> {
    milliseconds.map(|milliseconds| Duration::from_millis(milliseconds as u64).min(LONGEST_WAIT))
}

struct Exec {
    environment: Arc<Environment>,
    cells: Arc<Cells>,
}

#[derive(Deserialize)]
struct ExecArguments {
    code: String,
}

#[async_trait]
impl Tool for Exec {
    fn spec(&self) -> ToolSpec {
        let declarations: Vec<_> = self.environment.described.iter().map(signature::declaration).collect();
        ToolSpec {
            name: "exec".into(),
            description: format!("{}\n{}", include_str!("exec.md"), declarations.join("\n")),
            parameters: json!({
                "type": "object",
                "properties": {"code": {"type": "string", "description": "JavaScript."}},
                "required": ["code"],
            }),
            freeform: Some(Freeform { argument: "code".into(), lark_grammar: None }),
        }
    }

    fn other_names(&self) -> OtherNames {
        OtherNames { arguments: &[("code", &["input", "script", "source"])], ..OtherNames::default() }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::new(CallKind::Script, "Run a script", text_argument(arguments, &["code"]))
    }

    fn script_result(&self) -> Option<ScriptResult> {
        None
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let ExecArguments { code } = parse_arguments(arguments)?;
        let pragma = pragma::read(&code)?;
        let live = self.cells.live_ids();
        if live.len() >= MAX_LIVE_CELLS {
            return Err(ToolError(format!(
                "Nothing was run: {MAX_LIVE_CELLS} cells are still running, which is the limit. Wait for one, or stop \
                 one with wait and terminate. Their IDs: {}.",
                live.join(", ")
            )));
        }
        let cell = Arc::new(Cell::new(code, context.output.clone(), context.cancel.child_token()));
        engine::start(cell.clone(), self.environment.clone(), context.events.clone())?;
        self.cells.all().insert(cell.output.id(), cell.clone());
        let wait = Wait::AtMost(wait_time(pragma.yield_time_ms).unwrap_or(EXEC_WAIT));
        Ok(self.cells.report(&cell, wait, pragma.max_output_tokens, context).await)
    }
}

struct WaitTool {
    cells: Arc<Cells>,
    /// The cells whose end the model was told without asking. It may still ask.
    told: Cells,
}

#[derive(Deserialize)]
struct WaitArguments {
    cell_id: Value,
    yield_time_ms: Option<f64>,
    max_tokens: Option<f64>,
    terminate: Option<bool>,
}

#[async_trait]
impl Tool for WaitTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "wait".into(),
            description: "Waits for a script that exec left running, and returns what it has printed since.".into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "cell_id": {"type": "string"},
                    "yield_time_ms": {"type": "number", "description": "0 only looks; any other wait lasts up to 30 s the first time, then 10 min."},
                    "terminate": {"type": "boolean", "description": "Stop the script and its calls."},
                },
                "required": ["cell_id"],
            }),
            freeform: None,
        }
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            arguments: &[("max_tokens", &["max_output_tokens"]), ("yield_time_ms", &["timeout_ms"])],
            unlisted: &[("max_tokens", "number")],
            ..OtherNames::default()
        }
    }

    fn describe(&self, _: &Value) -> CallSummary {
        CallSummary::new(CallKind::ScriptWait, "Wait for the script", "")
    }

    fn script_result(&self) -> Option<ScriptResult> {
        None
    }

    fn has_ended(&self, output: OutputId) -> Option<bool> {
        self.cells.all().get(&output).map(|cell| cell.has_ended())
    }

    fn take_outcome(&self, output: OutputId) -> Option<Outcome> {
        let cell = self.cells.all().get(&output).cloned()?;
        let outcome = cell.report_unasked();
        if outcome.process.as_ref().is_some_and(|process| !process.state.is_live()) {
            self.cells.all().remove(&output);
            self.told.all().insert(output, cell);
        }
        Some(outcome)
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let WaitArguments { cell_id, yield_time_ms, max_tokens, terminate } = parse_arguments(arguments)?;
        let id = cell_id.as_str().map_or_else(|| cell_id.as_u64().map(OutputId), |text| text.trim().parse().ok());
        if let Some(cell) = id.and_then(|id| self.told.all().remove(&id)) {
            context.output.append(b"The script ended before this call. Its status and its last output are above.")?;
            return Ok(Outcome { images: cell.take_images(), ..Outcome::default() });
        }
        let Some(cell) = id.and_then(|id| self.cells.all().get(&id).cloned()) else {
            let next = match self.cells.live_ids() {
                live if live.is_empty() => "No script is running. For a command, use tools.write_stdin.".into(),
                live => format!("Running: {}.", live.join(", ")),
            };
            return Err(ToolError(format!("No running script has the cell ID {cell_id}. {next}")));
        };
        if terminate == Some(true) {
            cell.stop.cancel();
        }
        Ok(self.cells.report(&cell, Wait::Poll(wait_time(yield_time_ms)), max_tokens, context).await)
    }
}
