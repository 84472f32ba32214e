//! `uncut audit` on sessions that the real binary made.

use std::path::PathBuf;

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::{GPT, SMALL_LIMIT, document, resume, session_id};

/// `spec.md` has 12,000 bytes, and takes two pages.
fn world() -> World {
    let world = crate::world();
    world.write("spec.md", document("spec", 300));
    world
}

fn audit(world: &World) -> Value {
    serde_json::from_str(&world.uncut(&["audit", "--json"]).ok().stdout).unwrap()
}

/// The audit of a new session with these replies.
fn audited(script: impl Into<Script>) -> Value {
    let world = world();
    world.exec(script).set(SMALL_LIMIT).ok();
    audit(&world)
}

fn log(world: &World) -> PathBuf {
    world.session_files().into_iter().find(|file| file.ends_with("log.jsonl")).unwrap()
}

fn using(input: u64, cached: u64, reply: Reply) -> Reply {
    reply.usage(Usage { input, cached, output: 1000, ..Usage::default() })
}

#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "{name} in {actual:#}");
    }
}

#[test]
fn a_page_is_one_cut_and_its_rest_is_followed() {
    let whole = || shell("cat spec.md");
    let read_on = |id: &str, to_line: u64| call("read_output", json!({"id": id, "from_line": 150, "to_line": to_line}));
    let cases = [
        (vec![whole()], vec!["unread"]),
        (vec![whole(), read_on("o1", 250)], vec!["partly_read"]),
        (vec![whole(), read_on("o1", 300)], vec!["read"]),
        (vec![whole(), shell("sed -n '150,300p' spec.md")], vec!["read"]),
        (vec![whole(), whole()], vec!["unread", "unread"]),
        (vec![whole(), whole(), read_on("o1", 300)], vec!["read", "read"]),
        (vec![whole(), whole(), read_on("o2", 300)], vec!["read", "read"]),
    ];
    for (script, rests) in cases {
        let report = audited(script);
        let cuts = report["sessions"][0]["cuts"].as_array().unwrap();
        assert_eq!(cuts.iter().map(|cut| &cut["rest"]).collect::<Vec<_>>(), rests);
        assert_fields(&cuts[0], json!({"document": true, "limit": "gate", "bytes": 12_000, "seen": [[0, 7360]]}));
        assert!(cuts[0]["file"].as_str().unwrap().ends_with("spec.md"));
        let unread = rests.iter().filter(|rest| **rest != "read").count();
        assert_fields(
            &report["totals"],
            json!({"unread_documents": unread, "tokens_reported_cut": 1160 * rests.len()}),
        );
    }
}

#[test]
fn a_digest_names_the_limit_that_made_it() {
    let asking = |tokens: u64| call("exec_command", json!({"cmd": "seq 9000", "max_output_tokens": tokens}));
    let report = audited([shell("seq 9000"), asking(300), asking(5000)]);
    let cuts = &report["sessions"][0]["cuts"];
    assert_fields(&cuts[0], json!({"limit": "gate", "document": false, "command": "seq 9000", "rest": "unread"}));
    assert_fields(&cuts[1], json!({"limit": "call", "limit_tokens": 300}));
    assert_fields(&cuts[2], json!({"limit": "gate"}));
    assert_fields(&report["totals"], json!({"outputs_cut": 3, "unread_documents": 0}));
}

#[test]
fn a_cell_is_one_output_whatever_it_calls() {
    let (world, print) = (world(), "text((await tools.exec_command({cmd: 'seq 1000'})).output)");
    let cells =
        [print, &format!("// @exec: {{\"max_output_tokens\": 300}}\n{print}")].map(|code| freeform("exec", code));
    world.exec(cells).set(GPT).ok();
    let report = audit(&world);
    assert_fields(&report["totals"], json!({"tool_outputs": 2, "outputs_cut": 1}));
    assert_fields(&report["sessions"][0]["cuts"][0], json!({"limit": "pragma", "limit_tokens": 300}));
}

#[test]
fn a_quoted_notice_is_no_cut_and_piped_input_can_be_one() {
    let world = world();
    world.write("quote.md", "[INCOMPLETE: lines 1-2 of 9 shown.]\n…900 tokens truncated…\n");
    world.exec([shell("cat quote.md")]).ok();
    assert_fields(&audit(&world)["totals"], json!({"tool_outputs": 1, "outputs_cut": 0}));
    world.exec([]).stdin(document("piped", 300)).set(SMALL_LIMIT).set("on_unread=deliver").ok();
    assert_fields(&audit(&world)["totals"], json!({"outputs_cut": 1, "cuts_read_later": 1, "unread_documents": 0}));
}

#[test]
fn a_result_that_a_compaction_dropped_was_never_seen() {
    let (world, overflow) = (world(), || http_error(400, "context_length_exceeded", "Too long."));
    world.write("other.md", document("other", 600));
    let script =
        [shell("cat other.md"), shell("cat spec.md"), overflow(), say("Summary."), overflow(), say("Summary.")];
    assert_has(&world.exec(script).ok().stderr, "unread: ");
    let report = audit(&world);
    assert_fields(&report["totals"], json!({"compactions": 2, "outputs_cut": 1, "unread_documents": 1}));
    assert_fields(&report["sessions"][0]["cuts"][0], json!({"seen": [], "bytes": 12_000}));
}

