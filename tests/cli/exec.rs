//! `uncut exec`: flags, what it prints, and exit codes.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use uncut_testkit::{
    API_KEY, Hold, Signal, Usage, assert_has, assert_lacks, call, http_error, say, shell, think, wait_until,
};

use crate::{GPT, ONE_PIXEL_GIF, world};

#[test]
fn model_flags_and_settings_reach_the_request() {
    let arguments = ["-c", "model_verbosity=low", "e", "-m", "gpt-6-luna", "-s", "read-only", "Go."];
    let run = world().uncut(&arguments).set("model_reasoning_effort=\"high\"").ok();
    let body = &run.first().json;
    assert_eq!(
        [&body["model"], &body["text"]["verbosity"], &body["reasoning"]["effort"]],
        ["gpt-6-luna", "low", "high"]
    );
    assert_has(&run.first().text(), "read-only");
}

#[test]
fn cd_moves_the_work_but_not_the_paths_of_other_flags() {
    let world = world();
    world.write("app/here.txt", "");
    let run = world.exec([shell("ls"), say("It is\nthere.")]).args(&["-C", "app", "-o", "answer.txt"]).ok();
    assert_has(run.last().result(), "here.txt");
    assert_eq!(world.read("answer.txt"), "It is\nthere.");
    assert_eq!(run.stdout, "It is\nthere.\n");
}

#[test]
fn an_answer_that_cannot_be_saved_is_still_printed() {
    let world = world();
    assert!(world.exec([]).args(&["-o", "gone/answer.txt"]).exits(2).requests.is_empty());
    world.write("gone/file", "");
    let run = world.exec([shell("rm -r gone")]).args(&["-o", "gone/answer.txt"]).exits(1);
    assert_eq!(run.stdout, "Done.\n");
    assert_has(&run.stderr, "gone/answer.txt");
}

#[test]
fn images_are_attached() {
    let world = world();
    world.write("a.gif", ONE_PIXEL_GIF);
    assert_eq!(world.uncut(&["exec", "-i", "a.gif,a.gif", "-i", "a.gif", "Look."]).set(GPT).ok().first().images(), 3);
}

