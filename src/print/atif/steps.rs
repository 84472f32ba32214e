//! A log's records as steps. A step is one message, or one reply with the results of its calls.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use uncut_protocol::{Call, Content, Reply, Setup, Spending, Usage};
use uncut_session::{Entry, Record};

use super::images::Images;

#[derive(Default)]
pub struct Steps {
    pub version: Option<String>,
    pub setup: Option<Arc<Setup>>,
    pub spent: Spending,
    /// How each turn ended.
    pub turns: Vec<Value>,
    steps: Vec<Value>,
    /// The step whose calls the next results answer.
    last_reply: Option<usize>,
    effort: Option<String>,
    /// A script's calls, which come ahead of its result.
    nested_calls: Vec<Value>,
}

impl Steps {
    pub fn add(&mut self, Record { at, entry, .. }: Record, images: &mut Images) -> anyhow::Result<()> {
        match entry {
            Entry::Start(header) => self.version = Some(header.uncut_version),
            Entry::Resumed { uncut_version, .. } => self.version = Some(uncut_version),
            Entry::Forked { .. } => self.mark_as_copied(),
            Entry::Setup(setup) => {
                if self.setup.as_ref().is_none_or(|earlier| earlier.base_prompt != setup.base_prompt) {
                    self.system(at, &setup.base_prompt, json!({ "kind": "base_prompt" }));
                }
                if self.setup.as_ref().is_none_or(|earlier| !setup.has_prefix_of(earlier)) {
                    self.effort.clone_from(&setup.reasoning_effort);
                }
                self.setup = Some(setup);
            }
            Entry::Update(update) => self.effort = update.reasoning_effort.or(self.effort.take()),
            Entry::Context { section, text, lead } => self.system(at, &(lead + &text), json!({ "kind": section })),
            Entry::Note { text, .. } => self.system(at, &text, json!({ "kind": "note" })),
            Entry::Delivery { text, .. } => self.system(at, &text, json!({ "kind": "delivery" })),
            Entry::Compacted(compaction) => {
                let extra = json!({ "context_management": { "type": "compaction", "boundary": "replace" } });
                self.system(at, compaction.summary().unwrap_or_default(), extra);
            }
            Entry::User(message) => {
                let message = images.content(message.text, &message.images)?;
                self.push(at, json!({ "source": "user", "message": message }));
            }
            Entry::Reply { reply, usage, .. } => self.reply(at, &reply, usage),
            // It was paid for, so without a step the steps would not add up to the totals.
            Entry::Aside { purpose, usage, .. } => {
                let mut step = self.request(usage);
                step["extra"] = json!({ "kind": purpose });
                self.push(at, step);
            }
            Entry::NestedCall { name, input, .. } => {
                let arguments = serde_json::from_str(&input).unwrap_or(Value::String(input));
                self.nested_calls.push(json!({ "function_name": name, "arguments": arguments }));
            }
            Entry::Result { result, showing, .. } => {
                let nested = Some(std::mem::take(&mut self.nested_calls)).filter(|calls| !calls.is_empty());
                let extra = json!({ "output": showing.output, "failed": result.failed, "nested_calls": nested });
                let content = images.content(result.text, &result.images)?;
                self.observe(at, &result.call_id, json!({ "content": content, "extra": without_nulls(extra) }));
            }
            Entry::TurnEnded { end, unread } => {
                self.turns.push(json!({ "last_step_id": self.steps.len(), "end": end, "unread": unread }));
            }
            _ => {}
        }
        Ok(())
    }

    /// Points the result of the call that started `task` at the sub-agent's trajectory.
    pub fn link(&mut self, task: &str, id: &str) {
        let starts_it =
            |call: &&Value| call["function_name"] == "spawn_agent" && call["arguments"]["task_name"] == task;
        for step in self.steps.iter_mut().filter(|step| step["is_copied_context"] != true) {
            let calls = list(&step["tool_calls"]).iter().filter(starts_it);
            let ids: Vec<_> = calls.map(|call| call["tool_call_id"].clone()).collect();
            let results = step.pointer_mut("/observation/results").and_then(Value::as_array_mut);
            let answers_it = |result: &&mut Value| {
                (ids.contains(&result["source_call_id"]) && result["extra"]["failed"] == false)
                    || list(&result["extra"]["nested_calls"]).iter().any(|call| starts_it(&call))
            };
            if let Some(result) = results.into_iter().flatten().find(answers_it) {
                result["subagent_trajectory_ref"] = json!([{ "trajectory_id": id, "session_id": id }]);
                return;
            }
        }
    }

