//! Commands: their environment, and ones that outlast a call.

use serde_json::json;
use uncut_testkit::{API_KEY, Request, Script, assert_has, assert_in_order, assert_lacks, call, say, shell};

use crate::world;

fn session_id(request: &Request) -> u64 {
    request.results()[0].split_once("session ID ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn both_streams_and_the_exit_code_reach_the_model() {
    let run = world().exec([shell("echo out; echo err >&2; exit 7")]).ok();
    assert_in_order(run.last().result(), &["code 7", "out\nerr\n"]);
    assert_has(&run.stderr, "exit 7");
}

#[test]
fn a_long_command_is_polled_and_each_part_is_shown_once() {
    let world = world();
    let gate = world.project.join("go");
    let command = "echo early; until [ -e go ]; do sleep 0.02; done; echo late";
    let start = call("exec_command", json!({"cmd": command, "yield_time_ms": 250}));
    let script = Script::then([start], move |request| {
        std::fs::write(&gate, "").unwrap();
        let poll = call("write_stdin", json!({"session_id": session_id(request)}));
        if request.result().contains("exited with code 0") { say("Done.") } else { poll }
    });
    let run = world.exec(script).ok();
    assert_has(run.requests[1].result(), "Process running");
    let shown = run.last().results().concat();
    assert_eq!([shown.matches("early").count(), shown.matches("late").count()], [1, 1], "{shown}");
}

#[test]
fn the_model_can_type_into_a_terminal() {
    let command = "test -t 0 && read name && echo \"hello $name\"";
    let start = call("exec_command", json!({"cmd": command, "tty": true, "yield_time_ms": 250}));
    let script = Script::then([start], |request| match request.results().len() {
        1 => call("write_stdin", json!({"session_id": session_id(request), "chars": "you\n", "yield_time_ms": 30_000})),
        _ => say("Done."),
    });
    assert_has(world().exec(script).ok().last().result(), "hello you");
}

#[test]
fn a_background_child_holds_up_nothing_and_ends_with_the_run() {
    let world = world();
    // In the sandbox a process has another id.
    let run = world.exec([shell("sleep 300 & echo $! > pid; echo started")]).args(&["--yolo"]).ok();
    assert_in_order(run.last().result(), &["exited with code 0", "started"]);
    let probe = format!("kill -0 {}", world.read("pid"));
    assert!(!world.command("sh").args(["-c", &probe]).output().unwrap().status.success());
}

#[test]
fn the_login_profile_adds_to_the_path_and_is_read_once() {
    let world = world();
    world.write(world.home.join(".profile"), "echo read >> \"$TMPDIR/reads\"\nexport PATH=$PATH:/from/profile\n");
    let run = world.exec([shell("true"), shell("true"), shell("echo $PATH")]).ok();
    assert_has(run.last().result(), ":/from/profile");
    assert_eq!(world.read(world.root.join("tmp/reads")), "read\n");
}

#[test]
fn the_key_goes_to_the_provider_and_nowhere_else() {
    let world = world();
    let run = world.exec([shell("env")]).env("OPENAI_API_KEY", format!("{API_KEY}-other")).env("KEPT", "yes").ok();
    assert_eq!(run.first().header("authorization").unwrap(), format!("Bearer {API_KEY}"));
    assert_has(run.last().result(), "KEPT=yes");
    let files = world.session_files();
    assert!(files.len() >= 2, "{files:?}");
    for text in files.iter().map(|file| world.read(file)).chain([run.last().text(), run.stdout, run.stderr]) {
        assert_lacks(&text, API_KEY);
    }
}

#[test]
fn the_disk_quota_stops_a_command_and_says_so() {
    let world = world();
    let run = world.exec([shell("yes"), shell("echo still here")]).set("tool_output_quota_bytes=300000").ok();
    assert_has(run.requests[1].result(), "disk quota");
    assert_has(run.last().result(), "still here");
    let largest = world.session_files().iter().map(|file| file.metadata().unwrap().len()).max();
    assert_eq!(largest, Some(300_000));
}

#[test]
fn a_tilde_in_a_path_is_the_home_folder() {
    let world = world();
    world.write(world.home.join("notes/old.txt"), "from home\n");
    let script = [
        call("read_file", json!({"path": "~/notes/old.txt"})),
        call("exec_command", json!({"cmd": "cat old.txt", "workdir": "~/notes"})),
        call("write_file", json!({"path": "~/notes/new.txt", "content": "written"})),
        shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: ~/notes/old.txt\n*** End Patch\nEOF"),
        say("Done."),
    ];
    let run = world.exec(script).args(&["--add-dir", world.home.join("notes").to_str().unwrap()]).ok();
    for result in &run.last().results()[..2] {
        assert_has(result, "from home");
    }
    assert_eq!(world.read(world.home.join("notes/new.txt")), "written");
    assert!(!world.has(world.home.join("notes/old.txt")) && !world.has("~"));
}
