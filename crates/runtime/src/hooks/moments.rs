//! Which hooks run at each moment of a turn, and what their answers do.

use std::path::Path;

use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_config::hooks::{Hook, HookEvent};
use uncut_protocol::{
    Addition, CallKind, Event, Extension, ExtensionContext, Moment, Outcome, OutputKind, ProcessState, Reaction, Tool,
};

use super::Hooks;
use super::answer::Answer;
use super::tool_use::{ToolUse, read_response};

/// The `agent_type` of a sub-agent that has no role.
const NO_ROLE: &str = "default";

type Answers<'a> = Vec<(&'a Hook, Answer)>;

#[async_trait]
impl Extension for Hooks {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let mut answers = Vec::new();
        if let Moment::TurnStarted = moment {
            let mut state = self.state();
            (state.turn_id, state.prompts) = (uuid::Uuid::now_v7().to_string(), Vec::new());
        }
        if matches!(moment, Moment::TurnStarted | Moment::BeforeCompaction { .. }) {
            let is_first = self.state().context.replace(context.clone()).is_none();
            if is_first {
                answers = self.session_start(self.source, context).await;
            }
        }
        match *moment {
            Moment::Prompt(prompt) => {
                self.state().prompts.push(prompt.to_owned());
                answers = self.run(HookEvent::UserPromptSubmit, &[], context, json!({ "prompt": prompt })).await;
            }
            Moment::BeforeCall { call_id, tool, arguments, .. } if self.has(HookEvent::PreToolUse) => {
                return self.before_call(&ToolUse::new(call_id, tool, arguments), tool, context).await;
            }
            Moment::AfterCall { call_id, tool, arguments, output, outcome, .. } if self.has(HookEvent::PostToolUse) => {
                return self.after_call(ToolUse::new(call_id, tool, arguments), output, outcome, context).await;
            }
            Moment::AfterBackground { outcome } => {
                let started =
                    outcome.process.as_ref().and_then(|process| self.state().unfinished.remove(&process.output));
                if let Some((call, output)) = started {
                    return self.after_call(call, &output, outcome, context).await;
                }
            }
            Moment::BeforeCompaction { requested } => {
                answers.extend(self.compaction(HookEvent::PreCompact, requested, context).await);
            }
            Moment::AfterCompaction { requested } => {
                answers = self.compaction(HookEvent::PostCompact, requested, context).await;
                answers.extend(self.session_start("compact", context).await);
            }
            Moment::Answer { text, sent_back } => {
                return self.stop(HookEvent::Stop, json!({}), text, sent_back, context).await;
            }
            Moment::SubAgentStarted { name, role } => {
                let fields = sub_agent_fields(name, role, context);
                answers = self.run(HookEvent::SubagentStart, &[role.unwrap_or(NO_ROLE)], context, fields).await;
            }
            Moment::SubAgentAnswer { name, role, text, sent_back } => {
                return self
                    .stop(HookEvent::SubagentStop, sub_agent_fields(name, role, context), text, sent_back, context)
                    .await;
            }
            Moment::TurnEnded(end) => {
                if let Some(answer) = end.answer() {
                    self.notify(answer, context);
                }
            }
            _ => {}
        }
        if let Some(broken) = broken(&answers) {
            return broken;
        }
        let refusal = complaints(&answers).map(|(hook, reason)| format!("the {hook} refused: {reason}"));
        Reaction { refusal: joined(refusal), additions: contexts(&answers), ..Reaction::default() }
    }

    /// Only a command can be turned from a read into a write.
    fn may_rewrite(&self, tool: &dyn Tool, arguments: &Value) -> bool {
        self.has(HookEvent::PreToolUse)
            && tool.describe(arguments).kind == CallKind::Command
            && !self.due(HookEvent::PreToolUse, &ToolUse::new("", tool, arguments).names()).is_empty()
    }
}

impl Hooks {
    fn has(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    async fn session_start(&self, source: &str, context: &ExtensionContext) -> Answers<'_> {
        self.run(HookEvent::SessionStart, &[source], context, json!({ "source": source })).await
    }