#[test]
fn the_output_schema_is_sent_however_its_file_was_saved() {
    let world = world();
    let schema = json!({"type": "object", "properties": {"ok": {"type": "boolean"}}});
    world.write("schema.json", format!("\u{feff}{schema}\r\n"));
    let run = world.exec([say(r#"{"ok":true}"#)]).args(&["--output-schema", "schema.json"]).ok();
    assert_eq!(run.first().json["text"]["format"]["schema"], schema);
    assert_eq!(run.stdout, "{\"ok\":true}\n");
}

#[test]
fn a_session_is_private_and_an_ephemeral_one_leaves_nothing() {
    let world = world();
    world.exec([shell("echo hello")]).args(&["--ephemeral"]).ok();
    assert_eq!(
        [world.session_files(), world.files_in(world.root.join("tmp"))].concat(),
        Vec::<std::path::PathBuf>::new()
    );
    world.exec([]).ok();
    let folder = world.session_files()[0].parent().unwrap().metadata().unwrap();
    assert_eq!(folder.permissions().mode() & 0o077, 0);
}

#[test]
fn outside_git_it_needs_the_flag() {
    // A world can lie inside this repository's checkout.
    let (world, outside) = (world(), tempfile::tempdir().unwrap());
    assert_has(&world.exec([]).cwd(outside.path()).exits(2).stderr, "--skip-git-repo-check");
    world.exec([]).cwd(outside.path()).args(&["--skip-git-repo-check"]).ok();
}

#[test]
fn bad_usage_exits_2_before_any_request() {
    let world = world();
    world.write("words.txt", "plain words");
    for (arguments, expected) in [
        (["--frobnicate", "x"], "--frobnicate"),
        (["-s", "anything"], "workspace-write"),
        (["-C", "absent"], "absent"),
        (["-C", "words.txt"], "not a folder"),
        (["-i", "absent.png"], "absent.png"),
        (["-i", "words.txt"], "words.txt"),
        (["--output-schema", "words.txt"], "not a JSON object"),
        (["-p", "absent"], "absent.config.toml"),
        (["-c", "nonsense"], "KEY=VALUE"),
        (["-c", "on_unread=panic"], "remind"),
        (["-c", "model_provider=nobody"], "scripted"),
        (["-c", "model_providers.scripted.env_key=UNSET_KEY"], "UNSET_KEY"),
    ] {
        let run = world.exec([]).args(&arguments).exits(2);
        assert_has(&run.stderr, expected);
        assert!(run.stdout.is_empty() && run.requests.is_empty(), "{arguments:?}");
    }
}

#[test]
fn a_turn_that_does_not_finish_has_its_exit_code_and_no_answer() {
    let world = world();
    for (reply, code, expected) in [
        (http_error(400, "invalid_request_error", "No such parameter."), 1, "No such parameter."),
        (say("Half an ans").out_of_tokens(), 1, "cutting"),
        (http_error(401, "invalid_api_key", &format!("Wrong key {API_KEY}.")), 5, "Wrong key"),
        (http_error(429, "insufficient_quota", "No credit."), 5, "No credit."),
        (http_error(503, "server_error", "Overloaded."), 75, "Overloaded."),
        (shell("touch ran").cut(), 75, "error: "),
        (say("Hm").stalled(), 75, "error: "),
    ] {
        let run = world
            .exec(vec![reply; 8])
            .set("model_providers.scripted={request_max_retries=0, stream_max_retries=0, stream_idle_timeout_ms=1000}")
            .args(&["-o", "answer.txt"])
            .exits(code);
        assert_has(&run.stderr, expected);
        assert_lacks(&run.stderr, API_KEY);
        assert!(run.stdout.is_empty() && !world.has("answer.txt") && !world.has("ran"), "{expected}");
    }
    for file in world.session_files() {
        assert_lacks(&world.read(file), API_KEY);
    }
}

#[test]
fn a_signal_ends_a_reply_or_a_command_and_the_session_is_kept() {
    let world = world();
    let running = world.exec([say("Never finished.").stalled()]).spawn();
    running.wait_for_requests(1);
    running.signal(Signal::INT);
    assert_eq!(running.exits(130).stdout, "");

    let running = world.exec([shell("touch begun; sleep 300").and(shell("touch next"))]).spawn();
    wait_until("the command has begun", || world.has("begun"));
    running.signal(Signal::TERM);
    assert_has(&running.exits(143).stderr, "interrupted");
    assert!(!world.has("next"));
    assert!(world.session_files().iter().any(|file| world.read(file).contains("sleep 300")));
}

#[test]
fn progress_is_shown_while_the_turn_runs() {
    let (world, hold) = (world(), Hold::default());
    let running = world.exec([shell("echo $((20 + 3))x"), say("Over.").held(&hold)]).spawn();
    running.wait_for_stderr("23x");
    assert_eq!(running.stdout(), "");
    hold.release();
    assert_lacks(&running.exits(0).stderr, "Over.");
}

#[test]
fn stderr_ends_with_the_receipt() {
    let world = world();
    world.write("old.txt", "old");
    let write = |path: &str| call("write_file", json!({"path": path, "content": "new"}));
    let usage = |input, cached| Usage { input, cached, output: 25, reasoning: 0 };
    let script = [write("old.txt").and(write("new.txt")).usage(usage(1000, 0)), say("Done.").usage(usage(3000, 1000))];
    let stderr = world.exec(script).ok().stderr;
    let receipt = "tokens: 4,000 in (1,000 cache reads, 0 cache writes), 50 out, cache hit rate 25%\ncost: unknown\nfiles changed: A new.txt, M old.txt\n";
    assert!(stderr.ends_with(receipt), "{stderr}");
}

#[test]
fn no_text_can_drive_the_terminal() {
    let text = "a\x1b]0;title\x07\x1b[2J\r\u{9b}\u{202e}z";
    let world = world();
    world.write("odd.txt", text);
    let plan = call("update_plan", json!({"plan": [{"step": text, "status": "pending"}]}));
    let write = call("write_file", json!({"path": text, "content": ""}));
    let calls = shell(&format!("cat odd.txt # {text}")).and(plan).and(write).and(call(text, json!({})));
    let run = world.exec([think(text).and(say(text)).and(calls), http_error(400, "bad", text)]).exits(1);
    assert!(!run.stderr.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{:?}", run.stderr);
    // With colour on, nothing strips escape codes on the way out.
    let coloured = world.exec([say(text).and(shell("cat odd.txt"))]).args(&["--color", "always"]).ok().stderr;
    assert!(coloured.contains("\x1b[0m") && !coloured.contains("\x1b]") && !coloured.contains("\x1b[2J"));
}

#[test]
fn an_earlier_answer_never_outlasts_a_failure_or_a_kill() {
    let world = world();
    let refused = || [http_error(401, "invalid_api_key", "No.")];
    world.write("out.md", "EARLIER");
    world.exec([]).args(&["-o", "out.md"]).set("max_cost=lots").exits(2);
    assert!(!world.has("out.md"));

    world.write("out.md", "EARLIER");
    let running = world.exec([say("Late.").stalled()]).args(&["-o", "out.md"]).spawn();
    running.wait_for_requests(1);
    assert!(!world.has("out.md"));
    drop(running);

    world.write("out.md", "A DRAFT");
    let polish = || world.uncut(&["exec", "Polish out.md.", "-o", "out.md"]);
    assert_has(polish().script([shell("cat out.md"), say("POLISHED")]).ok().last().result(), "A DRAFT");
    polish().script(refused()).exits(5);
    assert!(!world.has("out.md") && world.read("out.md.previous") == "POLISHED");
}
