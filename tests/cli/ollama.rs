//! Ollama's native wire, and models with no tool support.

use serde_json::json;
use uncut_testkit::{Item, OllamaWire, Usage, World, assert_has, assert_lacks, say, shell, think};

use crate::{document, world_on};

fn without_tools() -> World {
    world_on(OllamaWire { capabilities: &["completion"], trained_window: 8192, ..OllamaWire::default() })
}

#[test]
fn oss_uses_the_installed_model_with_its_window_and_no_key() {
    let world = world_on(OllamaWire::default());
    world.write(world.uncut_home.join("config.toml"), "");
    let usage = Usage { input: 600, output: 5, ..Usage::default() };
    let script = [think("Hm.").and(shell("echo one")).and(shell("echo two")), say("Both ran.")];
    let run =
        world.exec(script.map(|reply| reply.usage(usage))).args(&["--oss"]).env("OPENAI_API_KEY", "sk-unused").ok();
    let last = run.last();
    assert_eq!(last.json["model"], "scripted:latest");
    assert_eq!(last.json["options"]["num_ctx"], 16_384);
    assert_eq!(last.header("authorization"), None);
    assert!(last.items.contains(&Item::Reasoning("Hm.".into())));
    assert_has(last.result(), "two");
    assert_eq!(run.stdout, "Both ran.\n");
    assert_has(&run.stderr, "1,200 in (0 cache reads, 0 cache writes), 10 out");
    run.assert_prompt_only_grew();
}

#[test]
fn a_download_needs_consent() {
    let run = world_on(OllamaWire::default()).exec([]).args(&["--oss", "-m", "absent:1b"]).exits(2);
    assert_has(&run.stderr, "--yes");
    assert!(run.requests.is_empty());
}

#[test]
fn a_model_without_tools_calls_them_through_a_schema() {
    let world = without_tools();
    world.write("notes.txt", "The launch is on Tuesday.\n");
    let script = [say(r#"{"tool": "exec_command", "cmd": "cat notes.txt"}"#), say(r#"{"answer": "On Tuesday."}"#)];
    let run = world.exec(script).ok();
    assert!(run.first().text().len() < 1000, "the prompt must stay tiny");
    assert_has(&run.first().json["format"].to_string(), "exec_command");
    assert_has(run.last().newest(), "The launch is on Tuesday.");
    assert_eq!(run.stdout, "On Tuesday.\n");
    run.assert_prompt_only_grew();
}

#[test]
fn a_constrained_model_is_offered_paging_once_it_needs_it() {
    let world = without_tools();
    world.write("spec.md", document("spec", 250));
    let script = [
        json!({"tool": "exec_command", "cmd": "cat spec.md"}),
        json!({"tool": "read_output", "id": "o1", "from_line": 150}),
        json!({"answer": "Read."}),
    ];
    let run = world.exec(script.map(|reply| say(reply.to_string()))).set("on_unread=fail").ok();
    assert_lacks(&run.first().json["format"].to_string(), "read_output");
    assert_has(&run.requests[1].json["format"].to_string(), "read_output");
    assert_has(run.last().newest(), "spec#250 ");
}

#[test]
fn an_ollama_that_would_drop_input_is_never_sent_too_much() {
    let world = world_on(OllamaWire::default());
    for (version, code) in [("0.12.6", 0), ("0.12.5-rc1", 1)] {
        world.provider.serve("/api/version", [json!({ "version": version })]);
        let prompt = "123456789 ".repeat(900);
        let run = world.uncut(&["exec", "--oss", &prompt]).set("model_context_window=8192").exits(code);
        assert_eq!((run.requests.is_empty(), run.stderr.contains("Upgrade to 0.12.6")), (code == 1, code == 1));
    }
}
