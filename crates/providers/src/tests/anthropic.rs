use proptest::prelude::*;
use uncut_protocol::{Stop, Usage};

use super::*;
use crate::codec::{Decoded, Progress};
use crate::failure::Failure;
use crate::stream::Stream;
use crate::wire::codec;

fn decode(events: &[Value]) -> Result<Decoded, Failure> {
    let mut stream = Stream::new(codec(Wire::Anthropic));
    match stream.push(sse(events).as_bytes(), &|_| {})? {
        Progress::Done(decoded) => Ok(decoded),
        _ => stream.finish(&|_| {}),
    }
}

/// A whole stream of blocks, each with its deltas.
fn events(blocks: &[(Value, Vec<Value>)], stop_reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"input_tokens": null, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn words(text: &str) -> (Value, Vec<Value>) {
    (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})])
}

fn tool_use(input: &str) -> (Value, Vec<Value>) {
    let block = json!({"type": "tool_use", "id": "c", "name": "exec_command", "input": {}});
    (block, vec![json!({"type": "input_json_delta", "partial_json": input})])
}

fn thinking() -> (Value, Vec<Value>) {
    let deltas =
        vec![json!({"type": "thinking_delta", "thinking": "Hm"}), json!({"type": "signature_delta", "signature": "S"})];
    (json!({"type": "thinking"}), deltas)
}

fn sample() -> Vec<Value> {
    let mut cited = words("noon");
    cited.1.push(json!({"type": "citations_delta", "citation": {"url": "u"}}));
    let redacted = (json!({"type": "redacted_thinking", "data": "D"}), Vec::new());
    events(&[thinking(), redacted, words(""), words("At "), cited, tool_use("{\"a\": 1}")], "tool_use")
}

#[test]
fn blocks_go_back_as_they_came_and_cited_text_is_one_answer() {
    let Decoded { parts, usage, .. } = decode(&sample()).unwrap();
    assert_eq!(
        usage,
        Some(Usage { input: 321, cached: 20, cache_write: 300, output: 9, reasoning: 4, ..Usage::default() })
    );
    let echo = |model| body(setup(Wire::Anthropic), vec![reply(Wire::Anthropic, model, parts.clone())]);
    let called = json!({"type": "tool_use", "id": "c", "name": "exec_command", "input": {"a": 1}});
    let expected = json!([
        {"type": "thinking", "thinking": "Hm", "signature": "S"},
        {"type": "redacted_thinking", "data": "D"},
        {"type": "text", "text": "At "},
        {"type": "text", "text": "noon", "citations": [{"url": "u"}]},
        called,
    ]);
    assert_eq!(echo("own")["messages"][0]["content"], expected);
    assert_eq!(echo("other")["messages"][0]["content"], json!([{"type": "text", "text": "At noon"}, called]));
}

#[test]
fn each_stop_reason_keeps_only_what_is_whole() {
    let searching = (json!({"type": "server_tool_use", "id": "s", "name": "web_search"}), Vec::new());
    for (reason, last, stop, kept) in [
        ("end_turn", words("b"), Stop::Finished, 2),
        ("stop_sequence", words("b"), Stop::Finished, 2),
        ("tool_use", tool_use(""), Stop::Finished, 2),
        ("pause_turn", searching.clone(), Stop::Paused, 2),
        ("max_tokens", tool_use("{}"), Stop::CutShort, 2),
        ("max_tokens", tool_use("{\"a"), Stop::CutShort, 1),
        ("max_tokens", tool_use(""), Stop::CutShort, 1),
        ("max_tokens", searching, Stop::CutShort, 1),
        ("model_context_window_exceeded", thinking(), Stop::CutShort, 1),
        ("schema_enforcement_failed", tool_use("{}"), Stop::Finished, 0),
    ] {
        let decoded = decode(&events(&[tool_use("{}"), last], reason)).unwrap();
        assert_eq!((decoded.stop, decoded.parts.len()), (stop, kept), "{reason}");
    }
    assert!(matches!(decode(&events(&[tool_use("{}")], "refusal")), Err(Failure::Server(_))));
    assert!(matches!(decode(sample().split_last().unwrap().1), Err(Failure::Broken(_))));
}

#[test]
fn what_the_server_would_refuse_is_reworded() {
    let tools = vec![tool("pick", json!({"type": "object", "anyOf": [{"required": ["a"]}]}))];
    let items = vec![
        user(" "),
        reply(Wire::Responses, "other", vec![patch("a.b:0", "P").into()]),
        Item::Result(result("a.b:0", "")),
    ];
    let body = body(Setup { tools, reasoning_effort: Some("none".into()), ..setup(Wire::Anthropic) }, items);
    let block = |message: usize| &body["messages"][message]["content"][0];
    assert_eq!([&block(0)["text"], &block(2)["content"][0]["text"]], ["[empty]", "[empty]"]);
    assert!(block(1)["id"] == block(2)["tool_use_id"] && block(1)["id"] != "a.b:0");
    assert_eq!(body["tools"][0]["input_schema"], json!({"type": "object"}));
    assert!(body["tools"][0]["description"].to_string().contains("anyOf"));
    assert_eq!((&body["output_config"]["effort"], &body["max_tokens"]), (&json!("low"), &json!(1638)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn events_in_any_order_give_a_failure_or_a_reply_that_can_be_sent(order in prop::collection::vec(0..24usize, 0..30)) {
        let sample = sample();
        let mut events: Vec<Value> = order.iter().filter_map(|&at| sample.get(at).cloned()).collect();
        events.push(json!({"type": "message_stop"}));
        if let Ok(decoded) = decode(&events) {
            let body = body(setup(Wire::Anthropic), vec![reply(Wire::Anthropic, "own", decoded.parts)]);
            prop_assert!(!body["messages"].to_string().contains("\"text\":\"\""));
        }
    }
}
