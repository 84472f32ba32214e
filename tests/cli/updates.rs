//! Settings that change in the middle of a session.

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{CLAUDE, GPT, document, resume, world, world_on};

const LOW: &str = "model_reasoning_effort=low";
const MAX: &str = "model_reasoning_effort=max";
const BREAK: &str = "cannot use the provider's cache";

/// The appended items that carry a setting, on either wire.
fn updates(request: &Request) -> Vec<&Value> {
    let list = request.json.get("input").unwrap_or(&request.json["messages"]).as_array().unwrap();
    list.iter().filter(|item| item["type"] == "configuration_update" || item["output_config"].is_object()).collect()
}

fn effort(holder: &Value) -> &str {
    holder.get("reasoning").unwrap_or(&holder["output_config"])["effort"].as_str().unwrap()
}

fn efforts(request: &Request) -> Vec<&str> {
    [&request.json].into_iter().chain(updates(request)).map(effort).collect()
}

fn worlds() -> [(World, &'static str); 2] {
    [(world(), GPT), (world_on(AnthropicWire), CLAUDE)]
}

#[test]
fn a_changed_effort_is_appended_once_and_survives_compaction() {
    for (world, model) in worlds() {
        let mut last = world.exec([think("MUSING").and(say("Hi."))]).set(model).set(LOW).ok();
        for (setting, expected) in [(MAX, &["low", "max"][..]), (MAX, &["low", "max"]), (LOW, &["low", "max", "low"])] {
            let run = resume(&world).script([think("more").and(say("Hi."))]).set(model).set(setting).ok();
            assert_extends(last.last(), run.first());
            assert_eq!(efforts(run.first()), expected);
            assert_lacks(&run.stderr, BREAK);
            assert_eq!(run.first().header("anthropic-beta").is_some(), model == CLAUDE);
            last = run;
        }

        world.write("a.md", document("a", 600));
        let script = [shell("cat a.md"), shell("cat ./a.md"), say("THE SUMMARY")];
        let run = resume(&world).script(script).set(model).set(MAX).set("model_auto_compact_token_limit=12000").ok();
        assert_has(&run.last().text(), "THE SUMMARY");
        assert_eq!(efforts(run.last()), ["low", "max"]);
        let after = resume(&world).set(model).set(MAX).ok();
        assert_extends(run.last(), after.first());
        assert_eq!(efforts(after.first()), ["low", "max"]);
    }
}

#[test]
fn a_model_without_such_items_gets_a_cache_break() {
    for (world, model) in [(world(), "model=gpt-5.5"), (world_on(AnthropicWire), "model=claude-opus-4-8")] {
        world.exec([think("hm").and(say("Hi."))]).set(model).set(LOW).ok();
        let run = resume(&world).set(model).set("model_reasoning_effort=xhigh").ok();
        assert_eq!(efforts(run.first()), ["xhigh"]);
        assert_has(&run.stderr, BREAK);
    }
}

#[test]
fn a_break_or_a_refusal_moves_the_effort_to_the_top() {
    for (world, model) in worlds() {
        world.exec([think("hm").and(say("Hi."))]).set(model).set(LOW).ok();
        resume(&world).set(model).set(MAX).ok();
        assert_eq!(efforts(resume(&world).set(model).set(MAX).args(&["--search"]).ok().first()), ["max"]);

        let refusal = http_error(400, "invalid_request_error", "Unsupported item: configuration_update");
        let run = resume(&world).script([refusal]).set(model).set(LOW).args(&["--search"]).ok();
        assert_eq!([efforts(run.first()), efforts(run.last())], [vec!["max", "low"], vec!["low"]]);
        assert_extends(run.last(), resume(&world).set(model).set(LOW).args(&["--search"]).ok().first());
    }
}

#[test]
fn a_changed_schema_is_appended_where_it_keeps_its_force() {
    let schema = json!({"type": "object", "title": "Verdict"});
    let with_schema = |world: &World, model| {
        world.write("schema.json", schema.to_string());
        let first = world.exec([think("hm").and(say("Hi."))]).set(model).ok();
        (first, resume(world).script([say("{}")]).set(model).args(&["--output-schema", "schema.json"]).ok())
    };

    let world = world();
    let (first, second) = with_schema(&world, GPT);
    let third = resume(&world).set(GPT).ok();
    assert_extends(first.last(), second.first());
    assert_extends(second.last(), third.first());
    let formats: Vec<_> = updates(third.first()).iter().map(|update| &update["text"]["format"]).collect();
    assert_eq!((&formats[0]["schema"], formats[1]), (&schema, &json!({"type": "text"})));

    let (first, second) = with_schema(&world_on(OllamaWire::default()), "model=scripted");
    assert_extends(first.last(), second.first());
    assert_eq!(second.first().role_of("Verdict"), Some("user"));

    let (_, second) = with_schema(&world_on(AnthropicWire), CLAUDE);
    assert_eq!(second.first().json["output_config"]["format"]["schema"], schema);
    assert_has(&second.stderr, BREAK);
}

#[test]
fn changed_instructions_are_a_system_message_where_claude_takes_one() {
    for (model, role) in [(CLAUDE, "system"), ("model=claude-sonnet-4-6", "user")] {
        let world = world_on(AnthropicWire);
        let first = world.exec([think("hm").and(say("Hi."))]).set(model).ok();
        let script = [think("hm").and(shell("true"))];
        let run = resume(&world).script(script).set(model).set("developer_instructions=NEW RULE").ok();
        assert_extends(first.last(), run.first());
        run.assert_prompt_only_grew();
        assert_eq!(run.last().role_of("NEW RULE"), Some(role));
    }
}

#[test]
fn a_system_message_that_was_never_answered_stays_next_to_the_reply() {
    let world = world_on(AnthropicWire);
    world.exec([]).set(CLAUDE).ok();
    let changed = || resume(&world).set(CLAUDE).set(MAX).set("developer_instructions=NEW RULE");
    changed().script([http_error(401, "authentication_error", "No.")]).exits(5);
    let run = changed().ok();
    assert_in_order(&run.first().text(), &["Go on.", "Go on.", "NEW RULE"]);
    assert_eq!(efforts(run.first()), ["high", "max"]);
}
