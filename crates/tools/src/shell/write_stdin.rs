//! The tool that types into a running command, or waits for more of its output.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, OtherNames, Outcome, OutputId, OutputKind, ProcessState, ScriptResult, Tool,
    ToolError, ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::Child;

use super::job::Job;
use super::limits::{MAX_WAIT, MIN_WAIT, token_limit, wait_time};
use super::state::Shell;
use super::waiting::Wait;

const CTRL_C: &str = "\u{3}";
/// How long a full terminal may go without taking more input.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct WriteStdin(pub Arc<Shell>);

#[derive(Deserialize)]
struct Arguments {
    session_id: Value,
    chars: Option<String>,
    yield_time_ms: Option<f64>,
    max_output_tokens: Option<f64>,
}

#[async_trait]
impl Tool for WriteStdin {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "write_stdin".into(),
            description: "Types into a running command, or waits until it ends, listens or wants input, and returns its new output.".into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "session_id": {"type": "number"},
                    "chars": {"type": "string", "description": "Omit to wait. Needs tty, except \\u0003 (Ctrl-C)."},
                    "yield_time_ms": {
                        "type": "number",
                        "description": "With chars: longest wait, default 250. Without: 0 only looks; any other wait lasts up to 30 s the first time, then 10 min.",
                    },
                },
                "required": ["session_id"],
            }),
            freeform: None,
        }
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["bash_output"],
            arguments: &[
                ("session_id", &["bash_id", "id", "shell_id"]),
                ("chars", &["input", "text"]),
                ("yield_time_ms", &["timeout_ms"]),
            ],
            unlisted: &[("max_output_tokens", "number")],
            unneeded: &[],
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let command = output_of(&arguments["session_id"]);
        match text_argument(arguments, &["chars"]) {
            "" => CallSummary::new(CallKind::CommandWait(command), "Wait for the command", ""),
            typed => CallSummary::new(CallKind::CommandInput(command), "Type", &format!("{typed:?}")),
        }
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Command)
    }

    fn has_ended(&self, output: OutputId) -> Option<bool> {
        self.0.jobs().get(&output).map(|job| job.has_untold_end())
    }

    fn take_outcome(&self, output: OutputId) -> Option<Outcome> {
        let job = self.0.jobs().get(&output).cloned()?;
        let outcome = self.0.take_outcome(&job, job.run_time());
        if let Some(process) = outcome.process.as_ref().filter(|process| !process.state.is_live()) {
            self.0.told_ends().insert(output, process.state);
        }
        Some(outcome)
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let arguments: Arguments = parse_arguments(arguments)?;
        let told = output_of(&arguments.session_id).and_then(|id| Some((id, *self.0.told_ends().get(&id)?)));
        if let Some((id, ProcessState::Exited(code))) = told {
            return repeat_end(id, code, context);
        }
        let job = self.find(&arguments.session_id)?;
        let (started, state) = (Instant::now(), job.state());
        let chars = arguments.chars.unwrap_or_default();
        let wait = if chars.is_empty() {
            Wait::Poll(arguments.yield_time_ms.map(|milliseconds| Duration::from_millis(milliseconds as u64)))
        } else {
            if self.0.settings.forbids_changes && !job.task.is_read_only {
                return Err(ToolError(
                    "Not sent: nothing may change now, and that command could. You can still wait for its output."
                        .into(),
                ));
            }
            if chars != CTRL_C && job.child().is_some_and(|child| child.has_terminal()) {
                self.0.permit_typing(&chars, job.task.side, &job.task.cwd, context).await?;
            }
            context.cancel.run_until_cancelled(send(&job, &chars)).await.transpose()?;
            job.waiting.reset();
            Wait::AtMost(wait_time(arguments.yield_time_ms, MIN_WAIT, MAX_WAIT))
        };
        let idle = job.wait(state, wait, context).await;
        if idle.is_none() && !chars.is_empty() {
            job.record_while_busy(&context.work);
        }

        let mut outcome = self.0.report(&job, idle, started.elapsed(), context).await;
        if let OutputKind::Log { max_tokens } = &mut outcome.kind {
            *max_tokens = token_limit(arguments.max_output_tokens).or(*max_tokens);
        }
        Ok(outcome)
    }
}

impl WriteStdin {
    fn find(&self, session_id: &Value) -> Result<Arc<Job>, ToolError> {
        let job = output_of(session_id).and_then(|id| self.0.jobs().get(&id).cloned());
        job.ok_or_else(|| {
            let live = self.0.live_ids();
            let next = if live.is_empty() {
                "Nothing is running; start a command with exec_command.".into()
            } else {
                format!("Running: {}.", live.join(", "))
            };
            ToolError(format!("No running command has session id {session_id}. {next}"))
        })
    }
}

/// Answers a call about a command whose end and last output the model has been shown.
fn repeat_end(id: OutputId, code: i32, context: &CallContext) -> Result<Outcome, ToolError> {
    let text =
        format!("Process exited with code {code} before this call. Its last output is above, and all of it is {id}.");
    context.output.append(text.as_bytes())?;
    let for_script = json!({ "chunk_id": id.to_string(), "exit_code": code, "output": format!("[{text}]") });
    Ok(Outcome { structured: Some(for_script), failed: code != 0, ..Outcome::default() })
}

/// A command's session id is the number of its output.
fn output_of(session_id: &Value) -> Option<OutputId> {
    match session_id {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64().filter(|id| *id >= 0.0 && id.fract() == 0.0).map(|id| OutputId(id as u64)),
    }
}

/// A command that has ended takes nothing, and the report that follows says why.
async fn send(job: &Job, chars: &str) -> Result<(), ToolError> {
    let Some(child) = job.child() else { return Ok(()) };
    match job.state() {
        // A shell starts its background children deaf to Ctrl-C.
        ProcessState::Detached(_) if chars == CTRL_C => job.stop().await,
        _ if child.has_terminal() => type_in(&child, chars.as_bytes()).await?,
        _ if chars == CTRL_C => child.interrupt(),
        _ => {
            return Err(ToolError(
                "This command has no terminal, so it takes no input but \"\\u0003\" (Ctrl-C). To type into it, \
                 start it again with tty set to true."
                    .into(),
            ));
        }
    }
    Ok(())
}

async fn type_in(child: &Child, bytes: &[u8]) -> Result<(), ToolError> {
    let started = Instant::now();
    let mut sent = 0;
    while sent < bytes.len() {
        match timeout(STALL_TIMEOUT, child.write(&bytes[sent..])).await {
            Ok(Ok(count)) if started.elapsed() < MAX_WAIT => sent += count,
            // The terminal has closed.
            Ok(Err(_)) => break,
            stalled => {
                sent += stalled.ok().and_then(Result::ok).unwrap_or(0);
                return Err(ToolError(format!(
                    "The command is not reading its input: it took only the first {sent} of {} bytes. Call \
                     write_stdin without chars to see its output.",
                    bytes.len()
                )));
            }
        }
    }
    Ok(())
}