    async fn compaction(&self, event: HookEvent, requested: bool, context: &ExtensionContext) -> Answers<'_> {
        let trigger = if requested { "manual" } else { "auto" };
        self.run(event, &[trigger], context, json!({ "trigger": trigger })).await
    }

    async fn before_call(&self, call: &ToolUse, tool: &dyn Tool, context: &ExtensionContext) -> Reaction {
        let answers = self.run(HookEvent::PreToolUse, &call.names(), context, call.fields()).await;
        let refusal = complaints(&answers).map(|(_, reason)| format!("Not run: the user's hook refused. {reason}"));
        let mut reaction = Reaction { refusal: joined(refusal), additions: contexts(&answers), ..Reaction::default() };
        let rewrite = answers.into_iter().rev().find_map(|(hook, answer)| Some((hook, answer.new_input?)));
        if let Some((hook, input)) = rewrite.filter(|_| reaction.refusal.is_none()) {
            reaction.arguments = call.arguments_for(tool, input);
            if reaction.arguments.is_some() {
                context.events.emit(Event::Notice(format!("The {hook} rewrote a call.")));
            } else {
                reaction.refusal =
                    Some(format!("Not run: the user's {hook} gave an `updatedInput` that does not fit."));
            }
        }
        reaction
    }

    async fn after_call(
        &self,
        call: ToolUse,
        output: &Path,
        outcome: &Outcome,
        context: &ExtensionContext,
    ) -> Reaction {
        let (mut call, mut output, mut exit_code) = (call, output.to_owned(), None);
        if let Some(process) = &outcome.process {
            let unfinished = &mut self.state().unfinished;
            (call, output) = unfinished.remove(&process.output).unwrap_or((call, output));
            match process.state {
                ProcessState::Running => {
                    unfinished.insert(process.output, (call, output));
                    return Reaction::default();
                }
                ProcessState::Exited(code) | ProcessState::Detached(code) => exit_code = Some(code),
                _ => {}
            }
        }
        if self.due(HookEvent::PostToolUse, &call.names()).is_empty() {
            return Reaction::default();
        }
        let mut fields = call.fields_after(&output, read_response(&output).await, outcome);
        fields["exit_code"] = exit_code.into();
        let answers = self.run(HookEvent::PostToolUse, &call.names(), context, fields).await;
        let mut additions = contexts(&answers);
        for (hook, reason) in complaints(&answers) {
            context.events.emit(Event::Notice(format!("The {hook} objects to a result. Telling the model.")));
            additions.push(addition(format!("[The user's {hook} objects to a call, which did run:]"), reason));
        }
        Reaction { additions, ..Reaction::default() }
    }

    async fn stop(
        &self,
        event: HookEvent,
        mut fields: Value,
        text: &str,
        sent_back: u32,
        context: &ExtensionContext,
    ) -> Reaction {
        (fields["stop_hook_active"], fields["last_assistant_message"]) = ((sent_back > 0).into(), text.into());
        let role = fields["agent_type"].as_str().map(str::to_owned);
        let answers = self.run(event, role.as_deref().as_slice(), context, fields).await;
        if let Some(broken) = broken(&answers) {
            return broken;
        }
        if let Some((hook, reason)) = answers.iter().find_map(|(hook, answer)| Some((hook, answer.halt.as_ref()?))) {
            context.events.emit(Event::Notice(format!("The {hook} ends the turn: {reason}")));
            return Reaction::default();
        }
        let (mut reaction, limit) = (Reaction::default(), self.stop_limit);
        for (hook, reason) in complaints(&answers) {
            reaction.additions.push(addition(format!("[The work is not finished, says the user's {hook}:]"), reason));
            if sent_back < limit {
                let count = sent_back + 1;
                context
                    .events
                    .emit(Event::Notice(format!("The {hook} sends the model back, {count} of {limit} times.")));
            } else {
                reaction.refusal = Some(format!(
                    "the {hook} still objects after {limit} more tries, so the work is not finished. Resume the \
                     session, or raise `stop_hook_limit`."
                ));
            }
        }
        if !reaction.additions.is_empty() {
            reaction.additions.extend(contexts(&answers));
        }
        reaction
    }
}

fn sub_agent_fields(name: &str, role: Option<&str>, context: &ExtensionContext) -> Value {
    json!({"agent_id": name, "agent_type": role.unwrap_or(NO_ROLE), "agent_transcript_path": context.log.to_string_lossy()})
}

/// A refusal that ends the turn, since the model can do nothing about a broken hook.
fn broken(answers: &Answers<'_>) -> Option<Reaction> {
    let (_, answer) = answers.iter().find(|(_, answer)| answer.is_broken)?;
    Some(Reaction { refusal: answer.objection.clone(), ..Reaction::default() })
}

fn complaints<'a>(answers: &'a Answers<'_>) -> impl Iterator<Item = (&'a Hook, &'a str)> {
    answers.iter().filter_map(|(hook, answer)| Some((*hook, answer.objection.as_deref().or(answer.halt.as_deref())?)))
}

fn contexts(answers: &Answers<'_>) -> Vec<Addition> {
    let context = |(hook, answer): &(&Hook, Answer)| {
        Some(addition(format!("[From the user's {} hook:]", hook.event), answer.context.as_ref()?))
    };
    answers.iter().filter_map(context).collect()
}

fn addition(heading: String, text: &str) -> Addition {
    Addition { heading, bytes: text.into(), kind: OutputKind::default() }
}

fn joined(lines: impl Iterator<Item = String>) -> Option<String> {
    lines.reduce(|all, line| format!("{all}\n{line}"))
}
