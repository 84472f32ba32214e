use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{CLAUDE, GPT, ONE_PIXEL_GIF, resume, world, world_on};

/// Where `field` is in a request.
fn markers(value: &Value, field: &str, path: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.iter().flat_map(|(name, child)| markers(child, field, &format!("{path}/{name}")));
    value.get(field).map(|_| path.to_owned()).into_iter().chain(below).collect()
}

#[test]
fn thinking_is_echoed_and_only_the_last_breakpoint_moves() {
    let world = world_on(AnthropicWire);
    world.write("AGENTS.md", "THE RULE");
    world.write("dot.gif", ONE_PIXEL_GIF);
    let calls = shell("echo one").and(call("view_image", json!({"path": "dot.gif"}))).and(call_raw("read_file", "{"));
    let run = world.exec([think("first").and(calls), think("second").and(say("Seen."))]).set(CLAUDE).ok();
    run.assert_prompt_only_grew();
    let again = resume(&world).set(CLAUDE).ok();
    let last = again.first();
    assert_extends(run.last(), last);

    assert_in_order(&last.text(), &["first", "invalid_json", "one", "second", "Seen.", "Go on."]);
    assert_eq!(
        markers(&last.json, "cache_control", ""),
        ["/system/1", "/messages/1/content/0", "/messages/6/content/0"]
    );
    assert_eq!((last.role_of("workspace-write"), last.images()), (Some("system"), 1));
    assert_eq!(markers(&last.json, "is_error", ""), ["/messages/4/content/2"]);
    assert_eq!(last.json["thinking"], json!({"type": "adaptive", "display": "summarized"}));
    assert_eq!((last.header("anthropic-version"), last.header("x-api-key")), (Some("2026-10-21"), Some(API_KEY)));
    assert_eq!(last.header("anthropic-beta"), None);
}

#[test]
fn a_refused_signature_costs_only_the_thinking() {
    let refusal =
        http_error(400, "invalid_request_error", "messages.2.content.0: Invalid `signature` in `thinking` block");
    let world = world_on(AnthropicWire);
    let run = world.exec([think("MUSING").and(shell("echo kept")), refusal]).set(CLAUDE).ok();
    assert_lacks(&run.last().text(), "MUSING");
    assert_has(run.last().result(), "kept");
}

#[test]
fn a_refused_result_is_told_from_the_others_in_its_message() {
    let refusal = http_error(400, "invalid_request_error", "messages.3.content.1.tool_result: not accepted");
    let world = world_on(AnthropicWire);
    let run = world.exec([shell("echo good").and(shell("echo bad")), refusal]).set(CLAUDE).ok();
    assert_has(run.last().results()[0], "good");
    assert_has(run.last().results()[1], "set aside");
}

#[test]
fn responses_models_that_have_breakpoints_get_one_after_the_preamble() {
    for (model, expected) in [(GPT, &["/input/2/content/0"][..]), ("model=gpt-5.5", &[])] {
        let world = world();
        let run = world.exec([shell("true")]).set(model).ok();
        run.assert_prompt_only_grew();
        let body = &run.last().json;
        assert_eq!(markers(body, "prompt_cache_breakpoint", ""), expected);
        for path in expected {
            assert_has(&body.pointer(path).unwrap().to_string(), "<environment>");
        }
    }
}
