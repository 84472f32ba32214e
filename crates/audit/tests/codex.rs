//! Logs that real releases of Codex wrote, as `.ci/real/codex-logs` records them. The figures are those of the markers
//! that the scripted model received.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fs;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use uncut_audit::{Agent, Limit, Report, Rest, Session, find};
use uncut_protocol::{Billing, MissCause, Prices};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs").join(name)
}

fn read_path(path: &Path) -> Session {
    let prices = Some(Prices { input: 2.0, cache_read: 0.5, cache_write: 2.0, output: 10.0 });
    uncut_audit::read(path, &|_, _| Billing { prices, ..Billing::default() })
}

fn read(name: &str) -> Session {
    let session = read_path(&fixture(&format!("{name}.jsonl")));
    assert_eq!((session.agent, &session.problems[..]), (Agent::Codex, &[][..]));
    session
}

fn read_bytes(log: impl AsRef<[u8]>) -> Session {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, log).unwrap();
    read_path(file.path())
}

/// Each record has its minute, its type and its payload.
fn read_records(records: &[(u64, &str, Value)]) -> Session {
    let line = |(minute, kind, payload): &(u64, &str, Value)| {
        format!(
            "{}\n",
            json!({"timestamp": format!("2026-01-01T00:{minute:02}:00Z"), "type": kind, "payload": payload})
        )
    };
    read_bytes(records.iter().map(line).collect::<String>())
}

fn limits(session: &Session) -> Vec<(&str, Limit)> {
    session.cuts.iter().map(|cut| (cut.call_id.as_str(), cut.limit)).collect()
}

#[test]
fn commands_are_cut_by_three_limits_and_copies_of_markers_are_not_cuts() {
    let session = read("0.177.3-function");
    assert_eq!(
        limits(&session),
        [("c1", Limit::ToolOutput), ("c4", Limit::Call), ("c7", Limit::ToolOutput), ("c8", Limit::Capture)]
    );
    let counts = session.counts;
    assert_eq!(counts.tokens_reported_cut, 500 + 999 + 3547 + 261_652);
    assert_eq!(
        (counts.tool_outputs, counts.lookalike_outputs, counts.tool_errors, counts.model_requests),
        (9, 2, 1, 10)
    );
    assert_eq!(session.prompts, ["Read the files."]);
    assert_eq!(
        session.outputs.iter().map(|output| output.tokens.unwrap()).take(4).collect::<Vec<_>>(),
        [1000, 410, 400, 1100]
    );
    assert_eq!(session.cuts[0].seen.iter().collect::<Vec<_>>(), [0..1000, 3000..4000]);
    assert_eq!(session.cuts.iter().map(|cut| cut.is_unread_document()).collect::<Vec<_>>(), [false, true, true, false]);
}

#[test]
fn the_rest_is_read_only_once_later_commands_cover_it() {
    let log = fs::read_to_string(fixture("0.177.3-function.jsonl")).unwrap();
    let rest = |from: &str, to: &str| {
        let cut = read_bytes(log.replace(from, to)).cuts.remove(0);
        (cut.rest, cut.tokens_unread())
    };
    assert_eq!(rest("61,100p", "61,75p"), (Rest::Read, 0));
    assert_eq!(rest("61,100p", "71,100p"), (Rest::PartlyRead, 100));
    assert_eq!(rest("./mid.txt", "other/mid.txt"), (Rest::PartlyRead, 150));
    assert_eq!(rest("sed -n", "grep -e"), (Rest::Unread, 500));
    assert_eq!(rest("sed -n", "timeout 5 sed -n"), (Rest::Read, 0));
    // The commands become the body of a heredoc. The line break is escaped in the arguments, and again in the log.
    assert_eq!(rest("sed -n", r"python3 - <<EOF\\nsed -n"), (Rest::Unread, 500));
}

#[test]
fn cells_are_cut_by_the_pragma_inside_and_without_a_marker() {
    let session = read("0.177.3-cells");
    let (pragma, nested, history) = (Limit::Pragma, Limit::NestedCall, Limit::History);
    let expected = [
        ("c1", pragma),
        ("c2", pragma),
        ("c3", nested),
        ("c4", nested),
        ("c5", nested),
        ("c6", history),
        ("c7", history),
        ("c8", pragma),
        ("c11", pragma),
        ("c12", pragma),
        ("c13", pragma),
    ];
    assert_eq!(limits(&session), expected);
    let counts = session.counts;
    assert_eq!(counts.tokens_reported_cut, 800 + 1924 + 900 + 900 + 950 + 1050 + 3000 + 227 + 900 + 262_044);
    assert_eq!((counts.outputs_cut, counts.outputs_cut_unmarked, counts.tokens_cut_unmarked), (9, 2, 412 + 162));
    assert_eq!((counts.lookalike_outputs, counts.cells, counts.cells_with_pragma, counts.tool_errors), (2, 14, 6, 1));
    // Two whole parts were dropped from the one, and the other was cut twice.
    assert_eq!((session.cuts[6].tokens_cut(), session.cuts[7].tokens_cut()), (162 + 1501, 3000 + 439));
}

