use serde_json::json;
use uncut_testkit::*;

use crate::{GPT, resume, session_id, world};

#[test]
fn a_resume_and_a_fork_extend_the_last_request() {
    let world = world();
    let first = world.exec([think("why").and(shell("echo one")), say("FIRST ANSWER")]).set(GPT).ok();
    let id = session_id(&first);
    let fork = world.uncut(&["exec", "fork", &id[..23], "IN THE FORK"]).ok();
    let resumed = world.uncut(&["exec", "--json", "resume", &id, "IN THE ORIGINAL"]).ok();

    for later in [&fork, &resumed] {
        assert_extends(first.last(), later.first());
        assert_eq!(later.first().items.len(), first.last().items.len() + 2);
    }
    assert_ne!(session_id(&fork), id);
    assert_eq!(resumed.events()[0]["thread_id"], id);
    assert_lacks(&resumed.first().text(), "IN THE FORK");
    let read = world
        .uncut(&["exec", "resume", &session_id(&fork), "Look."])
        .script([call("read_output", json!({"id": "o1"}))]);
    assert_has(read.ok().last().result(), "one");
}

#[test]
fn changed_rules_folders_and_prompts_are_appended_once() {
    let world = world();
    world.write("AGENTS.md", "OLD RULE");
    let first = world.exec([]).ok();
    world.write("AGENTS.md", "NEW RULE");
    world.write("sub/base.md", "OWN BASE PROMPT");
    let again = || {
        let arguments = ["exec", "-C", "sub", "-s", "read-only", "resume", &session_id(&first), "Go on."];
        world.uncut(&arguments).set("model_instructions_file=base.md").ok()
    };
    let (second, third) = (again(), again());
    assert_extends(first.last(), second.first());
    assert_extends(second.last(), third.first());
    assert_in_order(
        &second.first().text(),
        &["OLD RULE", "OWN BASE PROMPT", "read-only", "NEW RULE", "project/sub", "Go on."],
    );
    assert_eq!(third.first().items.len(), second.last().items.len() + 2);
}

#[test]
fn a_model_named_by_a_flag_stays_until_another_is_named() {
    let world = world();
    world.exec([think("why").and(say("Done."))]).args(&["-m", "gpt-5.5"]).ok();
    assert_eq!(resume(&world).ok().first().json["model"], "gpt-5.5");
    let switched = resume(&world).args(&["-m", "gpt-6-luna"]).ok();
    assert_has(&switched.stderr, "the model changed");
    assert_lacks(&switched.first().json.to_string(), "sealed:");
}

#[test]
fn an_unknown_session_is_an_error() {
    let world = world();
    assert_has(&resume(&world).exits(2).stderr, "there is no session for");
    world.exec([]).ok();
    for id in ["0000", "../sessions", ""] {
        assert!(world.uncut(&["exec", "resume", id, "Go on."]).exits(2).requests.is_empty());
    }
    assert_has(&world.uncut(&["exec", "resume", "--last"]).exits(2).stderr, "the prompt is empty");
}

#[test]
fn a_killed_call_is_reported_with_its_output_and_never_run_again() {
    let world = world();
    let calls = shell("echo x >> mark; echo SO FAR; sleep 60").and(shell("touch never"));
    let running = world.exec([calls]).spawn();
    wait_until("the output is stored", || world.session_files().iter().any(|path| path.ends_with("o1")));
    assert_has(&resume(&world).exits(1).stderr, "another uncut process is using the session");
    running.signal(Signal::KILL);
    running.exits(-9);

    let resumed = world.uncut(&["exec", "resume", "--last"]).ok();
    let results = resumed.first().results();
    assert_in_order(results[0], &["outcome unknown", "SO FAR"]);
    assert_has(results[1], "Not run");
    assert!(world.read("mark") == "x\n" && !world.has("never"));
}

#[test]
fn a_command_left_running_is_reported_at_the_next_run() {
    let world = world();
    world.exec([call("exec_command", json!({"cmd": "sleep 60", "yield_time_ms": 250}))]).ok();
    assert_in_order(&resume(&world).ok().first().text(), &["`sleep 60`", "was running when uncut ended", "Go on."]);
}

#[test]
fn a_signal_saves_the_session_and_sets_the_exit_code() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let world = world();
        let running = world.exec([shell("echo SO FAR; touch mark; sleep 60")]).spawn();
        wait_until("the command runs", || world.has("mark"));
        running.signal(signal);
        assert_has(&running.exits(code).stderr, "uncut exec resume");
        assert_in_order(&resume(&world).ok().first().text(), &["interrupted", "SO FAR", "Go on."]);
    }
}

#[test]
fn a_failed_write_to_the_log_ends_the_turn_before_the_call_runs() {
    let world = world();
    world.provider.play([shell(&format!("touch mark # {}", "x".repeat(200_000)))]);
    let limited = format!("trap '' XFSZ; ulimit -f 128; exec {} exec 'Do it.'", env!("CARGO_BIN_EXE_uncut"));
    let output = world.command("sh").args(["-c", &limited]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_in_order(&String::from_utf8_lossy(&output.stderr), &["cannot write", "log.jsonl"]);
    assert!(!world.has("mark"));
    let resumed = resume(&world).ok();
    assert_has(&resumed.stderr, "damaged");
    assert_has(&resumed.first().text(), "Do it.");
}

#[test]
fn a_session_goes_on_with_its_effort_and_permissions_unless_a_flag_differs() {
    let world = world();
    world.exec([]).set(crate::GPT).set("model_reasoning_effort=xhigh").args(&["-s", "read-only"]).ok();
    let run = resume(&world).script([shell("touch first")]).ok();
    assert!(run.first().json["reasoning"]["effort"] == "xhigh" && !world.has("first"));
    assert!(run.stderr.contains("xhigh") && run.stderr.contains("read-only"), "{}", run.stderr);
    let run = resume(&world).args(&["-s", "workspace-write"]).script([shell("touch second")]).ok();
    assert!(run.first().json["reasoning"]["effort"] == "xhigh" && world.has("second"));
}