#[test]
fn usage_cost_and_cache_breaks_are_those_of_the_run() {
    let world = world();
    world.exec([using(100_000, 0, shell("true")), using(100_000, 0, say("Done."))]).set(GPT).ok();
    let script = [using(100_000, 100_000, say("Summary.")), using(10_000, 0, say("Done."))];
    let spent = resume(&world).args(&["--compact", "--json"]).script(script).ok().events().pop().unwrap();
    let report = audit(&world);
    let session = &report["sessions"][0];
    assert_fields(session, json!({"agent": "uncut", "model": "gpt-6.2-sol", "model_requests": 4, "compactions": 1}));
    assert_fields(session, json!({"input_tokens": 310_000, "cached_input_tokens": 100_000, "output_tokens": 4000}));
    assert_eq!(session["cost"]["known_dollars"], spent["cost_usd"]);
    assert_fields(&session["cache_breaks"][0], json!({"request": 1, "cause": "provider", "tokens": 100_000}));
    assert_fields(&session["cache_breaks"][1], json!({"request": 3, "cause": "compaction"}));
}

#[test]
fn turns_errors_and_retries_are_counted() {
    let (world, busy) = (world(), || http_error(503, "busy", "Not now.").header("retry-after-ms", "1"));
    world.exec([busy(), busy(), shell("false"), shell("true")]).ok();
    resume(&world).script([busy(), busy()]).set("model_providers.scripted.request_max_retries=1").exits(75);
    let running = resume(&world).script([say("Never.").stalled()]).spawn();
    running.wait_for_requests(1);
    running.signal(Signal::INT);
    running.exits(130);
    resume(&world).ok();
    let totals = &audit(&world)["totals"];
    assert_fields(totals, json!({"turns": 4, "turns_finished": 2, "turns_failed": 1, "turns_interrupted": 1}));
    assert_fields(totals, json!({"retries": 3, "recoveries": 3, "tool_outputs": 2, "tool_errors": 1}));
}

#[test]
fn a_fork_counts_only_what_it_added_and_compression_changes_nothing() {
    let world = world();
    world.configure("on_unread = 'allow'");
    let first = world.exec([using(1000, 0, shell("cat spec.md")), using(2000, 0, say("Done."))]).set(SMALL_LIMIT).ok();
    let fork =
        |of: &Run| world.uncut(&["exec", "fork", &session_id(of), "Again."]).script([using(40, 0, say("Ok."))]).ok();
    let last = fork(&fork(&first));
    let report = audit(&world);
    assert_fields(&report["totals"], json!({"sessions": 3, "turns": 3, "outputs_cut": 1, "input_tokens": 3080}));
    assert_fields(&report["sessions"][2], json!({"id": session_id(&last), "model_requests": 1, "cuts": []}));

    assert_has(&world.uncut(&["sessions", "compress"]).ok().stdout, "3");
    assert_eq!(audit(&world)["totals"], report["totals"]);
}

#[test]
fn a_sub_agent_counts_only_its_own_work_under_its_parent() {
    for fork_turns in ["all", "none"] {
        let world = world();
        let spawn = call("spawn_agent", json!({"task_name": "scout", "message": "Look.", "fork_turns": fork_turns}));
        let run = world.exec([shell("seq 9000"), spawn]).set(SMALL_LIMIT).set(GPT).set("tool_mode=function").ok();
        let (report, id) = (audit(&world), session_id(&run));
        assert_fields(
            &report["totals"],
            json!({"sessions": 2, "model_requests": run.requests.len(), "outputs_cut": 1}),
        );
        assert_fields(&report["sessions"][1], json!({"id": format!("{id}+scout"), "parent": id, "name": "scout"}));
        assert_fields(&report["sessions"][1], json!({"turns": 1, "tool_outputs": 0, "recoveries": 0}));
        world.uncut(&["audit", "--html", "audit.html"]).ok();
        assert_in_order(&world.read("audit.html"), &["Cost with its sub-agents", "uncut sub-agent"]);
    }
}

#[test]
fn a_damaged_or_growing_log_is_reported_and_the_rest_counted() {
    let world = world();
    world.exec([shell("cat spec.md")]).set(SMALL_LIMIT).ok();
    let (log, whole) = (log(&world), world.read(log(&world)));
    world.write(&log, whole.replacen('\n', "\n\0\0 no record\n", 1) + r#"{"seq":99,"at":"20"#);
    let report = audit(&world);
    assert_has(&report["sessions"][0]["problems"].to_string(), "still being written: 2");
    assert_fields(&report["totals"], json!({"files_with_problems": 1, "outputs_cut": 1, "turns_finished": 1}));

    world.exec([]).ok();
    world.write(&log, whole.replacen(r#""format":1"#, r#""format":99"#, 1));
    let report = audit(&world);
    assert_has(&report["sessions"].to_string(), "format 99 is newer");
    assert_fields(&report["totals"], json!({"files": 2, "sessions": 1, "outputs_cut": 0}));
}

#[test]
fn the_page_shows_a_real_session_with_its_text_as_text() {
    let world = world();
    world.write("<b>spec.md", document("spec", 300));
    let prompt = "</script><img src=x onerror=alert(1)>";
    world.uncut(&["exec", prompt]).script([shell("cat '<b>spec.md'")]).set(SMALL_LIMIT).ok();
    world.uncut(&["audit", "--html", "audit.html"]).ok();
    let page = world.read("audit.html");
    assert_in_order(&page, &["<h1>Output was cut in 1 of 1 session", "&lt;b&gt;spec.md", "61% seen", "&lt;img src=x"]);
    assert_lacks(&page, "<img");
}

#[test]
fn a_long_command_is_shortened_only_after_its_key_is_masked() {
    let key = format!("ghp_{}", &"FAKE0fake1".repeat(4)[..36]);
    let report = audited([shell(&format!("seq 9000 #{:200} {key}", ""))]);
    let command = report["sessions"][0]["cuts"][0]["command"].as_str().unwrap();
    assert!(command.starts_with("seq 9000 #"), "{command}");
    assert_lacks(&report.to_string(), "FAKE0fake1");
}
