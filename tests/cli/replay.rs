//! `uncut replay`, offline.

use std::path::PathBuf;

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{CLAUDE, GPT, ONE_PIXEL_GIF, SMALL_LIMIT, document, resume, session_id, world, world_on};

mod live;

const LOW_LIMIT: &str = "model_auto_compact_token_limit=12000";

fn log_of(world: &World, id: &str) -> PathBuf {
    world.uncut_home.join(format!("sessions/{id}/log.jsonl"))
}

fn report(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap()
}

/// Checks that the steps are these requests, byte for byte.
#[track_caller]
fn assert_rebuilds<'a>(world: &World, session: &str, sent: impl IntoIterator<Item = &'a Request>) {
    let replayed = world.uncut(&["replay", session, "--json"]).ok();
    let rebuilt: Vec<_> =
        report(&replayed)["steps"].as_array().unwrap().iter().map(|s| s["rebuilt_hash"].clone()).collect();
    let sent: Vec<_> = sent.into_iter().map(|request| json!(uncut_providers::hash(&request.raw))).collect();
    assert_eq!((rebuilt, replayed.requests.len()), (sent, 0));
}

/// Two steps of 6,000 tokens, which pass [`LOW_LIMIT`].
fn filling(world: &World) -> Vec<Reply> {
    world.write("a.md", document("a", 600));
    world.write("b.md", document("b", 600));
    vec![think("why").and(shell("cat a.md")), think("why").and(shell("cat b.md"))]
}

/// A Codex log with one command, whose output is `tokens` long and was cut to `kept`.
fn codex_log(world: &World, cwd: &str, commit: &str, (tokens, kept): (usize, usize)) -> String {
    let half = "abc\n".repeat(kept / 2);
    let output = format!(
        "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 0\nOriginal token count: {tokens}\nOutput:\n\
         Warning: truncated output (original token count: {tokens})\nTotal output lines: {tokens}\n\n\
         {half}…{} tokens truncated…{half}",
        tokens - kept
    );
    let lines = [
        ("session_meta", json!({"id": "c0dex", "cwd": cwd, "cli_version": "0.177.3", "git": {"commit_hash": commit}})),
        ("turn_context", json!({"cwd": cwd, "model": "gpt-6.2-sol"})),
        ("event_msg", json!({"type": "task_started"})),
        (
            "response_item",
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Read the spec."}],
                   "internal_chat_message_metadata_passthrough": {"content_item_kinds": ["user.text"]}}),
        ),
        (
            "event_msg",
            json!({"type": "item_completed", "item": {"type": "UserMessage", "content": [{"type": "text", "text": "Read the spec."}]}}),
        ),
        (
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "call_id": "c1", "arguments": r#"{"cmd":"cat spec.md"}"#}),
        ),
        ("response_item", json!({"type": "function_call_output", "call_id": "c1", "output": output})),
    ];
    let line = |(ordinal, (kind, payload))| {
        let metadata = json!({"fallback_token_limit_override": kept / 5 * 6});
        let at = "2026-12-01T10:00:00Z";
        format!(
            "{}\n",
            json!({"timestamp": at, "ordinal": ordinal, "type": kind, "payload": payload, "metadata": metadata})
        )
    };
    let text: String = lines.into_iter().enumerate().map(line).collect();
    world.write(world.root.join("rollout.jsonl"), text).to_str().unwrap().to_owned()
}

#[test]
fn every_request_is_rebuilt_on_every_wire_and_in_every_tool_mode() {
    let worlds = || {
        let plain = "model=scripted";
        [
            (world(), GPT),
            (world_on(AnthropicWire), CLAUDE),
            (world_on(ChatWire::default()), plain),
            (world_on(OllamaWire::default()), plain),
        ]
    };
    for mode in ["function", "code", "constrained"] {
        for (world, model) in worlds() {
            world.write("a.md", document("a", 50));
            let read = match mode {
                "code" => call("exec", json!({"code": "text(await tools.exec_command({cmd: 'cat a.md'}))"})),
                "constrained" => say(json!({"tool": "exec_command", "cmd": "cat a.md"}).to_string()),
                _ => think("why").and(shell("cat a.md")),
            };
            let run = |arguments: &[&str], script: Vec<Reply>, effort: &str| {
                let effort = format!("model_reasoning_effort={effort}");
                world.uncut(arguments).script(script).set(model).set(&format!("tool_mode={mode}")).set(&effort).ok()
            };
            let runs = [
                run(&["exec", "Read it."], vec![read.clone()], "low"),
                run(
                    &["exec", "resume", "--last", "Again.", "-c", "developer_instructions=NEW"],
                    vec![read.clone()],
                    "high",
                ),
                run(&["exec", "fork", "--last", "--compact", "Once more."], vec![say("THE SUMMARY")], "high"),
                run(&["exec", "resume", "--last", "Last."], vec![read], "low"),
            ];
            assert_has(&runs[0].last().text(), "a#50");
            assert_rebuilds(&world, &session_id(&runs[3]), runs.iter().flat_map(|run| &run.requests));
        }
    }
}

