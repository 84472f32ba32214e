use proptest::prelude::*;

use super::*;
use crate::encode;
use crate::encoder::Encoder;

const REASONING: &str = r#"{"type": "reasoning",  "id":"rs_1","encrypted_content":"\u00e9","new":1.0}"#;
const CUSTOM_CALL: &str =
    r#"{"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "apply_patch", "input": "P"}"#;

fn history(wire: Wire, model: &str) -> Vec<Item> {
    let parts = vec![
        raw(Content::Reasoning("hm".into()), REASONING),
        raw(Content::Opaque, r#"{"type":"future"}"#),
        text("Patching.").into(),
        raw(patch("c1", "P"), CUSTOM_CALL),
    ];
    let answer = ToolResult { freeform: true, name: "apply_patch".into(), ..result("c1", "ok") };
    vec![Item::Message(Message::new(Role::Developer, "Rule.")), reply(wire, model, parts), Item::Result(answer)]
}

#[test]
fn a_responses_request_is_stateless_and_carries_its_settings() {
    let setup = Setup {
        reasoning_effort: Some("high".into()),
        reasoning_summary: Some("auto".into()),
        verbosity: Some("low".into()),
        output_schema: Some(json!({"type": "object"})),
        ..setup(Wire::Responses)
    };
    let format = json!({"type": "json_schema", "name": "answer", "strict": true, "schema": {"type": "object"}});
    let grammar = json!({"type": "grammar", "syntax": "lark", "definition": "start: /.+/"});
    let expected = json!({
        "model": "own", "stream": true, "store": false, "prompt_cache_key": "key",
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": "high", "summary": "auto"},
        "text": {"verbosity": "low", "format": format},
        "parallel_tool_calls": true,
        "tools": [{"type": "custom", "name": "apply_patch", "description": "Does it.", "format": grammar}],
        "input": [
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        ],
    });
    assert_eq!(encode(&request(setup, vec![user("Hi")])), expected.to_string().as_bytes());
}

#[test]
fn the_base_prompt_can_go_at_the_top_level() {
    let mut setup = setup(Wire::Responses);
    setup.capabilities.top_level_instructions = true;
    let body = body(setup, vec![user("Hi")]);
    assert_eq!((&body["instructions"], &body["input"][0]["role"]), (&json!("Be brief."), &json!("user")));
}

#[test]
fn raw_parts_go_back_to_their_origin_byte_for_byte() {
    let sent = String::from_utf8(encode(&request(setup(Wire::Responses), history(Wire::Responses, "own")))).unwrap();
    for part in [REASONING, CUSTOM_CALL, "future", "custom_tool_call_output"] {
        assert!(sent.contains(part), "{part} is not in {sent}");
    }
}

#[test]
fn a_plain_model_gets_another_models_history_in_a_form_it_accepts() {
    let capabilities = Capabilities { single_system_message: true, ..Capabilities::default() };
    let body = body(Setup { capabilities, ..setup(Wire::Responses) }, history(Wire::Responses, "other"));
    assert_eq!(body["tools"][0]["type"], "function");
    let expected = json!([
        {"type": "message", "role": "system", "content": [{"type": "input_text", "text": "Be brief."}]},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Rule."}]},
        {"type": "message", "role": "assistant", "content": "Patching."},
        {"type": "function_call", "call_id": "c1", "name": "apply_patch", "arguments": "{\"patch\":\"P\"}"},
        {"type": "function_call_output", "call_id": "c1", "output": "ok"},
    ]);
    assert_eq!(body["input"], expected);
}

#[test]
fn a_long_id_is_shortened_in_call_and_result_unless_the_server_made_it() {
    let id = "x".repeat(70);
    for (model, length) in [("other", 32), ("own", 70)] {
        let items = vec![reply(Wire::Responses, model, vec![call(&id, "{}").into()]), Item::Result(result(&id, ""))];
        let input = &body(setup(Wire::Responses), items)["input"];
        assert_eq!(input[1]["call_id"], input[2]["call_id"]);
        assert_eq!(input[1]["call_id"].as_str().unwrap().len(), length);
    }
}

#[test]
fn past_arguments_are_always_an_object_and_the_id_is_the_logged_one() {
    for (written, expected) in [
        ("{ \"a\": 1 }", "{ \"a\": 1 }"),
        ("{\"a", r#"{"invalid_json":"{\"a"}"#),
        ("[1]", r#"{"invalid_json":"[1]"}"#),
        ("", "{}"),
    ] {
        for model in ["own", "other"] {
            let mut item = called("duplicate", written);
            item["id"] = json!("fc_1");
            let items = vec![reply(Wire::Responses, model, vec![raw(call("c", written), &item.to_string())])];
            let sent = &body(setup(Wire::Responses), items)["input"][1];
            assert_eq!((&sent["arguments"], &sent["call_id"]), (&json!(expected), &json!("c")));
            assert_eq!(sent["id"] == "fc_1", model == "own");
        }
    }
}

#[test]
fn an_image_is_sent_or_its_absence_is_stated() {
    let items = vec![
        Item::Message(Message { images: picture(), ..Message::new(Role::User, "Look") }),
        Item::Result(ToolResult { images: picture(), ..result("c", "") }),
    ];
    for (wire, form) in [(Wire::Responses, "\"data:image/png;base64,AAAA\""), (Wire::Ollama, "[\"AAAA\"]")] {
        assert_eq!(body(setup(wire), items.clone()).to_string().matches(form).count(), 2);
        let blind = body(Setup { capabilities: Capabilities::default(), ..setup(wire) }, items.clone()).to_string();
        assert!(blind.matches("1 image(s) left out").count() == 2 && !blind.contains("AAAA"), "{blind}");
    }
}

#[test]
fn ollama_is_given_the_window_and_forbidden_to_drop_input() {
    let function = json!({"name": "apply_patch", "description": "Does it.", "parameters": {"type": "object"}});
    let calls = json!([{"id": "c1", "function": {"name": "apply_patch", "arguments": {"patch": "P"}}}]);
    let expected = json!({
        "model": "own", "stream": true, "truncate": false, "shift": false, "options": {"num_ctx": 8192}, "think": true,
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Rule."},
            {"role": "assistant", "content": "Patching.", "thinking": "hm", "tool_calls": calls},
            {"role": "tool", "content": "ok", "tool_name": "apply_patch", "tool_call_id": "c1"},
        ],
    });
    assert_eq!(body(setup(Wire::Ollama), history(Wire::Ollama, "own")), expected);
    assert!(body(setup(Wire::Ollama), history(Wire::Ollama, "other"))["messages"][2]["thinking"].is_null());
}

#[test]
fn an_output_schema_does_not_stop_ollama_from_calling_tools() {
    let body = body(Setup { output_schema: Some(json!({"title": "Verdict"})), ..setup(Wire::Ollama) }, vec![]);
    assert!(body["format"].is_null() && body["messages"][0].to_string().contains("Verdict"), "{body}");
}

fn any_item(wire: Wire) -> impl Strategy<Value = Item> {
    (0..5, ".{0,80}", prop::sample::select(vec!["own", "other"])).prop_map(move |(kind, s, model)| match kind {
        0 => user(&s),
        1 => Item::Result(result(&s, &s)),
        2 => reply(wire, model, vec![text(&s).into(), call(&s, &s).into()]),
        3 => reply(wire, model, vec![raw(Content::Reasoning(s), REASONING)]),
        _ => reply(wire, model, vec![patch(&s, &s).into()]),
    })
}

fn any_edits() -> impl Strategy<Value = (Wire, Vec<(Item, u8)>)> {
    prop::sample::select(Wire::ALL)
        .prop_flat_map(|wire| (Just(wire), prop::collection::vec((any_item(wire), 0..8u8), 0..12)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_body_extends_the_last_and_the_cache_changes_no_byte((wire, edits) in any_edits()) {
        let mut request = request(setup(wire), vec![]);
        let mut encoder = Encoder::default();
        for (item, edit) in edits {
            match edit {
                0 => request.items.truncate(request.items.len() / 2),
                1 => request.items.reverse(),
                2 => request.setup = Arc::new(Setup { capabilities: Capabilities::default(), ..setup(wire) }),
                _ => {}
            }
            let before = encode(&request);
            request.items.push(Arc::new(item));
            let after = encoder.encode(&request);
            prop_assert_eq!(&after, &encode(&request));
            // One reply's results can share a message. No request goes out between them.
            let joined = crate::wire::codec(wire).facts().joins_results
                && request.items.last_chunk::<2>().is_some_and(|pair| pair.iter().all(|item| matches!(**item, Item::Result(_))));
            prop_assert!(joined || after.starts_with(&before[..before.len() - 2]));
            prop_assert!(serde_json::from_slice::<Value>(&after).is_ok());
        }
    }
}
