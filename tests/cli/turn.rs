//! The loop: calls, their results and their order.

use std::fs;

use serde_json::json;
use uncut_testkit::{Item, assert_has, assert_in_order, call, call_raw, freeform, say, shell, think};

use crate::{GPT, ONE_PIXEL_GIF, logged_kinds, world};

#[test]
fn the_model_looks_edits_verifies_and_answers() {
    let world = world();
    world.write("sum.sh", "echo $((2 - 3))\r\n");
    let run = world
        .exec([
            say("Looking first.").and(call("read_file", json!({"path": "sum.sh"}))),
            call("edit_file", json!({"path": "sum.sh", "old_string": "2 - 3", "new_string": "2 + 3"})),
            shell("sh sum.sh"),
            say("It adds now."),
        ])
        .ok();
    assert_eq!(run.requests[1].result(), "1\techo $((2 - 3))\r\n");
    assert_eq!(world.read("sum.sh"), "echo $((2 + 3))\r\n");
    assert_in_order(run.last().result(), &["exited with code 0", "\n5"]);
    assert_eq!(run.stdout, "It adds now.\n");
    assert_in_order(&run.stderr, &["Looking first.", "read_file sum.sh", "M sum.sh", "$ sh sum.sh"]);
    run.assert_prompt_only_grew();
}

#[test]
fn reasoning_is_echoed_and_each_request_extends_the_last() {
    let steps: Vec<_> = (0..8).map(|n| think(format!("step {n} é")).and(shell(&format!("echo {n}")))).collect();
    let run = world().exec(steps).set(GPT).ok();
    assert_eq!(run.requests.len(), 9);
    run.assert_prompt_only_grew();
    assert_eq!(run.last().json["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!(String::from_utf8_lossy(&run.last().raw).matches("sealed:step").count(), 8);
    assert_eq!(run.last().connection, run.first().connection, "the connection is reused");
}

#[test]
fn reads_run_together_and_are_recorded_in_call_order() {
    let world = world();
    assert!(world.command("mkfifo").args(["first", "second"]).status().unwrap().success());
    let project = world.project.clone();
    // The first call cannot end before the second has begun.
    std::thread::spawn(move || ["second", "first"].map(|name| fs::write(project.join(name), format!("from {name}"))));
    let run = world.exec([shell("cat first").and(shell("cat second"))]).ok();
    let results = run.last().results();
    assert_has(results[0], "from first");
    assert_has(results[1], "from second");
}

#[test]
fn a_change_waits_for_the_calls_before_it_and_holds_up_those_after() {
    let world = world();
    world.write("state", "old");
    let read = || call("read_file", json!({"path": "state"}));
    let run = world.exec([shell("cat state").and(shell("printf new > state")).and(read())]).ok();
    // Calls that run together are all logged as started before any has a result.
    let mut kinds = logged_kinds(&world);
    kinds.retain(|kind| kind == "call_started" || kind == "result");
    assert_eq!(kinds, ["call_started", "result"].repeat(3));
    let results = run.last().results();
    assert_has(results[0], "\nold");
    assert_eq!(results[2], "1\tnew");
}

#[test]
fn a_bad_call_is_answered_and_the_turn_goes_on() {
    let world = world();
    let cases = [
        (call("teleport", json!({})), "The tools are: "),
        (call_raw("exec_command", r#"{"cmd": "touch ran"#), "not valid JSON"),
        (call_raw("exec_command", r#"["touch ran"]"#), "JSON object"),
        (call("exec_command", json!({})), "cmd"),
        (call("read_file", json!({"path": "absent.txt"})), "absent.txt"),
        (call("write_stdin", json!({"session_id": 99})), "99"),
    ];
    let run = world.exec(cases.clone().map(|(reply, _)| reply)).ok();
    for (request, (_, expected)) in run.requests[1..].iter().zip(cases) {
        assert_has(request.result(), expected);
    }
    assert!(!world.has("ran"));
    run.assert_prompt_only_grew();
}

#[test]
fn a_patch_applies_whole_or_not_at_all() {
    let world = world();
    world.write("list.txt", "apples\npears\n");
    let patch = |old: &str, file: &str| {
        let body = format!("*** Add File: {file}\n+new\n*** Update File: list.txt\n@@\n-{old}\n+plums");
        freeform("apply_patch", &format!("*** Begin Patch\n{body}\n*** End Patch"))
    };
    let run = world.exec([patch("pearls", "lost.txt"), patch("pears", "kept.txt")]).set(GPT).ok();
    assert_has(run.requests[1].result(), "pears");
    assert!(!world.has("lost.txt"));
    assert_eq!([world.read("list.txt"), world.read("kept.txt")], ["apples\nplums\n", "new\n"]);
    run.assert_prompt_only_grew();
}

#[test]
fn a_viewed_image_reaches_the_model() {
    let world = world();
    world.write("dot.gif", ONE_PIXEL_GIF);
    let run = world.exec([call("view_image", json!({"path": "dot.gif"}))]).set(GPT).ok();
    assert!(matches!(run.last().items.last(), Some(Item::Result { images: 1, .. })));
}

#[test]
fn a_call_is_in_the_log_before_it_runs() {
    let run = world().exec([shell("grep -rl 'mark-4471' ~/.uncut/sessions")]).args(&["--yolo"]).ok();
    assert_has(run.last().result(), ".jsonl");
}
