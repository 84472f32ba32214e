//! Pipelines that cut: what the model is told of them, and that they still mean what they say.

use serde_json::json;
use uncut_testkit::{Script, World, assert_has, assert_lacks, call, freeform, shell};

use crate::{assert_lines, document, world};

const TAIL_NOTE: &str = "[`sh tests` failed with code 37. `tail` dropped 395 of 400 lines from it. Stored: \
                         read_output {\"id\":\"o2\"}]\nOutput:\n";

/// `sh tests` prints 400 lines and fails.
fn world_with_tests() -> World {
    let world = world();
    world.write("log", document("test", 400));
    world.write("tests", "cat log; exit 37");
    world
}

/// Bash, and zsh where it is installed.
fn shells(world: &World) -> Vec<&'static str> {
    ["bash", "zsh"].into_iter().filter(|shell| world.command(shell).args(["-c", ":"]).output().is_ok()).collect()
}

fn results(world: &World, shell: &str, commands: &[&str]) -> Vec<String> {
    let calls: Vec<_> = commands.iter().map(|cmd| call("exec_command", json!({"cmd": cmd, "shell": shell}))).collect();
    world
        .exec(Script::then(calls, |_| uncut_testkit::say("Done.")))
        .ok()
        .last()
        .results()
        .into_iter()
        .map(String::from)
        .collect()
}

/// Also run on the other kinds of host, with the sandbox's tests.
pub fn check_a_failure_piped_to_tail() {
    let world = world_with_tests();
    for shell in shells(&world) {
        for mode in ["read-only", "workspace-write", "danger-full-access"] {
            let piped = call("exec_command", json!({"cmd": "sh tests 2>&1 | tail -5", "shell": shell}));
            let read = call("read_output", json!({"id": "o2"}));
            let run = world.exec([piped, read]).set(&format!("sandbox_mode={mode}")).ok();
            let result = run.requests[1].result();
            assert!(result.starts_with("Process exited with code 0"), "{result}");
            assert_has(result, TAIL_NOTE);
            assert_lines(result, "test", 396..=400);
            assert_lines(run.last().result(), "test", 1..=400);
        }
    }
}

#[test]
fn a_failure_piped_to_tail_is_named_and_the_rest_can_be_read() {
    check_a_failure_piped_to_tail();
}

#[test]
fn a_note_says_only_what_was_hidden() {
    let cases = [
        ("seq 3 | tail -5", None),
        ("grep absent log | head", None),
        ("seq 9 | grep x", Some("[`grep` dropped 9 of 9 lines from `seq 9`. Stored")),
        ("seq 30 | grep 1 | tail -2 | sort", Some("[`grep | tail` dropped 28 of 30 lines from `seq 30`.")),
        ("printf abcdef | tail -c 2", Some("[`tail` dropped 4 of 6 bytes from")),
        ("(exit 3) | false | tail", Some("[`(exit 3)` failed with code 3. `false` failed with code 1.]")),
        ("set -eo pipefail; sh tests | tail -1; echo no", Some("[`sh tests` failed with code 37. `tail` dropped 399")),
        ("for n in 4 6; do seq $n | tail -1; done", Some("[`tail` dropped 8 of 10 lines")),
        ("bash -c 'sh tests | tail -1'", Some("[`sh tests` failed with code 37.")),
        ("yes | head -3", Some("lines and stopped reading; `yes` may have had more.")),
    ];
    let world = world_with_tests();
    for shell in shells(&world) {
        for (result, (command, note)) in results(&world, shell, &cases.map(|(command, _)| command)).iter().zip(cases) {
            let line = result.lines().nth(1).unwrap();
            assert!(line.contains(note.unwrap_or("Output:")), "{shell}: {command}: {result}");
            assert_eq!(line.contains("failed"), note.is_some_and(|note| note.contains("failed")), "{result}");
        }
    }
}

