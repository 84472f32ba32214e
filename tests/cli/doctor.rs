//! `uncut doctor`.

use uncut_testkit::{API_KEY, assert_has, assert_in_order, assert_lacks};

use crate::world;

#[track_caller]
fn assert_row(report: &str, label: &str, parts: &[&str]) {
    assert_in_order(report.lines().find(|line| line.starts_with(label)).unwrap_or(report), &[&[label], parts].concat());
}

#[test]
fn it_shows_each_setting_and_its_source_and_asks_no_model() {
    let world = world();
    world.configure("tool_output_token_limit = 9000");
    let rules = world.write("AGENTS.md", "A rule.");
    let run = world.uncut(&["doctor", "-m", "gpt-6.2-sol"]).set("on_unread=fail").ok();
    assert_row(&run.stdout, "provider", &["scripted", "responses", "config.toml:1"]);
    assert_row(&run.stdout, "key", &["SCRIPTED_API_KEY"]);
    assert_row(&run.stdout, "model", &["gpt-6.2-sol", "--model"]);
    assert_row(&run.stdout, "window", &["tokens", "catalog"]);
    for label in ["output limit", "log limit", "search limit"] {
        assert_row(&run.stdout, label, &["9,000", "config.toml:2"]);
    }
    assert_row(&run.stdout, "on_unread", &["fail", "-c on_unread"]);
    assert_row(&run.stdout, "instructions", &[rules.to_str().unwrap()]);
    assert!(run.requests.is_empty() && world.session_files().is_empty());
}

#[test]
fn it_says_when_the_window_sets_the_limit() {
    let report = world().uncut(&["doctor"]).set("model_context_window=32000").ok().stdout;
    assert_row(&report, "output limit", &["8,000", "a quarter of the window", "40,000"]);
    assert_row(&report, "log limit", &["8,000", "a quarter of the window", "10,000"]);
    assert_row(&report, "search limit", &["4,000", "default"]);
}

#[test]
fn it_shows_no_secret() {
    let world = world();
    world.configure(
        "[model_providers.mine]\nexperimental_bearer_token = 'hush'\nhttp_headers = {x-key = 'hush'}\ntokn = 'hush'",
    );
    let run = world.uncut(&["doctor"]).ok();
    assert_has(&run.stdout, "experimental_bearer_token");
    let printed = run.stdout + &run.stderr;
    assert_lacks(&printed, "hush");
    assert_lacks(&printed, API_KEY);
}

#[test]
fn a_missing_key_fails_after_the_report() {
    assert_row(&world().uncut(&["doctor"]).env("SCRIPTED_API_KEY", "").exits(2).stdout, "key", &["missing"]);
}

#[test]
fn a_role_is_named_as_a_source_and_gives_way_to_flags() {
    let world = world();
    let fields = "model: mine\nreasoning_effort: low\nsandbox: read-only\non_unread: fail\nmood: red";
    world.write(".uncut/agents/careful.md", format!("---\n{fields}\n---\n"));
    let doctor = || world.uncut(&["doctor", "--agent", "careful"]);
    let run = doctor().args(&["-s", "workspace-write"]).ok();
    assert_row(&run.stdout, "model", &["mine", "the role careful"]);
    assert_row(&run.stdout, "sandbox", &["read-only", "the role careful"]);
    assert_has(&run.stderr, "`mood` is ignored");

    let run = doctor().set("model=other").set("model_reasoning_effort=high").set("on_unread=allow").ok();
    assert_row(&run.stdout, "model", &["other", "-c model"]);
    assert_row(&run.stdout, "on_unread", &["allow", "-c on_unread"]);
    assert_row(&run.stdout, "  model_reasoning_effort", &["high"]);
}
