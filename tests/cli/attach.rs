//! Leaving a session and coming back, and what its socket refuses.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{resume, world};

/// Keeps the turn open until the file `go` exists.
fn hold() -> Reply {
    call("exec_command", json!({"cmd": "touch held; until [ -e go ]; do sleep 0.02; done", "yield_time_ms": 30000}))
}

fn detach(world: &World, script: impl Into<Script>) -> String {
    let id = world.exec(script).args(&["--detach"]).ok().stdout.trim().to_owned();
    wait_until("the command runs", || world.has("held"));
    id
}

fn socket(world: &World) -> Option<PathBuf> {
    let mut files = world.uncut_home.join("run").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().unwrap() == "sock")
}

fn finish(world: &World) {
    world.write("go", "");
    wait_until("the session has ended", || socket(world).is_none());
}

fn kinds(run: &Run) -> Vec<String> {
    run.events().iter().map(|event| format!("{} {}", event["type"], event["item"]["type"])).collect()
}

#[test]
fn a_watcher_sees_what_exec_would_print_whenever_it_comes() {
    let world = world();
    let script = || [say("Looking.").and(shell("echo one")), hold(), http_error(401, "invalid_api_key", "No.")];
    let id = detach(&world, script());
    assert_has(&world.uncut(&["sessions"]).beside().ok().stdout, "running");
    let watcher = world.uncut(&["attach", &id, "--json"]).beside().spawn();
    wait_until("the watcher has caught up", || watcher.stdout().contains("touch held"));
    finish(&world);
    let live = watcher.exits(5);
    assert_eq!(world.uncut(&["attach", &id, "--json"]).beside().exits(5).stdout, live.stdout);
    assert_has(&world.uncut(&["sessions"]).beside().ok().stdout, "failed");
    assert_eq!(kinds(&world.exec(script()).args(&["--json"]).exits(5)), kinds(&live));
}

#[test]
fn a_stalled_watcher_holds_nobody_up_and_misses_nothing() {
    let world = world();
    let id = detach(&world, [hold(), say("word ".repeat(400_000))]);
    let watcher = world.uncut(&["attach", &id, "--json"]).beside().spawn();
    wait_until("the watcher has caught up", || watcher.stdout().contains("touch held"));
    watcher.signal(Signal::STOP);
    finish(&world);
    let whole = world.uncut(&["attach", &id, "--json"]).beside().ok().stdout;
    watcher.signal(Signal::CONT);
    assert!(watcher.exits(0).stdout == whole && whole.len() > 2_000_000);
}

#[test]
fn a_message_steers_a_running_session_and_a_finished_one_refuses_it() {
    let world = world();
    let id = detach(&world, [hold()]);
    world.uncut(&["send", &id, "Use tabs."]).beside().ok();
    finish(&world);
    assert_eq!(world.provider.requests().last().unwrap().newest(), "Use tabs.");
    assert_has(&world.uncut(&["send", &id, "Late."]).beside().exits(2).stderr, "not running");
}

#[test]
fn a_stopped_session_keeps_its_work() {
    let world = world();
    let id = detach(&world, [hold()]);
    world.uncut(&["send", &id, "TOO LATE"]).beside().ok();
    assert_has(&world.uncut(&["stop", &id]).beside().ok().stderr, "never got this message: TOO LATE");
    assert_eq!(
        world.uncut(&["attach", &id, "--json"]).beside().exits(130).events().pop().unwrap()["type"],
        "turn.failed"
    );
    assert_has(&resume(&world).script([]).ok().first().json.to_string(), "touch held");
}

#[test]
fn a_turn_that_was_rewound_is_not_the_latest() {
    let world = world();
    let terminal = world.uncut(&["Begin."]).script([say("TAKEN BACK")]).terminal(80, 30);
    terminal.wait_for("TAKEN BACK");
    let list = || serde_json::from_str::<Value>(&world.uncut(&["sessions", "--json"]).beside().ok().stdout).unwrap();
    wait_until("the turn has ended", || list()[0]["state"] == "idle");
    terminal.submit("/undo both");
    terminal.wait_for("Took the latest turn");
    terminal.signal(Signal::KILL);
    wait_until("the session has ended", || socket(&world).is_none());
    assert_eq!(list()[0]["state"], "finished");
    let run = world.uncut(&["attach", list()[0]["id"].as_str().unwrap(), "--json"]).beside().exits(2);
    assert!(run.stdout.is_empty() && run.stderr.contains("rewound"), "{}", run.stderr);
}

