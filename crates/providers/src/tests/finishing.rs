use uncut_protocol::{FaultKind, Stop};

use super::decoding::decode;
use super::faults::classify;
use super::*;

/// How a reply of one word ends, if the server gives this reason.
fn ending(wire: Wire, reason: &str) -> Result<Stop, FaultKind> {
    let stream = match wire {
        Wire::Chat => sse(&[json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": reason}]})]),
        Wire::Anthropic => sse(&[
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hi"}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ]),
        Wire::Ollama => json!({"message": {"content": "Hi"}, "done": true, "done_reason": reason}).to_string(),
        Wire::Responses => sse(&[json!({"type": "response.completed", "response": {"status": reason}})]),
    };
    decode(wire, &[stream.as_bytes()]).map(|(decoded, _)| decoded.stop).map_err(|failure| classify(failure).kind)
}

#[test]
fn only_a_known_reason_makes_a_reply_whole() {
    for (reasons, wanted) in [
        (&["stop", "STOP", "eos", "end_turn", "tool_use", "function_call", "COMPLETE"][..], Ok(Stop::Finished)),
        (&["length", "MAX_TOKENS", "model_context_window_exceeded"], Ok(Stop::CutShort)),
        (&["content_filter", "SAFETY", "sensitive", "RECITATION", "refusal"], Err(FaultKind::PolicyBlock)),
        (&["error", "network_error", "MALFORMED_FUNCTION_CALL", "brand_new"], Err(FaultKind::Unavailable)),
    ] {
        for wire in [Wire::Chat, Wire::Anthropic, Wire::Ollama] {
            for reason in reasons {
                assert_eq!(ending(wire, reason), wanted, "{wire:?} {reason}");
            }
        }
    }
}

#[test]
fn a_reply_that_was_cancelled_or_has_no_reason_is_broken() {
    for (wire, reason) in [(Wire::Chat, ""), (Wire::Anthropic, ""), (Wire::Responses, "cancelled")] {
        assert_eq!(ending(wire, reason), Err(FaultKind::BrokenStream), "{wire:?}");
    }
}