#[test]
fn an_unknown_model_is_cut_in_characters_and_mcp_has_no_warning() {
    let session = read("0.177.3-unknown");
    assert_eq!(
        (session.counts.outputs_cut, session.counts.chars_reported_cut, session.counts.tool_errors),
        (2, 873 + 1633, 1)
    );
    assert_eq!((session.cuts[0].bytes, session.cuts[1].document), (4400, true));
}

#[test]
fn older_releases_are_read() {
    let expected = [
        ("0.25.0-shell", 2, 0, 0, 6, 0),
        ("0.57.0-shell", 2, 0, 0, 6, 42_000),
        ("0.63.0-command", 3, 3110, 0, 6, 42_000),
        ("0.120.0-exec", 0, 0, 427 + 2427, 5, 35_000),
    ];
    for (name, cut, reported, unmarked, requests, input) in expected {
        let Session { counts, prompts, project, .. } = read(name);
        assert_eq!(
            (counts.outputs_cut, counts.tokens_reported_cut, counts.tokens_cut_unmarked),
            (cut, reported, unmarked),
            "{name}"
        );
        assert_eq!((counts.model_requests, counts.input_tokens), (requests, input), "{name}");
        assert_eq!(
            (counts.turns, counts.turns_finished, counts.lookalike_outputs, counts.tool_errors),
            (1, 1, 1, 1),
            "{name}"
        );
        assert_eq!(
            (prompts, project.unwrap()),
            (vec!["Read the files.".into()], "/home/user/project".into()),
            "{name}"
        );
    }
    assert_eq!(read("0.57.0-shell").cuts[0].rest, Rest::Read);
}

#[test]
fn a_sub_agent_does_not_count_its_copy_of_the_parent() {
    let report = Report::new(vec![read("0.177.3-team-child"), read("0.177.3-team")], None, &TimeZone::UTC);
    let counts = report.totals.counts;
    assert_eq!((counts.outputs_cut, counts.turns, counts.turns_interrupted, counts.model_requests), (1, 2, 0, 5));
    let tree = report.tree();
    assert_eq!((tree[1].depth, tree[1].session.name.as_deref()), (1, Some("/root/reader")));
    assert!((tree[0].cost.known_dollars - report.totals.cost.known_dollars).abs() < 1e-9);
    assert_eq!(read("0.177.3-failed").counts.turns_failed, 1);
}

#[test]
fn each_cache_break_has_its_cause_and_price() {
    let request = |model: &str, cached: u64| json!({"model": model, "usage": {"input_tokens": 100_000, "cached_input_tokens": cached}});
    let (usage, context) = ("token_usage_record", "turn_context");
    let session = read_records(&[
        (0, context, json!({"effort": "low"})),
        (0, usage, request("a", 0)),
        (0, usage, request("a", 99_000)),
        (0, usage, request("a", 0)),
        (30, "event_msg", json!({"type": "task_started"})),
        (30, usage, request("a", 0)),
        (30, "compacted", json!({})),
        (30, usage, request("a", 0)),
        (30, context, json!({"effort": "high"})),
        (30, usage, request("a", 0)),
        (30, usage, request("b", 10)),
    ]);
    let causes: Vec<_> = session.cache_breaks.iter().map(|found| found.cause).collect();
    use MissCause::*;
    assert_eq!(causes, [Provider, Idle { minutes: 30 }, Compaction, SettingChanged, ModelChanged]);
    assert!((session.cache_breaks[0].lost.known_dollars - 0.15).abs() < 1e-9);
}

#[test]
fn a_fork_does_not_count_its_parents_running_total() {
    let total = json!({"type": "token_count", "info": {"total_token_usage": {"input_tokens": 900}}});
    let session = read_records(&[
        (0, "session_meta", json!({"id": "b", "history_base": {"thread_id": "a"}})),
        (0, "event_msg", total),
        (0, "token_usage_record", json!({"usage": {"input_tokens": 100}})),
    ]);
    assert_eq!((session.counts.model_requests, session.counts.input_tokens), (1, 100));
}