#[test]
fn a_failure_to_start_reaches_whoever_detaches() {
    let run = world().exec([]).args(&["--detach"]).set("model_provider=anthropic").exits(2);
    assert!(run.stdout.is_empty() && run.stderr.contains("ANTHROPIC_API_KEY"), "{}", run.stderr);
}

#[test]
fn a_question_waits_in_the_list_for_whoever_attaches() {
    let world = world();
    let escalate = json!({"cmd": "touch ../out", "sandbox_permissions": "require_escalated", "justification": "WHY"});
    let mut first = world.uncut(&["Begin."]).script([hold(), call("exec_command", escalate)]).terminal(80, 30);
    wait_until("the command runs", || world.has("held"));
    first.wait_for("touch held");
    first.submit("/detach");
    first.exits(0);
    assert_has(&first.history(), "uncut attach");
    world.write("go", "");

    let mut second = world.uncut(&["attach"]).beside().terminal(80, 30);
    second.wait_for("project · waiting for approval");
    second.press("\r");
    assert_in_order(&second.wait_for("› y  Yes"), &["› Begin.", "touch held", "WHY"]);
    second.press("y\r");
    second.wait_for("Done.");
    assert!(world.has("../out") && socket(&world).is_some());
    second.press("\x04");
    second.exits(0);
    wait_until("the session has ended", || socket(&world).is_none());
}

#[test]
fn a_terminal_that_is_killed_stops_its_turn() {
    let world = world();
    let terminal = world.uncut(&["Begin."]).script([hold()]).terminal(80, 30);
    wait_until("the command runs", || world.has("held"));
    terminal.signal(Signal::KILL);
    wait_until("the session has ended", || socket(&world).is_none());
    assert_has(&world.uncut(&["sessions"]).beside().ok().stdout, "interrupted");
}

#[test]
fn the_socket_is_private_and_refuses_bad_messages_unharmed() {
    let world = world();
    detach(&world, [hold()]);
    let path = socket(&world).unwrap();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&path), mode(&path.with_extension("key")), mode(path.parent().unwrap())], [0o600, 0o600, 0o700]);
    // The world's path may be too long for an address.
    let short = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&path, short.path().join("s")).unwrap();
    let talk = |lines: &[&str]| {
        let mut stream = UnixStream::connect(short.path().join("s")).unwrap();
        let mut answers = BufReader::new(stream.try_clone().unwrap()).lines();
        let answer = |line: &&str| {
            let _ = stream.write_all(format!("{line}\n").as_bytes());
            serde_json::from_str::<Value>(&answers.next().unwrap().unwrap()).unwrap().to_string()
        };
        lines.iter().map(answer).collect::<Vec<_>>().join("\n")
    };
    let hello = |version: u32, key: &str| json!({"version": version, "key": key, "role": "sender"}).to_string();
    let key = world.read(path.with_extension("key"));
    assert_has(&talk(&["{"]), "no hello");
    assert_has(&talk(&[&"x".repeat(5000)]), "at most 4096 bytes");
    assert_has(&talk(&[&hello(2, &key)]), "version 1 of the protocol, and not 2");
    assert_has(&talk(&[&hello(1, "guess")]), "the key is wrong");
    let good = r#"{"order": {"submit": {"text": "Use tabs."}}}"#;
    let answers = talk(&[&hello(1, &key), "[[", &"x".repeat(65 << 20), r#"{"order": "new"}"#, good]);
    assert_in_order(&answers, &["welcome", "malformed", "over 64 MiB", "cannot open another", "accepted"]);
    finish(&world);
    assert_eq!(world.provider.requests().last().unwrap().newest(), "Use tabs.");
}

#[test]
fn a_command_cannot_read_the_key() {
    let world = world();
    let peek = format!("cat {}/run/*.key | wc -c", world.uncut_home.display());
    let run = world.exec([shell(&peek)]).set("sandbox_workspace_write.network_access=true").ok();
    assert!(run.last().result().lines().any(|line| line.trim() == "0"), "{}", run.last().result());
}

#[test]
fn waiting_messages_come_back_in_order_and_only_to_their_own_terminal() {
    let world = world();
    let first = world.uncut(&["Begin."]).script([hold()]).terminal(80, 30);
    wait_until("the command runs", || world.has("held"));
    let id = world.uncut(&["sessions"]).beside().ok().stdout.split(' ').next().unwrap().to_owned();
    let second = world.uncut(&["attach", &id]).beside().terminal(80, 30);
    second.wait_for("Esc stops");
    for message in ["one", "two"] {
        second.submit(message);
        second.wait_for(&format!("next step: {message}"));
    }
    second.press("\x1b[A");
    second.wait_for("› one\n  two");
    assert_lacks(&first.wait_for("was not sent: two"), "› one");
}