#[test]
fn each_kind_of_request_for_a_summary_is_rebuilt() {
    for kind in ["v1", "v2"] {
        let world = world();
        let remote = format!("model_providers.scripted.capabilities.remote_compaction={kind}");
        let run = world.exec([filling(&world), vec![compaction()]].concat()).set(LOW_LIMIT).set(&remote).ok();
        let moved = resume(&world).args(&["-m", "another"]).ok();
        assert_rebuilds(&world, &session_id(&run), run.requests.iter().chain(&moved.requests));
    }

    let (world, overflow) = (world(), || http_error(400, "context_length_exceeded", "Too long."));
    let script = [filling(&world), filling(&world), vec![overflow(), overflow(), say("THE SUMMARY")]].concat();
    let run = world.exec(script).set("compact_prompt=SUMMARISE NOW").ok();
    let id = session_id(&run);
    assert_rebuilds(&world, &id, run.requests[..4].iter().chain(&run.requests[6..]));
    assert_in_order(
        &world.uncut(&["replay", &id]).ok().stdout,
        &["recent half", "6 of 6 requests match", "no hash: 2"],
    );
    assert_has(&world.uncut(&["replay", &id, "--show", "5"]).ok().stdout, "SUMMARISE NOW");
}

#[test]
fn discarded_replies_and_items_set_aside_are_followed() {
    let world = world();
    let refusal = http_error(400, "invalid_encrypted_content", "The encrypted content could not be verified.");
    let run = world.exec([think("hm").and(shell("true")), Reply::default(), Reply::default(), refusal]).set(GPT).ok();
    assert_has(&run.stderr, "set aside");
    assert_rebuilds(&world, &session_id(&run), run.requests[..3].iter().chain(&run.requests[4..]));
}

