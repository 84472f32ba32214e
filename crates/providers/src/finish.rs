//! Why a reply ended. Gateways pass on the word of the server behind them, so one list serves every wire.

use uncut_protocol::Stop;

use crate::failure::{Failure, ServerError};

/// A reason that is not listed here is a failure: half a reply could be a wrong verdict or a harmful call.
pub(crate) fn stop(reason: &str) -> Result<Stop, Failure> {
    let failure = |code, message: String| Err(Failure::Server(ServerError::new(code, &message)));
    match reason.to_lowercase().as_str() {
        "stop" | "end" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" | "tool_calls"
        | "tool_call" | "tool_use" | "function_call" => Ok(Stop::Finished),
        "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" | "server_timeout" => {
            Ok(Stop::CutShort)
        }
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "refusal"
        | "sensitive"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii" => failure("content_filter", format!("A content filter stopped the reply with `{reason}`")),
        _ => failure("server_error", format!("The reply ended with `{reason}`")),
    }
}