#[test]
fn damage_costs_only_its_own_line() {
    let log = fs::read_to_string(fixture("0.177.3-function.jsonl")).unwrap();
    let whole = read_bytes(&log).counts;
    let future = r#"{"timestamp":"2026-01-01T00:00:00Z","type":"later_kind","payload":{"name":[1]}}"#;
    for same in
        [format!("\u{feff}{}", log.replace('\n', "\r\n")), format!("{log}{future}\n\n"), log.replace(r#"":"#, r#"": "#)]
    {
        let session = read_bytes(same);
        assert_eq!((session.counts, session.problems.len()), (whole, 0));
    }
    let half = r#"{"timestamp":"2026-01-01T00:00:00Z","type":"world_state","payload":{"a"#;
    let session = read_bytes(log.replace('\n', &format!("\n{half}")));
    assert_eq!(session.counts, whole);
    assert!(session.problems[0].ends_with("from line 2") && session.problems[1].contains("still being written"));

    let packed = zstd::encode_all(log.as_bytes(), 1).unwrap();
    assert_eq!(read_bytes(&packed).counts, whole);
    let session = read_bytes([&packed[..], &packed[..20]].concat());
    assert!(session.counts == whole && session.problems[0].starts_with("cannot be read to its end"));
    assert_eq!(read_bytes("{\"a\":1}\nhello\n").agent, Agent::Unknown);
}

#[test]
fn damaged_logs_never_panic() {
    let logs: Vec<Vec<u8>> = find(&[fixture("")]).iter().map(|path| fs::read(path).unwrap()).collect();
    let pieces =
        ["18446744073709551615", "999999999999", "0", "…", "\\n", "\n", "\"", "日", "null", "…9 tokens truncated…"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut log = logs[random.usize(..logs.len())].clone();
        for _ in 0..random.usize(1..40) {
            let at = random.usize(..log.len());
            let number = at
                + log[at..]
                    .windows(2)
                    .position(|pair| b": ".contains(&pair[0]) && pair[1].is_ascii_digit())
                    .map_or(0, |at| at + 1);
            let digits = log[number..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            match random.u8(..4) {
                0 => log[at] = random.u8(..),
                1 => drop(log.drain(at..(at + random.usize(..200)).min(log.len()))),
                2 => drop(log.splice(at..at, pieces[random.usize(..pieces.len())].bytes())),
                _ => drop(log.splice(number..number + digits, pieces[random.usize(..3)].bytes())),
            }
        }
        let session = read_bytes(log);
        assert_eq!(session.cuts.len() as u64, session.counts.outputs_partial());
        assert!(session.cuts.iter().all(|cut| cut.tokens_unread() <= cut.tokens_cut()));
        let report = Report::new(vec![session.clone(), session], None, &TimeZone::UTC);
        assert_eq!(report.tree().len() as u64, report.totals.sessions);
        serde_json::to_string(&report).unwrap();
    }
}

#[test]
fn a_hole_in_a_batched_cell_is_shared_out_and_can_be_read_again() {
    let text = |tag: &str| (1..=500).map(|line| format!("{tag}{line:058}\n")).collect::<String>();
    let (a, b) = (text("aaa"), text("bbb"));
    let cell = |id: &str, commands: &[(&str, &str)], printed: &str| {
        let call = json!({"type": "custom_tool_call", "name": "exec", "namespace": "functions", "call_id": id, "input": "run()"});
        let ran = commands.iter().map(|(command, output)| {
let item = json!({"type": "CommandExecution", "command": ["bash", "-lc", command], "cwd": "file:///p", "aggregated_output": output});
(0, "event_msg", json!({"type": "item_completed", "item": item}))
});
        let output = json!({"type": "custom_tool_call_output", "call_id": id, "output": printed});
        [(0, "response_item", call)].into_iter().chain(ran).chain([(0, "response_item", output)]).collect::<Vec<_>>()
    };
    let cut = format!(
        "Warning: truncated output (original token count: 15500)\nTotal output lines: 1000\n\n{}…5500 tokens truncated…{}",
        &a[..20_000],
        &b[11_000..]
    );
    let mut records = cell("1", &[("cat a", &a), ("cat b", &b)], &cut);
    records.extend(cell("2", &[("sed -n 320,500p a", &a[319 * 62..])], &a[319 * 62..]));
    assert_eq!(read_records(&records).cuts[0].rest, Rest::PartlyRead);
    records.extend(cell("3", &[("head -180 b", &b[..180 * 62])], &b[..180 * 62]));
    let session = read_records(&records);
    assert_eq!(
        (session.cuts[0].rest, session.cuts[0].limit, session.counts.files_read_in_part),
        (Rest::Read, Limit::CellDefault, 0)
    );
}