#[test]
fn a_changed_or_damaged_log_fails_at_the_step_that_it_changes() {
    let world = world();
    let id = session_id(&world.exec([shell("true"), shell("expr 41000 + 1")]).ok());
    let log = world.read(log_of(&world, &id));

    world.write(log_of(&world, &id), log.replace("\\n41001", "\\n41002"));
    let run = world.uncut(&["replay", &id]).exits(3);
    assert_has(&run.stderr, "step 3 (record");
    assert_in_order(&run.stdout, &["matches", "matches", "DIFFERS", "2 of 3"]);
    assert_has(&world.uncut(&["replay", &id, "--show", "3"]).exits(3).stdout, "41002");
    world.uncut(&["replay", &id, "--show", "2"]).ok();

    world.write(log_of(&world, &id), log.replace(r#"{"setup":"#, "{"));
    assert_in_order(&world.uncut(&["replay", &id]).exits(3).stderr, &["damaged lines", "step 1 "]);
    world.write(log_of(&world, &id), log.replace(r#""seq":"#, r#""seq":-"#));
    assert_has(&world.uncut(&["replay", &id]).exits(3).stderr, "no request that can be checked");
    world.write(log_of(&world, &id), log + r#"{"seq":99,"at"#);
    assert_has(&world.uncut(&["replay", &id]).ok().stderr, "damaged lines");
}

#[test]
fn a_step_is_shown_for_reading_or_as_its_exact_bytes() {
    let world = world();
    world.write("a.md", "first\n\"second\"\n");
    world.write("dot.gif", ONE_PIXEL_GIF);
    let run = world.exec([think("x".repeat(500)).and(shell("cat a.md"))]).set(GPT).args(&["-i", "dot.gif"]).ok();
    let show = |more: &[&str]| world.uncut(&["replay", &session_id(&run), "--show"]).args(more);

    assert_eq!(show(&["2", "--json"]).ok().stdout.as_bytes(), run.last().raw);
    let readable = show(&["2"]).ok().stdout;
    assert_in_order(
        &readable,
        &["model: gpt-6.2-sol", "Do the task.", "image_url: ", "encoded bytes", "| first\n", "| \"second\"\n"],
    );
    assert_lacks(&show(&["1"]).ok().stdout, "| first\n");
    assert_has(&show(&["3"]).exits(2).stderr, "the session has 2");
}

#[test]
fn a_session_is_found_by_any_name_and_is_only_read() {
    let world = world();
    let run = world.exec([shell("echo once >>ran")]).ok();
    let (id, log) = (session_id(&run), log_of(&world, &session_id(&run)));
    let (folder, renamed) = (log.parent().unwrap(), world.write("bug.txt", world.read(&log)));
    let files = || {
        Vec::from_iter(
            world.session_files().into_iter().map(|file| (file.metadata().unwrap().modified().unwrap(), file)),
        )
    };

    let before = files();
    for name in [&id[..13], log.to_str().unwrap(), folder.to_str().unwrap(), renamed.to_str().unwrap()] {
        assert_rebuilds(&world, name, &run.requests);
    }
    assert_eq!(files(), before);
    world.uncut(&["sessions", "compress"]).ok();
    let before = files();
    world.uncut(&["replay", &id]).env("SCRIPTED_API_KEY", "").ok();
    assert_rebuilds(&world, folder.join("log.jsonl.zst").to_str().unwrap(), &run.requests);
    assert_eq!((files(), world.read("ran").as_str()), (before, "once\n"));

    for (name, complaint) in
        [("nope", "no session"), ("./gone.jsonl", "neither"), (".", "neither"), ("ran", "not one of uncut's")]
    {
        assert_has(&world.uncut(&["replay", name]).exits(2).stderr, complaint);
    }
    assert_has(&world.uncut(&["replay", &id, "-n", "2"]).exits(2).stderr, "--live");
}

#[test]
fn a_summary_that_the_log_does_not_describe_is_left_unchecked() {
    let world = world();
    let id = session_id(&world.exec(filling(&world)).set(LOW_LIMIT).ok());
    world.write(log_of(&world, &id), world.read(log_of(&world, &id)).replace(r#""asked":"#, r#""other":"#));
    assert_in_order(
        &world.uncut(&["replay", &id]).ok().stdout,
        &["matches", "unchecked", "matches", "3 of 4", "Unchecked"],
    );
}

#[test]
fn another_limit_is_judged_as_a_real_run_with_it_goes() {
    let world = world();
    let sizes = [("s", 150), ("m", 400), ("l", 1500)];
    for (name, lines) in &sizes {
        world.write(format!("{name}.md"), document(name, *lines));
    }
    let wishing = call("exec_command", json!({"cmd": "seq 1000", "max_output_tokens": 300}));
    let script = [shell("cat s.md"), shell("cat m.md"), shell("cat l.md"), wishing];
    let id = session_id(&world.exec(script.clone()).set(SMALL_LIMIT).ok());

    let limit = |tokens| format!("tool_output_token_limit={tokens}");
    for settings in
        [[limit(1000), limit(1000)], [limit(4000), limit(4000)], [limit(20_000), "model_context_window=40000".into()]]
    {
        let judged = report(&world.uncut(&["replay", &id, "--json"]).set(&settings[0]).set(&settings[1]).ok());
        let outputs = judged["limit"]["outputs"].as_array().unwrap();
        let expected: Vec<_> =
            outputs.iter().filter(|o| o["would_be"] == "partial").map(|o| o["step"].as_u64().unwrap()).collect();
        let real = world.exec(script.clone()).set(&settings[0]).set(&settings[1]).ok();
        let partial = (1..=4).filter(|&step| real.requests[step as usize].result().contains("read_output"));
        assert_eq!(expected, Vec::from_iter(partial), "{settings:?}");
    }
    let run = world.uncut(&["replay", &id]).set(&limit(4000)).set("on_unread=fail").ok();
    assert_in_order(
        &run.stdout,
        &["1 of 3 partial", "m.md", "partial: the limit", "l.md", "max_output_tokens", "seq 1000"],
    );
    assert_has(&run.stderr, "`on_unread` has no effect without --live");
}

#[test]
fn a_codex_log_is_judged_by_the_sizes_that_it_records() {
    let world = world();
    let judge = |sizes, limit: u32| {
        let log = codex_log(&world, "/gone", "abc", sizes);
        world.uncut(&["replay", &log]).set(&format!("tool_output_token_limit={limit}")).ok().stdout
    };
    assert_in_order(&judge((6000, 2000), 8000), &["1 of 1 partial", "6,000", "spec.md"]);
    assert_in_order(&judge((6000, 2000), 5000), &["0 of 1 partial", "partial: the limit"]);
    assert_in_order(&judge((25_000, 10_000), 40_000), &["0 of 1 partial", "max_output_tokens"]);
}
