use uncut_protocol::FaultKind::{self, *};
use uncut_protocol::Rejected::{Image, Sealed};

use super::faults::http;
use super::*;
use crate::failure::ServerError;
use crate::failure::known::KNOWN_ERRORS;

/// The server, the status, its words and what they mean, in the order of the table.
#[rustfmt::skip]
const EXAMPLES: &[(&str, u16, &str, FaultKind)] = &[
    ("Anthropic", 400, "Your credit balance is too low to access the Anthropic API.", QuotaSpent),
    ("Anthropic", 400, "You have reached your specified API usage limits.", QuotaSpent),
    ("xAI", 429, "Your team has either used all available credits or reached its monthly spending limit.", QuotaSpent),
    ("Moonshot", 429, "Your account is suspended due to insufficient balance", QuotaSpent),
    ("Z.ai", 429, "Usage limit reached for 5 hour.", QuotaSpent),
    ("LiteLLM", 429, "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0", QuotaSpent),
    ("Gemini behind a gateway", 429, r#"{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}"#, QuotaSpent),
    ("Mistral", 400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", Overflow),
    ("xAI", 400, "This model's maximum prompt length is 131072 but the request contains 140211 tokens.", Overflow),
    ("Anthropic", 400, "prompt is too long: 213462 tokens > 200000 maximum", Overflow),
    ("Z.ai", 400, "Prompt too long", Overflow),
    ("Z.ai", 400, "Prompt exceeds max length", Overflow),
    ("Bedrock", 400, "Input is too long for requested model.", Overflow),
    ("llama.cpp", 400, "the request exceeds the available context size, try increasing it", Overflow),
    ("Ollama", 400, "the input length exceeds the context length", Overflow),
    ("OpenAI", 400, "Your input exceeds the context window of this model", Overflow),
    ("Gemini", 400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", Overflow),
    ("OpenRouter", 400, "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.", Overflow),
    ("Moonshot", 400, "Your request exceeded model token limit: 262144", Overflow),
    ("MiniMax", 400, "invalid params, context window exceeds limit", Overflow),
    ("LiteLLM", 400, "litellm.ContextWindowExceededError: Max Input Tokens=8192, Got=9000", Overflow),
    ("LM Studio", 400, "The number of tokens to keep from the initial prompt is greater than the context length", Overflow),
    ("Ollama", 400, "the prompt is longer than the context length currently available to the model", Overflow),
    ("Together", 400, "The input (140211 tokens) is longer than the model's context length (131072 tokens).", Overflow),
    ("vLLM", 400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.", Overflow),
    ("Groq", 400, "Please reduce the length of the messages or completion.", Overflow),
    ("Qwen", 400, "Range of input length should be [1, 129024]", Overflow),
    ("llama.cpp", 500, "Context size has been exceeded.", Overflow),
    ("Gemini", 400, "Please pass a valid API key", KeyRefused),
    ("Gemini", 400, "API key not valid.", KeyRefused),
    ("Gemini", 400, "Corrupted thought signature.", Rejected(Sealed)),
    ("Anthropic", 400, "The block is bound to a different conversation", Rejected(Sealed)),
    ("Anthropic", 400, "Invalid `signature` in `thinking` block", Rejected(Sealed)),
    ("Anthropic", 400, "Invalid `data` in `redacted_thinking` block", Rejected(Sealed)),
    ("Anthropic", 400, "Could not process image", Rejected(Image)),
    ("Anthropic", 400, "Output blocked by content filtering policy", PolicyBlock),
    ("Ollama", 400, "tiny does not support tools", Invalid),
    ("Ollama", 500, "model requires more system memory (9 GiB) than is available", Invalid),
];

#[test]
fn every_row_has_an_example_and_is_found_inside_a_gateways_wrapper_too() {
    assert_eq!(EXAMPLES.len(), KNOWN_ERRORS.len());
    for ((server, status, words, kind), row) in EXAMPLES.iter().zip(KNOWN_ERRORS) {
        let own = json!({"error": {"code": status, "message": words}});
        assert_eq!(ServerError::from_json(&own).known().map(|known| known.phrase), Some(row.phrase), "{server}");
        let wrapped = json!({"error": {"message": "Provider returned error", "metadata": {"raw": own.to_string()}}});
        for body in [own, wrapped, json!({"message": words}), json!({"error": words})] {
            assert_eq!(http(*status, &[], &body.to_string()).kind, *kind, "{server}: {body}");
        }
    }
}

#[test]
fn a_throttle_that_speaks_of_tokens_is_no_overflow() {
    for words in ["Too many tokens, please wait before trying again.", "Reduce the length of the messages, or wait."] {
        assert_eq!(http(429, &[], words).kind, RateLimited, "{words}");
    }
}

#[test]
fn geminis_details_tell_a_days_quota_from_a_minutes_and_state_the_wait() {
    let limit = |quota: &str| {
        let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "3s"}]);
        json!([{"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}])
    };
    for (quota, kind) in [("RequestsPerDayPerProject", QuotaSpent), ("RequestsPerMinutePerProject", RateLimited)] {
        let wrapped = json!({"error": {"type": "rate_limit_error", "message": format!("{:#}", limit(quota))}});
        for body in [limit(quota), wrapped] {
            let fault = http(429, &[], &body.to_string());
            assert_eq!((&fault.kind, fault.retry_after), (&kind, Some(std::time::Duration::from_secs(3))), "{body}");
        }
    }
}
