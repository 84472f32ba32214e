//! One suite, run against every wire and every dialect of one.

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{ONE_PIXEL_GIF, document, lines_in, resume, world_on};

macro_rules! suite {
    ($($name:ident: $wire:expr, $model:literal;)*) => {
        $(mod $name {
            use super::*;
            suite!(@tests $wire, $model:
                calls_are_answered_in_order_and_reasoning_is_sent_back
                images_reach_the_model
                usage_is_reported
                passing_faults_are_retried_and_lasting_ones_are_not
                a_call_that_did_not_arrive_whole_never_runs
                a_malformed_call_leaves_a_history_that_the_server_accepts
                an_overflow_is_compacted
                the_prompt_only_grows_across_a_resume
                a_change_of_model_is_a_logged_cache_break
                a_session_moves_to_every_other_wire_and_back
                an_output_schema_reaches_the_server
                a_constrained_model_calls_tools
            );
        })*

        fn every_provider() -> Vec<(Provider, &'static str)> {
            vec![$((Provider::start($wire), $model)),*]
        }
    };
    (@tests $wire:expr, $model:literal: $($test:ident)*) => {
        $(#[test]
        fn $test() {
            let world = world_on($wire);
            world.configure(concat!("model = '", $model, "'"));
            super::$test(&world);
        })*
    };
}

fn able_ollama() -> OllamaWire {
    OllamaWire {
        second_model: Some("scripted:latest-2026-01-01"),
        capabilities: &["completion", "tools", "thinking", "vision"],
        trained_window: 65_536,
        ..OllamaWire::default()
    }
}

suite! {
    responses: ResponsesWire, "gpt-6.2-sol";
    chat: ChatWire::Plain, "gpt-6.2-sol";
    openrouter: ChatWire::OpenRouter, "anthropic/claude-fable-5.2";
    deepseek: ChatWire::DeepSeek, "deepseek-flash";
    gemini: ChatWire::Gemini, "gemini-3.8-flash";
    anthropic: AnthropicWire, "claude-sonnet-5-6";
    ollama: able_ollama(), "scripted";
}

#[test]
fn the_suite_covers_every_wire() {
    let covered: Vec<_> = every_provider().iter().map(|(provider, _)| provider.wire_api()).collect();
    for wire in uncut_protocol::Wire::ALL {
        assert!(covered.contains(&wire.name()), "`suite!` has no line for {wire:?}");
    }
}

fn has_reasoning(request: &Request, text: &str) -> bool {
    request.items.contains(&Item::Reasoning(text.into()))
}

fn log(world: &World) -> String {
    world.read(world.session_files().iter().find(|path| path.ends_with("log.jsonl")).unwrap())
}

fn calls_are_answered_in_order_and_reasoning_is_sent_back(world: &World) {
    let parallel = say("Both.").and(shell("sleep 0.1; echo zwei")).and(shell("echo 三"));
    let run = world.exec([think("Why").and(shell("echo one")), parallel, say("Grüß 🌍")]).ok();
    assert_in_order(&run.last().results().join("|"), &["one", "|", "zwei", "|", "三"]);
    assert!(has_reasoning(run.last(), "Why"));
    assert_eq!(run.last().role_of("Both."), Some("assistant"));
    assert_eq!(run.stdout, "Grüß 🌍\n");
    run.assert_prompt_only_grew();
}

fn images_reach_the_model(world: &World) {
    world.write("dot.gif", ONE_PIXEL_GIF);
    let view = || call("view_image", json!({"path": "dot.gif"}));
    let run = world.exec([view().and(shell("echo between")).and(view()), shell("true")]).args(&["-i", "dot.gif"]).ok();
    assert_eq!(Vec::from_iter(run.requests.iter().map(Request::images)), [1, 3, 3]);
    run.assert_prompt_only_grew();
    assert_extends(run.last(), resume(world).ok().first());
}

fn usage_is_reported(world: &World) {
    let usage = Usage { input: 900, cached: 600, output: 40, ..Usage::default() };
    let events = world.exec([say("Done.").usage(usage)]).args(&["--json"]).ok().events();
    let reported = &events.last().unwrap()["usage"];
    assert_eq!((&reported["input_tokens"], &reported["output_tokens"]), (&json!(900), &json!(40)));
    assert_eq!(reported["cached_input_tokens"], if world.provider.wire_api() == "ollama" { 0 } else { 600 });
}

fn passing_faults_are_retried_and_lasting_ones_are_not(world: &World) {
    let at_once = |status| http_error(status, "", "Not now.").header("retry-after-ms", "1");
    let run = world.exec([at_once(429), at_once(503)]).ok();
    assert!(run.requests.len() == 3 && run.requests.iter().all(|request| request.raw == run.first().raw));
    for (status, code) in [(401, 5), (402, 5), (400, 1)] {
        let failed = world.exec([at_once(status)]).exits(code);
        assert_eq!(failed.requests.len(), 1);
        assert_has(&failed.stderr, "Not now.");
    }
}