    pub fn finish(mut self) -> Vec<Value> {
        // The format demands a step.
        if self.steps.is_empty() {
            self.steps.push(json!({ "step_id": 1, "source": "system", "message": "" }));
        }
        self.steps
    }

    fn push(&mut self, at: Timestamp, mut step: Value) {
        step["step_id"] = (self.steps.len() + 1).into();
        step["timestamp"] = format!("{at:.3}").into();
        self.steps.push(without_nulls(step));
    }

    fn system(&mut self, at: Timestamp, text: &str, extra: Value) {
        self.push(at, json!({ "source": "system", "message": text, "extra": extra }));
    }

    /// Counts one request, and returns its step with no message yet.
    fn request(&mut self, usage: Option<Usage>) -> Value {
        let dollars = usage.zip(self.setup.as_ref()).and_then(|(usage, setup)| setup.billing.price(&usage));
        self.spent.usage += usage.unwrap_or_default();
        self.spent.cost += dollars.into();
        let metrics = usage.map(|usage| {
            without_nulls(json!({
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "cached_tokens": usage.cached,
                "cost_usd": dollars,
                "extra": { "cache_write_tokens": usage.cache_write, "reasoning_tokens": usage.reasoning },
            }))
        });
        json!({
            "source": "agent",
            "model_name": self.setup.as_ref().map(|setup| &setup.origin.model),
            "reasoning_effort": self.effort,
            "message": "",
            "llm_call_count": 1,
            "metrics": metrics,
        })
    }

    fn reply(&mut self, at: Timestamp, reply: &Reply, usage: Option<Usage>) {
        let (mut reasoning, mut calls) = (Vec::new(), Vec::new());
        for part in &reply.parts {
            let (id, name, arguments) = match &part.content {
                Content::Call(call) => (&call.id, call.name.as_str(), self.arguments(call)),
                Content::Search(search) => (&search.id, "web_search", json!({ "query": search.query })),
                Content::Reasoning(text) if !text.is_empty() => {
                    reasoning.push(text.as_str());
                    continue;
                }
                _ => continue,
            };
            calls.push(json!({ "tool_call_id": id, "function_name": name, "arguments": arguments }));
        }
        let mut step = self.request(usage);
        step["message"] = reply.texts().collect::<Vec<_>>().join("\n\n").into();
        step["reasoning_content"] = (!reasoning.is_empty()).then(|| reasoning.join("\n\n")).into();
        step["tool_calls"] = (!calls.is_empty()).then_some(calls).into();
        self.last_reply = Some(self.steps.len());
        self.push(at, step);
    }

    /// The format takes only an object, so plain text and malformed JSON are kept whole inside one.
    fn arguments(&self, call: &Call) -> Value {
        if let Some(object) = serde_json::from_str(&call.input).ok().filter(|_| !call.freeform) {
            return Value::Object(object);
        }
        let spec =
            self.setup.iter().flat_map(|setup| &setup.tools).find(|spec| call.freeform && spec.name == call.name);
        let key = spec.and_then(|spec| spec.freeform.as_ref()).map_or("raw_input", |freeform| &freeform.argument);
        json!({ key: call.input })
    }

    fn observe(&mut self, at: Timestamp, call_id: &str, mut result: Value) {
        let made_it = |step: &&mut Value| list(&step["tool_calls"]).iter().any(|call| call["tool_call_id"] == call_id);
        let Some(step) = self.last_reply.and_then(|index| self.steps.get_mut(index)).filter(made_it) else {
            // The reply was on a damaged line.
            return self.push(at, json!({ "source": "system", "message": "", "observation": { "results": [result] } }));
        };
        result["source_call_id"] = call_id.into();
        match &mut step["observation"]["results"] {
            Value::Array(results) => results.push(result),
            none => *none = vec![result].into(),
        }
    }

    /// What a fork inherits was paid for by the session that it came from.
    fn mark_as_copied(&mut self) {
        for step in self.steps.iter_mut().filter_map(Value::as_object_mut) {
            step.shift_remove("metrics");
            step.insert("is_copied_context".into(), true.into());
        }
        (self.spent, self.turns) = Default::default();
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object without its null fields.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
