//! Logs that Claude Code 2.1.358 and pi 1.10.0 wrote, as `.ci/real/agent-logs` records them, and shapes of older ones.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use uncut_audit::{Agent, CacheBreak, Filter, Limit, Report, Rest, Session, find, page, scan};
use uncut_protocol::{Billing, MissCause, Prices};

fn recorded(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/chat_logs/{name}.jsonl.zst"));
    String::from_utf8(zstd::decode_all(fs::File::open(path).unwrap()).unwrap()).unwrap()
}

fn report(logs: &[&str]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    for (index, log) in logs.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.jsonl")), log).unwrap();
    }
    let prices = Some(Prices { input: 2.0, cache_read: 0.5, cache_write: 2.0, output: 10.0 });
    let billing = |_: &str, _: &str| Billing { prices, ..Billing::default() };
    Report::new(scan(&find(&[folder.path().to_owned()]), &Filter::default(), &billing, &|| {}), None, &TimeZone::UTC)
}

fn cuts(session: &Session) -> Vec<(Limit, Rest)> {
    session.cuts.iter().map(|cut| (cut.limit, cut.rest)).collect()
}

/// A log of Claude Code's with a request of 100,000 tokens for each call, and no details beside the results.
fn claude(calls: &[(&str, Value, &str)]) -> String {
    let mut messages = vec![json!({"role": "user", "content": "Go."})];
    let usage = json!({"input_tokens": 0, "cache_read_input_tokens": 100_000, "output_tokens": 0});
    for (id, (name, input, result)) in calls.iter().enumerate() {
        let (id, model) = (id.to_string(), "claude");
        let call = json!([{"type": "tool_use", "id": id, "name": name, "input": input}]);
        messages.push(json!({"role": "assistant", "id": id, "model": model, "usage": usage, "content": call}));
        messages
            .push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}));
    }
    messages.push(json!({"role": "assistant", "id": "last", "usage": usage, "content": "Fine."}));
    let record = |(uuid, message): (usize, Value)| {
        let kind = &message["role"];
        json!({"type": kind, "uuid": uuid.to_string(), "isSidechain": false, "sessionId": "s", "cwd": "/p", "message": message})
    };
    messages.into_iter().enumerate().map(|message| format!("{}\n", record(message))).collect()
}

fn bash<'a>(command: &str, result: &'a str) -> (&'static str, Value, &'a str) {
    ("Bash", json!({ "command": command }), result)
}

#[test]
fn the_recorded_logs_give_their_cuts_usage_and_habits_however_they_were_saved() {
    let claude = [Limit::ReadCap, Limit::ReadCap, Limit::Preview, Limit::FailedCommand];
    for (name, agent, limits) in [("claude", Agent::ClaudeCode, claude), ("pi", Agent::Pi, [Limit::PiOutput; 4])] {
        let log = recorded(name);
        for log in [format!("\u{feff}{}", log.replace('\n', "\r\n")), log] {
            let Report { sessions, totals, .. } = report(&[&log]);
            let rests = [Rest::Unread, Rest::Read, Rest::Unread, Rest::Unread];
            assert_eq!((sessions[0].agent, cuts(&sessions[0])), (agent, limits.into_iter().zip(rests).collect()));
            let counts = totals.counts;
            assert_eq!((counts.model_requests, counts.input_tokens, counts.output_tokens), (8, 8000, 80));
            assert_eq!((counts.turns_finished, counts.hidden_failures_left, totals.files_with_problems), (1, 1, 0));
            let read = &sessions[0].partial_reads[0];
            assert_eq!(
                (&*read.share(), read.named, read.answer.as_deref()),
                ("20 of 90 lines", true, Some("All is well."))
            );
        }
    }
}

#[test]
fn a_fork_counts_only_what_it_added_and_a_copy_nothing() {
    for name in ["claude", "pi"] {
        let log = recorded(name);
        let start: String = log.split_inclusive('\n').take(6).collect();
        let (alone, together) = (report(&[&log]).totals, report(&[&log, &start, &log]).totals);
        assert_eq!((together.counts.model_requests, together.counts.tool_outputs), (8, 7), "{name}");
        assert_eq!(together.counts.input_tokens, alone.counts.input_tokens);
    }
}

#[test]
fn reading_a_saved_output_is_a_reread() {
    let preview = "<persisted-output>\nOutput too large (40KB). Full output saved to: /s/o.txt\n\nPreview (first 2KB):\na\n...\n</persisted-output>";
    let read = ("Read", json!({"file_path": "/s/o.txt"}), "1\ta\n2\tb");
    assert_eq!(
        cuts(&report(&[&claude(&[bash("git diff", preview), read])]).sessions[0]),
        [(Limit::Preview, Rest::Read)]
    );
}

#[test]
fn only_a_failing_check_behind_tail_counts_and_a_later_pass_is_noted() {
    let calls = [
        bash("cat app.log | tail -3", "ERROR: disk full"),
        bash("grep -r test . | head", "a.rs: error: x"),
        bash("set -o pipefail; npm run build | tail", "error: x"),
        bash("pytest | tail -2", "ERROR: expected in this test\n3 passed"),
        bash("pytest -q | tail -1", "1 failed, 2 passed"),
        bash("cd web && npm run build 2>&1 | head -5", "a.ts(1,1): error TS2304: Cannot find name"),
        bash("pytest", "3 passed"),
    ];
    let report = report(&[&claude(&calls)]);
    let found: Vec<_> = report.worst_hidden_failures().iter().map(|(_, it)| (&*it.call_id, it.passed_later)).collect();
    assert_eq!(found, [("5", false), ("4", true)]);
}

