//! Hooks: the user's own commands, run at set moments of a session.

mod answer;
mod condition;
mod moments;
mod permission;
mod process;
mod tool_use;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;
use uncut_config::hooks::{Hook, HookEvent, SHORT_TIMEOUT};
use uncut_config::{Config, SandboxMode};
use uncut_protocol::{Event, Events, ExtensionContext, OutputId};
use uncut_tools::ApprovalPolicy;

use self::answer::Answer;
use self::process::Runner;
use self::tool_use::ToolUse;

const DEFAULT_STOP_LIMIT: u32 = 20;
const MAX_IN_BACKGROUND: usize = 64;
/// Linux allows 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 120 << 10;

pub struct Hooks {
    hooks: Vec<Hook>,
    notify: Vec<String>,
    runner: Arc<Runner>,
    /// `SessionStart`'s `source`.
    source: &'static str,
    stop_limit: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Set once the session has started.
    context: Option<ExtensionContext>,
    permission_mode: &'static str,
    turn_id: String,
    prompts: Vec<String>,
    /// Commands that outlasted their call, each with its output's file. `PostToolUse` waits for their end.
    unfinished: HashMap<OutputId, (ToolUse, PathBuf)>,
    background: JoinSet<()>,
}

impl Hooks {
    /// `None` if there is nothing to run.
    pub fn new(config: &Config, hooks: Vec<Hook>, is_resumed: bool) -> Option<Self> {
        let values = &config.values;
        (!hooks.is_empty() || !values.notify.is_empty()).then(|| Self {
            hooks,
            notify: values
                .notify
                .iter()
                .map(|word| uncut_sandbox::join("".as_ref(), word.as_ref()).display().to_string())
                .collect(),
            runner: Arc::new(Runner::new(config)),
            source: if is_resumed { "resume" } else { "startup" },
            stop_limit: values.stop_hook_limit.unwrap_or(DEFAULT_STOP_LIMIT),
            state: Mutex::default(),
        })
    }

    pub fn set_permissions(&self, config: &Config) {
        self.state().permission_mode = match (config.values.approval_policy, config.values.sandbox_mode) {
            (ApprovalPolicy::Never, SandboxMode::DangerFullAccess) => "bypassPermissions",
            (ApprovalPolicy::Never, _) => "dontAsk",
            _ => "default",
        };
    }

    /// Runs `SessionEnd`, waits for what runs in the background, and kills whatever hooks left behind.
    /// `stop_waiting` cuts the first two short.
    pub async fn shut_down(&self, stop_waiting: &CancellationToken) {
        let Some(context) = self.state().context.take() else { return };
        let finish = async {
            self.run(HookEvent::SessionEnd, &["other"], &context, json!({ "reason": "other" })).await;
            let mut background = std::mem::take(&mut self.state().background);
            while background.join_next().await.is_some() {}
        };
        stop_waiting.run_until_cancelled(finish).await;
        self.runner.shut_down().await;
    }

    /// Runs the matching hooks together, and gives their answers in the order they are written.
    /// One that breaks objects, if it can.
    async fn run(
        &self,
        event: HookEvent,
        subjects: &[&str],
        context: &ExtensionContext,
        fields: Value,
    ) -> Vec<(&Hook, Answer)> {
        let (runs, mut running) = (self.runs(event, subjects, context, fields).await, Vec::new());
        for (hook, input) in &runs {
            if let Some(status) = &hook.status {
                context.events.emit(Event::Notice(status.clone()));
            }
            let argv = self.runner.in_shell(&hook.command);
            if hook.in_background {
                self.in_background(hook.to_string(), argv, input.to_string(), hook.timeout, context.events.clone());
            } else {
                let exited = self.runner.run(argv, input.as_bytes(), hook.timeout);
                running.push(async move { (*hook, exited.await.and_then(|exited| Answer::read(event, &exited))) });
            }
        }
        let mut answers = Vec::new();
        for (hook, answer) in join_all(running).await {
            answers.push((hook, report(hook, answer, &context.events)));
        }
        answers
    }