#[test]
fn a_pipeline_prints_and_exits_as_it_does_in_a_plain_shell() {
    let commands = [
        "sh tests | tail -1 && echo went on",
        "sh tests | tail -3 | grep absent; echo \"$? ${PIPESTATUS[*]}${pipestatus[*]}\"",
        "set -o pipefail; sh tests | tail -1 || echo $?",
        "set -o pipefail; yes | head -2",
        "set -e; sh tests | tail -1; seq 3 | grep x; echo not reached",
        "set -e; { echo a; false; echo b; } | tail -2",
        "! seq 3 | grep x; echo $?",
        "f() { echo \"$1\"; return 4; }; set -- a b; f \"$2\" | tail -1; echo \"$1 ${PIPESTATUS[0]}${pipestatus[1]}\"",
        "x=old; seq 3 | tail -1 | read x; echo $x",
        "{ x=1; cd /; exit 5; } | tail; echo \"[$x]\"; ls tests",
        "while :; do echo y; done | head -1",
        "sh -c 'echo err >&2; echo out' |& grep -c .",
        "sh -c 'echo err >&2; echo out' 2>&1 >/dev/null | grep -c .",
        "cat <<E 2>&1 | tail -1 # why\nfirst\n$((1 + 2))\nE\necho after",
        "cat <<E 2>&1 | tail -1\nfirst\nlast $LINENO\nE\necho $LINENO",
        "echo \"[$(sh tests | tail -1)]\"; seq 5 | tail -1 & wait $!",
        "{ seq 5 | tail -1; } & wait",
        "if seq 3 | grep 2; then seq 4 |\n tail -1; fi",
        "printf 'a\\0b' | tail -c 2 | od -c",
    ];
    let world = world_with_tests();
    for shell in shells(&world) {
        for (result, command) in results(&world, shell, &commands).iter().zip(commands) {
            let plain = world.command(shell).args(["-c", command]).output().unwrap();
            let status = format!("Process exited with code {} ", plain.status.code().unwrap());
            assert!(result.starts_with(&status), "{shell}: {command}: {result}");
            assert_eq!(result.split_once("Output:\n").unwrap().1.as_bytes(), plain.stdout, "{shell}: {command}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_producer_learns_at_once_that_its_reader_has_gone() {
    // It waits for that without writing, as `tail -f` does.
    let waits = "perl -MIO::Poll -e '$|=1; print qq(ready\\n); $p=IO::Poll->new; $p->mask(STDOUT,POLLERR); $p->poll'";
    let result = &results(&world(), "bash", &[&format!("{waits} | grep -m1 ready")])[0];
    assert!(result.starts_with("Process exited") && result.ends_with("ready\n"), "{result}");
}

#[test]
fn a_pipeline_that_outlasts_its_call_is_reported_when_it_ends() {
    let world = world_with_tests();
    let command = "{ cat log; read line; exit 37; } | tail -5";
    let start = call("exec_command", json!({"cmd": command, "shell": "bash", "tty": true, "yield_time_ms": 250}));
    let finish = call("write_stdin", json!({"session_id": 1, "chars": "\n", "yield_time_ms": 20000}));
    let run = world.exec([start, finish]).ok();
    assert_has(run.requests[1].result(), "Process running");
    assert_has(run.last().result(), "failed with code 37. `tail` cut down 400 lines");
}

#[test]
fn past_the_disk_quota_a_pipeline_goes_on_unstored() {
    let piped = call("exec_command", json!({"cmd": "seq 100000 | tail -1", "shell": "bash"}));
    let run = world().exec([piped]).set("tool_output_quota_bytes=100000").ok();
    assert_has(run.last().result(), "dropped 99999 of 100000 lines from `seq 100000`. The first 100000 bytes fitted");
    assert!(run.last().result().ends_with("Output:\n100000\n"));
}

#[test]
fn the_user_and_the_log_have_the_command_as_it_was_written() {
    let world = world_with_tests();
    let run = world.exec([shell("sh tests | tail -5")]).env("SHELL", "/bin/bash").args(&["--json"]).ok();
    assert_has(run.last().result(), TAIL_NOTE);
    assert_has(&run.stdout, "sh tests | tail -5");
    let log = world.session_files().into_iter().find(|file| file.ends_with("log.jsonl")).unwrap();
    assert_lacks(&(run.stdout.clone() + &run.stderr + &world.read(log)), "PIPESTATUS");
}

#[test]
fn a_cell_that_prints_only_the_output_still_gets_the_note() {
    let source = "text((await tools.exec_command({cmd: 'sh tests | tail -5', shell: 'bash'})).output)";
    let script = [freeform("exec", source), call("read_output", json!({"id": "o3"}))];
    let run = world_with_tests().exec(script).set("tool_mode=code").ok();
    assert_has(run.requests[1].result(), &TAIL_NOTE.replace("o2", "o3").replace("\nOutput:\n", ""));
    assert_lines(run.last().result(), "test", 1..=400);
}
