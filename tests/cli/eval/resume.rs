//! Going on with a run: after a signal, a fault of the provider, or a change.

use serde_json::json;
use uncut_testkit::*;

use super::{FIX, add_task, attempt, column, eval, prompts, report};
use crate::{GPT, logged_kinds, world};

fn world_with(tasks: &[&str]) -> World {
    let world = world();
    for name in tasks {
        add_task(&world, name);
    }
    world
}

#[test]
fn after_a_signal_or_a_kill_only_unfinished_tasks_are_run() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let world = world_with(&["a", "b", "c"]);
        let running = eval(&world).script([attempt(FIX), vec![say("Slow.").stalled()]].concat()).spawn();
        running.wait_for_requests(3);
        running.signal(signal);
        if let Some(code) = code {
            let stopped = running.exits(code);
            assert_eq!((column(&stopped, "task"), &report(&stopped)["not_run"]), (json!(["a"]), &json!(2)));
        }
        let ended_turns = || logged_kinds(&world).iter().filter(|kind| *kind == "turn_ended").count();
        wait_until("the run in the copy has ended too", || ended_turns() == 2);

        let run = eval(&world).script(attempt(FIX)).ok();
        assert_eq!(prompts(&run), ["Fix b.", "Fix c."]);
        assert_eq!(column(&run, "outcome"), json!(["solved", "solved", "unsolved"]));
        assert!(eval(&world).ok().requests.is_empty());
    }
}

#[test]
fn a_line_cut_short_is_run_again_and_other_damage_is_named() {
    let world = world_with(&["a", "b"]);
    let run = || eval(&world).args(&["--results", "results"]);
    run().ok();
    let whole = world.read("results");
    world.write("results", &whole[..whole.len() - 20]);
    assert_eq!(prompts(&run().ok()), ["Fix b."]);
    assert!(run().ok().requests.is_empty());

    world.write("results", format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n")));
    assert!(run().ok().requests.is_empty());

    world.write("results", whole.replacen("unsolved", "?", 1));
    assert_has(&run().exits(2).stderr, "line 2 of");
}

#[test]
fn other_settings_and_changed_tasks_are_not_mixed_in() {
    let world = world_with(&["a", "b"]);
    let first = eval(&world).script([attempt(FIX), attempt(FIX)].concat()).ok();
    let file = report(&first)["results"].as_str().unwrap().to_owned();
    assert_lacks(&world.read(&file), API_KEY);
    assert_eq!(column(&eval(&world).set(GPT).ok(), "outcome"), json!(["unsolved", "unsolved"]));
    let same_file = || eval(&world).args(&["--results", &file]);
    assert_has(&same_file().set("tool_output_token_limit=9").exits(2).stderr, "tool_output_token_limit: not set -> 9");
    let rules = world.write(world.uncut_home.join("AGENTS.md"), "A RULE");
    assert_has(&same_file().exits(2).stderr, "AGENTS.md");
    std::fs::remove_file(rules).unwrap();

    world.write("suite/b/files/answer.txt", "worse");
    let run = eval(&world).ok();
    assert_eq!((prompts(&run), column(&run, "outcome")), (vec!["Fix b."], json!(["solved", "unsolved"])));
    assert_has(&run.stderr, "b has changed");
}

#[test]
fn more_tasks_and_repeats_can_be_added_to_a_run() {
    let world = world_with(&["a1", "a2", "b"]);
    assert_eq!(prompts(&eval(&world).args(&["--task", "a*"]).ok()), ["Fix a1.", "Fix a2."]);
    let run = eval(&world).args(&["-t", "a1", "-t", "b", "--repeat", "2"]).ok();
    assert_eq!(prompts(&run), ["Fix b.", "Fix a1.", "Fix b."]);
    assert_eq!((column(&run, "task"), column(&run, "repeat")), (json!(["a1", "a1", "b", "b"]), json!([1, 2, 1, 2])));
}

#[test]
fn a_fault_of_the_provider_is_not_scored_and_is_tried_again() {
    let world = world_with(&["a", "b", "c", "d", "e"]);
    let outage = || http_error(503, "server_error", "Down.");
    let impatient = || eval(&world).set("model_providers.scripted.request_max_retries=0");

    let refused = eval(&world).script([http_error(401, "invalid_api_key", "No.")]).exits(5);
    assert_eq!(column(&refused, "outcome"), json!(["fault"]));
    let down = impatient().script(Script::from_fn(move |_| outage())).exits(75);
    assert_eq!((prompts(&down), &report(&down)["scored"]), (vec!["Fix b.", "Fix c.", "Fix d."], &json!(0)));
    let once = impatient().script([shell(FIX), outage()]).exits(75);
    assert_eq!(column(&once, "outcome"), json!(["unsolved", "unsolved", "unsolved", "unsolved", "fault"]));

    let run = eval(&world).script(attempt(FIX)).ok();
    assert_eq!(prompts(&run), ["Fix e."]);
    let report = report(&run);
    assert_eq!(json!([report["solved"], report["scored"], report["not_scored"]["requests"]]), json!([1, 5, 1]));
}

#[test]
fn time_that_runs_out_before_any_reply_is_not_scored() {
    let world = world_with(&["a"]);
    let run = eval(&world).args(&["--max-time", "1s"]).script([say("Slow.").stalled()]).exits(1);
    assert_eq!(column(&run, "outcome"), json!(["fault"]));
}