fn a_call_that_did_not_arrive_whole_never_runs(world: &World) {
    let broken = || shell("echo first >> mark").and(shell("echo second >> mark"));
    let script = [broken().cut(), broken().stalled(), say("Half").out_of_tokens(), shell("echo whole >> mark")];
    let run = world.exec(script).set("model_providers.scripted.stream_idle_timeout_ms=1500").ok();
    assert_eq!((world.read("mark").as_str(), run.stdout.as_str()), ("whole\n", "Done.\n"));
    run.assert_prompt_only_grew();
}

fn a_malformed_call_leaves_a_history_that_the_server_accepts(world: &World) {
    let run = world.exec([call_raw("exec_command", r#"{"cmd": "touch half; rm -r bu"#), think("only")]).ok();
    assert!(!world.has("half") && run.stdout == "Done.\n");
    run.assert_prompt_only_grew();
}

fn an_overflow_is_compacted(world: &World) {
    world.write("a.md", document("a", 300));
    let step = |command| think("Why").and(shell(command));
    let overflow = http_error(400, "", "The prompt is too long.");
    let run = world.exec([step("cat a.md"), step("echo kept"), overflow, say("THE SUMMARY"), step("true")]).ok();
    let [.., after, last] = &run.requests[..] else { panic!() };
    assert_in_order(&after.text(), &["Do the task.", "THE SUMMARY", "kept"]);
    assert!(lines_in(&after.text(), "a").is_empty() && !has_reasoning(after, "Why"));
    assert_extends(after, last);
    assert_extends(last, resume(world).ok().first());
}

fn the_prompt_only_grows_across_a_resume(world: &World) {
    let first = world.exec([think("Why").and(shell("echo one")), think("So").and(say("Done."))]).ok();
    world.write("AGENTS.md", "NEW RULE");
    let second = resume(world).args(&["-s", "read-only"]).script([shell("echo two")]).ok();
    assert_extends(first.last(), second.first());
    second.assert_prompt_only_grew();
    assert!(has_reasoning(second.last(), "Why") && has_reasoning(second.last(), "So"));
    assert_in_order(&second.first().text(), &["one", "NEW RULE", "Go on."]);
    assert_lacks(&log(world), "model_changed");
}

fn a_change_of_model_is_a_logged_cache_break(world: &World) {
    let first = world.exec([think("Why").and(shell("echo one"))]).ok();
    let other = format!("{}-2026-01-01", first.first().json["model"].as_str().unwrap());
    let switched = resume(world).args(&["-m", &other]).script([shell("echo two")]).ok();
    assert_has(&switched.stderr, "the model changed");
    assert!(switched.first().json["model"] == other && !has_reasoning(switched.first(), "Why"));
    assert_has(switched.first().result(), "one");
    assert_extends(switched.last(), resume(world).ok().first());
    assert_eq!(log(world).matches("model_changed").count(), 1);
}

fn a_session_moves_to_every_other_wire_and_back(world: &World) {
    let step = |name: &str| [think(format!("Why {name}")).and(shell(&format!("echo {name}"))).and(shell("true"))];
    world.exec(step("home")).ok();
    let others = every_provider();
    for (number, (other, model)) in others.iter().enumerate() {
        let id = format!("other{number}");
        other.play(step(&id));
        let table = format!("model_providers.{id}={{base_url='{}',wire_api='{}'}}", other.base_url(), other.wire_api());
        let moved = resume(world).set(&table).set(&format!("model_provider={id}")).args(&["-m", model]).ok();
        assert_has(&moved.stderr, "the model changed");
        let [first, second] = &other.requests()[..] else { panic!("{id} was not asked twice") };
        assert_eq!(first.results().len(), 2 * (number + 1));
        assert_lacks(&first.json.to_string(), "Why ");
        assert_extends(first, second);
    }
    let back = resume(world).set("model_provider=scripted").ok();
    assert_eq!(back.first().results().len(), 2 * (others.len() + 1));
    assert_lacks(&back.first().json.to_string(), "Why other");
    assert_eq!(log(world).matches("model_changed").count(), others.len() + 1);
}

fn an_output_schema_reaches_the_server(world: &World) {
    let properties = json!({"verdict": {"type": "string"}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["verdict"], "additionalProperties": false});
    world.write("schema.json", schema.to_string());
    let script = [shell("true"), say(r#"{"verdict": "fine"}"#)];
    let run = world.exec(script).args(&["--output-schema", "schema.json"]).ok();
    assert_has(&run.first().json.to_string(), "verdict");
    assert_eq!(serde_json::from_str::<Value>(&run.stdout).unwrap(), json!({"verdict": "fine"}));
}

fn a_constrained_model_calls_tools(world: &World) {
    let script = [say(r#"{"tool": "exec_command", "cmd": "echo Tuesday"}"#), say(r#"{"answer": "On Tuesday."}"#)];
    let run = world.exec(script).set("tool_mode=constrained").ok();
    assert!(run.first().tools.is_empty() && run.stdout == "On Tuesday.\n");
    assert_has(run.last().newest(), "Tuesday");
    run.assert_prompt_only_grew();
}