#[test]
fn waits_and_large_results_have_their_cost() {
    let large = "x".repeat(40_000);
    let report = report(&[&claude(&[bash("cat big", &large), bash("sleep 5", ""), bash("sleep 5; tail -1 log", "")])]);
    let [waiting, large] = [report.totals.waiting, report.totals.large_results];
    assert_eq!((waiting.requests, waiting.tokens, waiting.cost.to_string()), (2, 200_000, "$0.1000".into()));
    assert_eq!((large.requests, large.tokens, large.cost.to_string()), (3, 30_000, "$0.0150".into()));
    assert!(report.advice.tips.iter().any(|tip| tip.file == "CLAUDE.md" && tip.line.contains("do not poll")));
}

#[test]
fn what_is_shared_has_no_text_from_a_log() {
    let shared = report(&[&recorded("claude"), &recorded("pi"), "other"]).to_share();
    let mut values = vec![&shared["totals"], &shared["by_agent"], &shared["by_limit"]];
    while let Some(value) = values.pop() {
        assert!(value.is_number() || value.is_object(), "{value}");
        values.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    assert_eq!(shared["by_agent"]["claude_code"]["outputs_cut"], 4);
}

#[test]
fn no_number_in_a_log_makes_it_panic() {
    let (mut random, digits) =
        (fastrand::Rng::with_seed(7), regex::Regex::new(r#"(": ?|lines |-|of |\()[0-9]+\b"#).unwrap());
    for log in [recorded("claude"), recorded("pi")] {
        for _ in 0..10 {
            let odd = digits.replace_all(&log, |found: &regex::Captures| match random.u8(..12) {
                0 => format!("{}0", &found[1]),
                1 => format!("{}999999999999", &found[1]),
                2 => format!("{}{}", &found[1], u64::MAX),
                _ => found[0].to_owned(),
            });
            assert_eq!(report(&[&odd]).totals.files, 1);
        }
    }
}

#[test]
fn a_failure_is_found_in_any_dress_and_only_a_real_pass_makes_it_good() {
    let left = |calls: &[_]| report(&[&claude(calls)]).totals.counts.hidden_failures_left;
    let failure = || bash("pytest | tee log | tail", "\x1b[31m1 failed\x1b[0m, 2 passed");
    for (later, printed) in
        [("pytest --version", "8.0"), ("pytest | head -1", "session starts"), ("pytest >log; echo $?", "1")]
    {
        assert_eq!(left(&[failure(), bash(later, printed)]), 1, "{later}");
    }
    assert_eq!(left(&[failure(), bash("pytest | tail -1", "3 passed")]), 0);
    assert_eq!(left(&[bash("node --test | tail", "# pass 2\n# fail 1")]), 1);
    assert_eq!(left(&[bash("cargo test | tail -1; cat old.log", "test result: ok\n1 failed")]), 0);
}

#[test]
fn a_file_that_the_model_wrote_is_not_read_in_part() {
    let read = || ("Read", json!({"file_path": "/p/a", "limit": 2}), "1\tx\n2\ty");
    let partial = |calls: &[_]| report(&[&claude(calls)]).totals.counts.files_read_in_part;
    assert_eq!((partial(&[read()]), partial(&[("Write", json!({"file_path": "/p/a"}), "Done."), read()])), (1, 0));
}

#[test]
fn the_page_names_the_agent_of_each_session_and_case() {
    let page = page(&report(&[&recorded("claude"), &recorded("pi")]), &TimeZone::UTC);
    for part in [
        " · Claude Code · claude-sonnet-4-6<",
        " · pi · gpt-5.5<",
        "<code>spec.txt</code><small>Claude Code · ",
        "<code>spec.txt</code><small>pi · ",
        "Files read only in part: 2<",
        "bashOutputMaxChars&quot;: 100000,<",
    ] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn the_advice_for_claude_code_has_one_env_key() {
    let mut session = report(&[&recorded("claude")]).sessions.remove(0);
    let cause = MissCause::Idle { minutes: 10 };
    session.cache_breaks.push(CacheBreak { request: 1, cause, tokens: 1000, lost: Default::default() });
    let tips = Report::new(vec![session], None, &TimeZone::UTC).advice.tips;
    let lines: Vec<_> = tips.iter().filter(|tip| tip.file == "settings.json").map(|tip| tip.line).collect();
    let settings: Value = serde_json::from_str(&format!("{{{}}}", lines.join(","))).unwrap();
    let env = json!({"CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "60000", "ENABLE_PROMPT_CACHING_1H": "1"});
    assert_eq!(settings, json!({"bashOutputMaxChars": 100_000, "env": env}));
}

#[test]
fn a_skipped_file_is_named_with_the_cause() {
    let problem = |log: &str| report(&[log]).sessions[0].problems.join("; ");
    assert_eq!(problem(""), "skipped, since it is empty");
    assert_eq!(problem("{\"a\": 1}\n"), "skipped, since it is no log of uncut, Codex, Claude Code or pi");
    for log in [recorded("pi").replace('\n', "\r"), "[\n  {\n    \"a\": 1\n  }\n]\n".into()] {
        assert_eq!(problem(&log), "skipped, since it is not UTF-8 with one JSON object on each line");
    }
}
