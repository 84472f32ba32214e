//! Replies that are no answer: calls written as text, work that was only described, and a broken output schema.

use serde_json::json;
use uncut_testkit::*;

use crate::{world, world_on};

const WRITTEN: &str = r#"<tool_call>{"name": "exec_command", "arguments": {"cmd": "touch mark"}}</tool_call>"#;
const GOOD: &str = r#"{"verdict": "pass"}"#;
const BAD: &str = r#"{"verdict": "maybe"}"#;

fn with_schema(world: &World, script: impl Into<Script>) -> Invocation<'_> {
    let verdict = json!({"type": "string", "enum": ["pass", "fail"]});
    let schema = json!({"type": "object", "properties": {"verdict": {"$ref": "#/$defs/verdict"}}, "required": ["verdict"], "$defs": {"verdict": verdict}});
    world.write("schema.json", schema.to_string());
    world.exec(script).args(&["--output-schema", "schema.json"])
}

/// A local model with a small window.
fn small<'a>(invocation: Invocation<'a>) -> Invocation<'a> {
    invocation.set("model_providers.scripted.local=true").set("model_context_window=16384")
}

#[test]
fn a_call_written_as_text_is_corrected_and_never_the_answer() {
    let world = world();
    let run = world.exec([say(WRITTEN), shell("touch real"), say("Made it.")]).ok();
    assert_has(run.requests[1].newest(), "written as text");
    assert!(run.stdout == "Made it.\n" && world.has("real") && !world.has("mark"));
    run.assert_prompt_only_grew();

    let run = world.exec([say(WRITTEN), say(WRITTEN), say(WRITTEN)]).exits(1);
    assert_has(&run.stderr, "keeps writing its tool calls as text");
    assert_eq!((run.stdout.as_str(), run.requests.len()), ("", 3));
}

#[test]
fn a_call_that_is_quoted_is_an_answer() {
    let explanation = format!("Some models write `{WRITTEN}` as text.");
    let run = world().exec([say(&explanation)]).ok();
    assert_eq!((run.stdout.trim(), run.requests.len()), (explanation.as_str(), 1));
}

#[test]
fn a_small_model_that_only_shows_its_fix_is_told_once_that_nothing_changed() {
    let world = world();
    let shown = || say("I fixed it:\n```python\nreturn a\n```");
    assert_eq!(world.exec([shown()]).ok().requests.len(), 1);

    let run = small(world.exec([shown(), shown()])).ok();
    assert_eq!(run.requests.len(), 2);
    assert_has(run.last().newest(), "No edit has been applied");

    let failed = call("edit_file", json!({"path": "missing", "old_string": "a", "new_string": "b"}));
    assert_has(small(world.exec([failed, say("Fixed."), say("Not fixed.")])).ok().last().newest(), "No edit has been");

    let edit = call("write_file", json!({"path": "new", "content": "a"}));
    assert_eq!(small(world.exec([edit, shown()])).ok().requests.len(), 2);
}

#[test]
fn a_small_models_arguments_in_a_block_are_a_call_written_as_text() {
    let world = world();
    let arguments = "Next:\n```json\n{\"path\": \"a.py\", \"old_string\": \"a\", \"new_string\": \"b\"}\n```\nDone.";
    for written in [arguments, "First:\n```bash\nread_file gcd.py\n```", "So:\n```\nexec_command:\ncmd: ls\n```"] {
        assert_has(small(world.exec([say(written), say("No.")])).ok().last().newest(), "written as text");
        assert_eq!(world.exec([say(written)]).ok().requests.len(), 1);
    }
}

#[test]
fn a_small_model_gets_a_short_prompt_and_no_plan_tool() {
    let world = world();
    let [usual, short] =
        [world.exec([]), small(world.exec([]))].map(|invocation| invocation.set("model=unlisted").ok());
    assert!(usual.first().tools.contains(&"update_plan".to_owned()));
    assert!(!short.first().tools.contains(&"update_plan".to_owned()));
    assert_has(&short.first().text(), "Your first reply is a tool call");
    assert!(short.first().raw.len() < usual.first().raw.len() * 2 / 3);
}

#[test]
fn a_small_model_is_offered_sub_agents_only_on_request() {
    let world = world();
    let offers = |invocation: Invocation<'_>| invocation.ok().first().tools.contains(&"spawn_agent".to_owned());
    assert!(offers(world.exec([])) && !offers(small(world.exec([]))));
    assert!(offers(small(world.exec([])).set("agents.enabled=true")));
    world.write(".uncut/agents/reviewer.md", "Review.");
    assert!(offers(small(world.exec([]))));
}

#[test]
fn a_template_that_cannot_call_tools_gets_constrained_mode() {
    let world = world_on(ChatWire::Plain);
    world
        .provider
        .serve("/v1/models", [json!({"data": [{"id": "scripted", "owned_by": "llamacpp", "meta": {"n_ctx": 8192}}]})]);
    world.provider.serve("/props", [json!({"chat_template_caps": {"supports_tool_calls": false}})]);
    let run = world.exec([say(r#"{"answer": "Done."}"#)]).ok();
    assert_has(&run.stderr, "cannot call tools, so uncut uses constrained mode");
    assert!(run.first().tools.is_empty());
}

#[test]
fn an_answer_that_breaks_the_schema_is_sent_back_once_on_every_wire() {
    for world in [world_on(ResponsesWire), world_on(ChatWire::Plain), world_on(AnthropicWire)] {
        assert_eq!(with_schema(&world, [say(GOOD)]).ok().requests.len(), 1);

        let run = with_schema(&world, [say(BAD), say(GOOD)]).ok();
        assert_eq!(run.stdout.trim(), GOOD);
        assert_in_order(run.last().newest(), &["at /verdict", "pass"]);
        run.assert_prompt_only_grew();

        let run = with_schema(&world, [say(BAD), say("It looks fine.")]).args(&["-o", "answer"]).exits(3);
        assert_has(&run.stderr, "still is not JSON");
        assert!(run.stdout.is_empty() && run.requests.len() == 2 && !world.has("answer"));
    }
}

#[test]
fn a_schema_that_cannot_be_checked_is_refused_before_any_request() {
    let world = world();
    world.write("other.json", "{}");
    let elsewhere = json!({"$ref": format!("file://{}", world.project.join("other.json").display())});
    for schema in [json!({"type": "thing"}), elsewhere] {
        world.write("schema.json", schema.to_string());
        let run = world.exec([]).args(&["--output-schema", "schema.json"]).exits(2);
        assert_has(&run.stderr, "not a valid JSON Schema");
        assert!(run.requests.is_empty());
    }
}
