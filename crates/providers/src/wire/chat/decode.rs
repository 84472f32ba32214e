//! The chunks of a Chat Completions stream.

use std::mem::take;

use serde_json::Value;
use uncut_protocol::{Content, Delta, ReplyPart, Stop, Usage};

use super::calls::Calls;
use super::reasoning::Reasoning;
use crate::billed;
use crate::codec::{Decoded, Decoder, Progress};
use crate::failure::{Failure, ServerError};
use crate::finish;
use crate::json::{count, list, text_at};

#[derive(Default)]
pub(super) struct Chunks {
    reasoning: Reasoning,
    text: String,
    calls: Calls,
    /// From `finish_reason`. The usage may still follow.
    stop: Option<Stop>,
    usage: Option<Usage>,
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        if data == "[DONE]" {
            // A gateway sends this even when the server behind it broke off.
            let unfinished = || Failure::Broken("it ended with no `finish_reason`".into());
            return self.end_of_body().map(Progress::Done).ok_or_else(unfinished);
        }
        let chunk: Value = serde_json::from_str(data)?;
        let choice = &chunk["choices"][0];
        if let Some(failed) = [&chunk, &chunk[0], choice].into_iter().find(|holder| !holder["error"].is_null()) {
            return Err(Failure::Server(ServerError::from_json(failed)));
        }
        self.usage = usage(&chunk).or(self.usage);

        let delta = &choice["delta"];
        let (reasoning, text, calls) = (self.reasoning.push(delta), text(delta), list(&delta["tool_calls"]));
        let stop = match text_at(choice, "finish_reason") {
            "" => None,
            reason => Some(finish::stop(reason)?),
        };
        let idle = reasoning.is_empty() && text.is_empty() && calls.is_empty() && stop.is_none();
        if !reasoning.is_empty() {
            on_delta(Delta::Reasoning(reasoning));
        }
        if !text.is_empty() {
            self.text.push_str(&text);
            on_delta(Delta::Text(text));
        }
        for fragment in calls {
            self.calls.push(fragment)?;
        }
        // The chunk with the usage may give a second reason, which does not make the reply whole.
        if self.stop != Some(Stop::CutShort) {
            self.stop = stop.or(self.stop);
        }
        Ok(if idle && list(&delta["reasoning_details"]).is_empty() { Progress::Idle } else { Progress::Advanced })
    }

    fn end_of_body(&mut self) -> Option<Decoded> {
        let Self { reasoning, text, calls, stop, usage } = take(self);
        let stop = stop?;
        let text = (!text.is_empty()).then(|| ReplyPart::from(Content::Text(text)));
        // Some servers close the JSON of a call that was cut off, so none can be trusted.
        let mut parts: Vec<_> = text.into_iter().chain(calls.into_parts().filter(|_| stop == Stop::Finished)).collect();
        if let Some(reasoning) = reasoning.into_part().filter(|_| !parts.is_empty()) {
            parts.insert(0, reasoning);
        }
        Some(Decoded { parts, stop, usage })
    }
}

fn text(delta: &Value) -> String {
    let in_parts = list(&delta["content"]).iter().map(|part| text_at(part, "text"));
    [text_at(delta, "content"), text_at(delta, "refusal")].into_iter().chain(in_parts).collect()
}

fn usage(chunk: &Value) -> Option<Usage> {
    let usage = &chunk["usage"];

    let (input, details) = (usage["prompt_tokens"].as_u64()?, &usage["prompt_tokens_details"]);
    // OpenAI's name, then DeepSeek's.
    let cached = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"]];
    Some(Usage {
        input,
        cached: cached.into_iter().find_map(Value::as_u64).unwrap_or_default(),
        // OpenRouter's name, then LiteLLM's.
        cache_write: count(&details["cache_write_tokens"]).max(count(&usage["cache_creation_input_tokens"])),
        cache_write_hour: details["cache_creation_token_details"]["ephemeral_1h_input_tokens"].as_u64(),
        // A server may count reasoning in the total alone.
        output: count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input)),
        reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
        billed_nanodollars: billed::nanodollars(usage),
    })
}
