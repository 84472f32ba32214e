use serde_json::Value;
use uncut_testkit::*;

use crate::{GPT, SMALL_LIMIT, document, world};

const COMMANDS: &str = include_str!("../../crates/audit/tests/logs/0.177.3-function.jsonl");
const CELLS: &str = include_str!("../../crates/audit/tests/logs/0.177.3-cells.jsonl");
const NO_CUTS: &str = include_str!("../../crates/audit/tests/logs/0.177.3-failed.jsonl");
const PARENT: &str = include_str!("../../crates/audit/tests/logs/0.177.3-team.jsonl");
const CHILD: &str = include_str!("../../crates/audit/tests/logs/0.177.3-team-child.jsonl");

fn audit<'a>(world: &'a World, arguments: &[&str]) -> Invocation<'a> {
    world.uncut(&["audit"]).args(arguments).env("TZ", "UTC")
}

fn json(invocation: Invocation) -> Value {
    serde_json::from_str(&invocation.args(&["--json"]).ok().stdout).unwrap()
}

fn on_day(log: &str, day: &str) -> String {
    log.replace(&log[r#"{"timestamp":""#.len()..][..day.len()], day)
}

#[test]
fn the_summary_leads_with_the_finding_and_fits_a_screen() {
    let world = world();
    world.write("logs/a.jsonl", COMMANDS);
    world.write("logs/deep/b.jsonl", CELLS);
    world.write("logs/c.jsonl", NO_CUTS);
    let text = audit(&world, &["logs"]).ok().stdout;
    assert!(text.starts_with("Output was cut in 2 of 3 sessions: 15 of 25 tool outputs"), "{text}");
    assert!(text.lines().count() <= 26 && text.lines().all(|line| line.chars().count() <= 90), "{text}");
    assert_has(&text, "6 of 14 cells had the pragma");
    assert_has(&text, "tool_output_token_limit = 10000");
    assert_has(&text, r#"// @exec: {"max_output_tokens": 10000}"#);
    assert_has(&audit(&world, &["logs", "--by", "source"]).ok().stdout, "wide.txt");
    assert_has(&audit(&world, &["logs/c.jsonl"]).ok().stdout, "Nothing was cut");
}

#[test]
fn both_homes_are_found_and_nothing_is_counted_twice() {
    let world = world();
    assert_has(&audit(&world, &[]).exits(1).stderr, "no session logs in");
    world.write("big.txt", document("a", 500));
    world.exec([shell("cat big.txt"), say("Done.")]).set(GPT).set(SMALL_LIMIT).set("on_unread=allow").ok();
    let log = world.write("codex/sessions/2026/01/01/a.jsonl", COMMANDS);
    world.write("codex/sessions/2026/01/01/a.jsonl.zst", "stale");
    world.write("codex/archived_sessions/b.jsonl", NO_CUTS);
    world.write("codex/history.jsonl", "{}");
    let report = json(audit(&world, &[]).env("CODEX_HOME", log.ancestors().nth(5).unwrap()));
    assert_eq!((&report["totals"]["files"], &report["totals"]["outputs_cut"]), (&3.into(), &5.into()));

    let report = json(audit(&world, &["codex", "./codex/sessions", log.to_str().unwrap()]));
    assert_eq!(report["totals"]["files"], 2);
    assert_eq!(report["sessions"][0]["cut_call_ids"], serde_json::json!(["c1", "c4", "c7", "c8"]));
    assert!(report["sessions"][0]["cost"]["known_dollars"].as_f64().unwrap() > 0.0);
}

#[test]
fn filters_choose_sessions_and_a_comparison_splits_them() {
    let world = world();
    world.write("logs/a.jsonl", on_day(COMMANDS, "2020-03-01"));
    world.write("logs/b.jsonl", on_day(CELLS, "2020-03-02").replace("user/project", "user/other/inner"));
    world.write("logs/c.jsonl", on_day(NO_CUTS, "2020-03-03"));
    let cases = [
        ("--since", "2020-03-02", 2),
        ("--until", "2020-03-02", 2),
        ("--until", "2020-03-02T00:00", 1),
        ("--since", "7d", 0),
        ("--project", "other", 1),
        ("--project", "/home/user/project", 2),
        ("--project", "proj", 0),
        ("--model", "gpt-5.5", 2),
        ("--model", "gpt-6*", 1),
        ("--model", "gpt-5", 0),
    ];
    for (flag, value, sessions) in cases {
        assert_eq!(json(audit(&world, &["logs", flag, value]))["totals"]["sessions"], sessions, "{flag} {value}");
    }
    let text = audit(&world, &["logs", "--compare", "2020-03-03"]).ok().stdout;
    let row = text.lines().find(|line| line.starts_with("Sessions with cuts")).unwrap();
    assert!(row.contains("2 (100.0%)") && row.ends_with("0 (0.0%)"), "{text}");
    assert_eq!(audit(&world, &["logs", "--by", "day"]).ok().stdout.lines().count(), 4);
    assert_has(&audit(&world, &["--since", "soon"]).exits(2).stderr, "such as 7d");
    assert_has(&audit(&world, &["nowhere"]).exits(2).stderr, "cannot read nowhere");
}

#[test]
fn fail_on_exits_3() {
    let world = world();
    world.write("cut.jsonl", COMMANDS);
    world.write("whole.jsonl", NO_CUTS);
    world.write("missed.jsonl", COMMANDS.replace(r#""cached_input_tokens":10000"#, r#""cached_input_tokens":0"#));
    assert_has(
        &audit(&world, &["cut.jsonl", "--fail-on", "cuts,unread"]).exits(3).stderr,
        "4 cut outputs and 2 unread",
    );
    audit(&world, &["cut.jsonl", "--fail-on", "cache-breaks"]).ok();
    audit(&world, &["whole.jsonl", "--fail-on", "cuts,unread"]).ok();
    let run = audit(&world, &["missed.jsonl", "--fail-on", "cache-breaks", "--by", "break"]).exits(3);
    assert_has(&run.stdout, "provider's side");
}

#[test]
fn sub_agents_stand_under_their_parent() {
    let world = world();
    world.write("logs/a.jsonl", CHILD);
    world.write("logs/b.jsonl", PARENT);
    let text = audit(&world, &["logs", "--by", "session"]).ok().stdout;
    let rows: Vec<_> = text.lines().collect();
    assert!(
        rows[1].contains("Read the files.") && rows[2].starts_with('└') && rows[2].contains("/root/reader"),
        "{text}"
    );
}

#[test]
fn bad_files_are_reported_text_stays_text_and_logs_are_not_written() {
    let world = world();
    let log = COMMANDS.replace("Read the files.", r"\u001b[2J<script>go()").replace("wide.txt", "<script>go()");
    let log = format!("{log}{{\"timest");
    world.write("logs/growing.jsonl", &log);
    world.write("logs/other.jsonl", b"\xff\0\x01");
    let run = audit(&world, &["logs", "--by", "session", "--html", "page.html"]).ok();
    assert_has(&run.stderr, "growing.jsonl: the last line is unfinished");
    assert_has(&run.stderr, "other.jsonl: skipped");
    assert_has(&run.stdout, "␛[2J");
    assert_lacks(&world.read("page.html"), "<script>go()");
    assert_has(&audit(&world, &["logs", "--html", "logs/growing.jsonl"]).exits(2).stderr, "would overwrite");
    assert_eq!(world.read("logs/growing.jsonl"), log);
}

#[test]
fn a_check_of_nothing_readable_fails_and_a_copied_log_counts_once() {
    let world = world();
    world.write("bad.jsonl", "no log");
    assert_has(&audit(&world, &["bad.jsonl", "--fail-on", "cuts"]).exits(1).stderr, "no session could be read");
    world.write("a.jsonl", PARENT);
    world.write("b.jsonl", PARENT);
    world.write("0.jsonl", PARENT.split_inclusive('\n').take(5).collect::<String>());
    let totals = |files: &[&str]| audit(&world, files).args(&["--json"]).ok().events()[0]["totals"].clone();
    assert_eq!(totals(&["0.jsonl", "a.jsonl", "b.jsonl"]), totals(&["a.jsonl"]));
}
