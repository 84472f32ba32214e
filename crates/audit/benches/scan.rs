//! The time and memory of an audit of 1 GB of logs, beside `grep -c truncated` over the same files.
//!
//! `cargo bench -p uncut-audit`, on Linux. `AUDIT_SAMPLES` names a folder of real logs to measure copies of as well.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark")]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs, io};

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use uncut_audit::{Filter, Report, find, scan};
use uncut_protocol::Billing;

const TOTAL_BYTES: usize = 1_000_000_000;
const RUNS: usize = 5;

fn main() {
    if let Some(folder) = env::var_os("AUDIT") {
        return audit(folder.into());
    }
    println!("logs          files   audit s  grep s  audit CPU s  grep CPU s  peak MB");
    if let Some(folder) = env::var_os("AUDIT_SAMPLES") {
        let plain = find(&[folder.into()]).into_iter().filter(|log| log.extension().unwrap() == "jsonl");
        compare("samples", &plain.map(|log| fs::read_to_string(log).unwrap()).collect::<Vec<_>>());
    }
    for steps in [6, 300] {
        compare(&format!("{steps} steps"), &[codex_session(steps), claude_session(steps), pi_session(steps)]);
    }
}

fn audit(folder: PathBuf) {
    let sessions = scan(&find(&[folder]), &Filter::default(), &|_, _| Billing::default(), &|| {});
    let report = Report::new(sessions, None, &TimeZone::UTC);
    assert!(report.totals.counts.outputs_cut > 0 && report.totals.files_with_problems == 0);
    serde_json::to_writer(io::sink(), &report).unwrap();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    println!("{}", status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap());
}

fn compare(name: &str, samples: &[String]) {
    let folder = tempfile::tempdir().unwrap();
    let (mut bytes, mut files) = (0, 0);
    while bytes < TOTAL_BYTES {
        // Copies would count once.
        let log = samples[files % samples.len()].replace("UNIQUE", &format!("{files:06}"));
        fs::write(folder.path().join(format!("rollout-2026-01-01T00-00-00-{files:036}.jsonl")), &log).unwrap();
        (bytes, files) = (bytes + log.len(), files + 1);
    }
    let (wall, cpu, printed) = median(Command::new(env::current_exe().unwrap()).env("AUDIT", folder.path()));
    // With its output thrown away, grep would stop at each file's first match.
    let (grep_wall, grep_cpu, _) = median(Command::new("grep").args(["-rc", "truncated"]).arg(folder.path()));
    let peak = printed.trim().parse::<f64>().unwrap() / 1e3;
    println!("{name:12} {files:6}  {wall:8.2} {grep_wall:7.2} {cpu:12.2} {grep_cpu:11.2} {peak:8.0}");
}

/// Wall time, CPU time and output.
fn median(command: &mut Command) -> (f64, f64, String) {
    let run = |_| {
        let (start, before) = (Instant::now(), cpu_of_children());
        let output = command.stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success());
        (start.elapsed().as_secs_f64(), cpu_of_children() - before, String::from_utf8(output.stdout).unwrap())
    };
    let mut runs: Vec<_> = (0..RUNS).map(run).collect();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    runs.swap_remove(RUNS / 2)
}

fn cpu_of_children() -> f64 {
    let stat = fs::read_to_string(Path::new("/proc/self/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// Each step reads source code through the shell, so each has a command to parse.
fn step_of(step: usize) -> (String, String, usize) {
    let lines = [1500, 20, 100, 5, 250, 40][step % 6];
    let text = (0..lines).map(|line| format!("    let value_{line:04} = parse(\"name\", 12);\n")).collect();
    (format!("sed -n 1,{lines}p src/file_{step}.rs"), text, lines)
}

fn claude_session(steps: usize) -> String {
    let step = |step: usize| {
        let ((command, text, _), id) = (step_of(step), format!("UNIQUE-{step}"));
        let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 8000 + step * 500, "output_tokens": 99});
        let call = json!({"id": id, "model": "claude", "usage": usage, "content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]});
        let result = json!({"content": [{"type": "tool_result", "tool_use_id": id, "content": text}]});
        let record = |kind: &str, message: Value, detail: Value| json!({"isSidechain": false, "sessionId": "UNIQUE", "type": kind, "uuid": format!("{id}{kind}"), "message": message, "toolUseResult": detail});
        format!("{}\n{}\n", record("assistant", call, Value::Null), record("user", result, json!({ "stdout": text })))
    };
    (0..steps).map(step).collect()
}

fn pi_session(steps: usize) -> String {
    let time = "2026-01-01T00:00:00.000Z";
    let step = |step: usize| {
        let ((command, text, _), id) = (step_of(step), format!("UNIQUE-{step}"));
        let usage = json!({"input": 9, "cacheRead": 8000 + step * 500, "output": 99});
        let call = json!({"role": "assistant", "usage": usage, "content": [{"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": command}}]});
        let result = json!({"role": "toolResult", "toolCallId": id, "toolName": "bash", "content": [{"type": "text", "text": text}]});
        let entry = |message: Value| json!({"type": "message", "id": format!("{id}{}", message["role"]), "timestamp": time, "message": message});
        format!("{}\n{}\n", entry(call), entry(result))
    };
    let header = json!({"type": "session", "id": "UNIQUE", "timestamp": time, "cwd": "/home/user/project"});
    format!("{header}\n{}", (0..steps).map(step).collect::<String>())
}

/// One output in six is over the limit, and each is logged twice.
fn codex_session(steps: usize) -> String {
    let mut log = String::new();
    let mut add = |kind: &str, payload: Value| {
        let metadata = json!({"fallback_token_limit_override": 12_000});
        let line =
            json!({"timestamp": "2026-01-01T00:00:00.000Z", "type": kind, "payload": payload, "metadata": metadata});
        log += &format!("{line}\n");
    };
    add("session_meta", json!({"id": "UNIQUE", "cwd": "/home/user/project", "cli_version": "0.177.3"}));
    add("turn_context", json!({"model": "gpt-5.5"}));
    add("event_msg", json!({"type": "task_started"}));
    for step in 0..steps {
        let (command, text, lines) = step_of(step);
        let (tokens, id) = (text.len().div_ceil(4), format!("call_{step:024}"));
        let body = match tokens.checked_sub(10_000) {
            None => text.clone(),
            Some(cut) => format!(
                "Warning: truncated output (original token count: {tokens})\nTotal output lines: {lines}\n\n{}…{cut} tokens truncated…{}",
                &text[..20_000],
                &text[text.len() - 20_000..]
            ),
        };
        let arguments = json!({"cmd": command}).to_string();
        let usage =
            json!({"input_tokens": 9000 + step * 500, "cached_input_tokens": 8000 + step * 500, "output_tokens": 99});
        let output = format!(
            "Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 0\nOriginal token count: {tokens}\nOutput:\n{body}"
        );
        add(
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id}),
        );
        add(
            "token_usage_record",
            json!({"model": "gpt-5.5", "usage": usage, "turn_token_usage": usage, "thread_token_usage": usage}),
        );
        add(
            "event_msg",
            json!({"type": "item_completed", "item": {"type": "CommandExecution", "aggregated_output": text}}),
        );
        add("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}));
        add(
            "event_msg",
            json!({"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}}),
        );
    }
    add("event_msg", json!({"type": "task_complete"}));
    log
}