    /// Each hook that is to run, with its input. One that runs for each file comes once for each.
    async fn runs(
        &self,
        event: HookEvent,
        subjects: &[&str],
        context: &ExtensionContext,
        fields: Value,
    ) -> Vec<(&Hook, Arc<str>)> {
        let (due, mut runs) = (self.due(event, subjects), Vec::new());
        if due.is_empty() {
            return runs;
        }
        let files = condition::files_of(&fields, &context.cwd);
        let holds = |hook: &Hook, files: &[PathBuf]| condition::holds(hook, subjects, &fields, files, &context.cwd);
        let input: Arc<str> = self.input(event, context, fields.clone()).await.into();
        for hook in due {
            if hook.is_per_file && !files.is_empty() {
                for file in files.chunks(1).filter(|file| holds(hook, file)) {
                    let mut fields = fields.clone();
                    fields["tool_input"]["file_path"] = file[0].to_string_lossy().into();
                    runs.push((hook, self.input(event, context, fields).await.into()));
                }
            } else if holds(hook, &files) {
                runs.push((hook, input.clone()));
            }
        }
        runs
    }

    fn due(&self, event: HookEvent, subjects: &[&str]) -> Vec<&Hook> {
        self.hooks.iter().filter(|hook| hook.event == event && hook.matcher.matches(subjects)).collect()
    }

    async fn input(&self, event: HookEvent, context: &ExtensionContext, mut fields: Value) -> String {
        fields["hook_event_name"] = event.to_string().into();
        fields["session_id"] = context.session_id.as_str().into();
        fields["transcript_path"] = context.log.to_string_lossy().into();
        fields["cwd"] = context.cwd.to_string_lossy().into();
        fields["model"] = context.model.as_str().into();
        fields["permission_mode"] = self.state().permission_mode.into();
        fields["turn_id"] = self.state().turn_id.as_str().into();
        // It can hold a whole result.
        spawn_blocking(move || format!("{fields}\n")).await.unwrap_or_default()
    }

    fn notify(&self, answer: &str, context: &ExtensionContext) {
        if self.notify.is_empty() {
            return;
        }
        let mut notice = {
            let state = self.state();
            json!({
                "type": "agent-turn-complete",
                "thread-id": context.session_id,
                "turn-id": state.turn_id,
                "cwd": context.cwd.to_string_lossy(),
                "client": "uncut",
                "input-messages": state.prompts,
                "last-assistant-message": answer,
            })
        };
        let too_long = format!("[Too long for an argument. It is in {}.]", context.log.display());
        for (field, stand_in) in [("input-messages", json!([too_long])), ("last-assistant-message", json!(too_long))] {
            if notice.to_string().len() > MAX_ARGUMENT_BYTES && notice[field].to_string().len() > MAX_ARGUMENT_BYTES / 3
            {
                notice[field] = stand_in;
            }
        }
        let argv = self.notify.iter().cloned().chain([notice.to_string()]).map(Into::into).collect();
        self.in_background("`notify` program".into(), argv, String::new(), SHORT_TIMEOUT, context.events.clone());
    }

    fn in_background(&self, name: String, argv: Vec<OsString>, input: String, limit: Duration, events: Events) {
        let (runner, mut state) = (self.runner.clone(), self.state());
        let warn = move |problem: String| events.emit(Event::Warning(format!("the {name} {problem}")));
        while state.background.try_join_next().is_some() {}
        if state.background.len() == MAX_IN_BACKGROUND {
            return warn(format!("was not run, because {MAX_IN_BACKGROUND} hooks are still running in the background"));
        }
        state.background.spawn(async move {
            match runner.run(argv, input.as_bytes(), limit).await {
                Ok(exited) if exited.code == 0 => {}
                Ok(exited) => warn(exited.complaint()),
                Err(error) => warn(format!("{error:#}")),
            }
        });
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the user of a hook's message or failure. Returns its answer, or what counts as one if it broke.
fn report(hook: &Hook, answer: anyhow::Result<Answer>, events: &Events) -> Answer {
    let (place, warn) = (&hook.place, |text| events.emit(Event::Warning(text)));
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) if hook.event.can_block() => {
            let problem =
                format!("the {hook} {error:#}\nIt could not decide, so it blocks. Mend or remove it in {place}.");
            // At a call only the model would hear of it.
            if matches!(hook.event, HookEvent::PreToolUse | HookEvent::PostToolUse) {
                warn(problem.clone());
            }
            Answer { objection: Some(problem), is_broken: true, ..Answer::default() }
        }
        Err(error) => Answer { failure: Some(format!("{error:#}")), ..Answer::default() },
    };
    if let Some(failure) = &answer.failure {
        warn(format!("the {hook} {failure}\nIt decided nothing. It is set in {place}."));
    }
    if let Some(message) = &answer.message {
        warn(format!("the {hook} says: {message}"));
    }
    answer
}
