//! The real binary against a scripted provider, one module a topic.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod acp;
mod answers;
mod anthropic;
mod approvals;
mod atif;
mod attach;
mod audit;
mod audit_own;
mod claude;
mod clouds;
mod code;
mod commands;
mod compaction;
mod composer;
mod config;
mod consent;
mod cost;
mod doctor;
mod embed;
mod eval;
mod events;
mod exec;
mod faults;
mod first_run;
mod folder_instructions;
mod format;
mod gate;
mod gateways;
mod goals;
mod hooks;
mod hosts;
mod import;
mod ledger;
mod login;
mod machines;
mod manual;
mod mcp;
mod mcp_http;
mod mixed;
mod models;
mod named;
mod network;
mod ollama;
mod other_names;
mod pipes;
mod presets;
mod prompt;
mod providers;
mod ranges;
mod replay;
mod restrictions;
mod resume;
mod review;
mod roles;
mod sandbox;
mod search;
mod secrets;
mod sessions;
mod skills;
mod stalled;
mod stdin;
mod team;
mod tokens;
mod tui;
mod turn;
mod undo;
mod updates;
mod waiting;
mod websocket;
mod wires;
mod worktrees;

use uncut_testkit::{Invocation, ResponsesWire, Run, Wire, World};

/// A model of the catalog's, with reasoning, patches and images.
const GPT: &str = "model=gpt-6.2-sol";
const CLAUDE: &str = "model=claude-sonnet-5-6";
/// 8,000 bytes, which is 200 lines of a [`document`].
const SMALL_LIMIT: &str = "tool_output_token_limit=2000";
const ONE_PIXEL_GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn world() -> World {
    world_on(ResponsesWire)
}

fn world_on(wire: impl Wire) -> World {
    World::on(wire, env!("CARGO_BIN_EXE_uncut"), env!("CARGO_TARGET_TMPDIR"))
}

/// `uncut exec resume --last "Go on."`
fn resume(world: &World) -> Invocation<'_> {
    world.uncut(&["exec", "resume", "--last", "Go on."])
}

/// Runs a line of shell in the project, as a user who has set git up. Returns its output.
#[track_caller]
fn sh(world: &World, line: &str) -> String {
    let mut shell = world.command("sh");
    shell.envs([("GIT_AUTHOR_NAME", "t"), ("GIT_COMMITTER_NAME", "t"), ("EMAIL", "t@example.com")]);
    let done = shell.args(["-ec", line]).output().unwrap();
    assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8_lossy(&done.stdout).into_owned()
}

/// A world with one commit, of `a`, `b` and a `.gitignore` for `*.local`.
fn repository() -> World {
    let world = world();
    sh(&world, "seq 9 >a; echo two >b; echo '*.local' >.gitignore; git add .; git commit -qm first; git branch trunk");
    world
}

fn write_role(world: &World, name: &str, fields: &str) {
    world.write(format!(".uncut/agents/{name}.md"), format!("---\n{fields}\n---\nTHE ROLE {name}\n"));
}

/// The kind of each entry so far in the log of the world's one session.
fn logged_kinds(world: &World) -> Vec<String> {
    let logs = world.session_files().into_iter().filter(|file| file.ends_with("log.jsonl"));
    let records = logs.flat_map(|log| uncut_session::records_in(&log).unwrap());
    records.map(|record| serde_json::json!(record.entry).as_object().unwrap().keys().cloned().collect()).collect()
}

#[track_caller]
fn wait_until_logged(world: &World, kind: &str, count: usize) {
    let is_logged = || logged_kinds(world).iter().filter(|logged| *logged == kind).count() >= count;
    uncut_testkit::wait_until(&format!("the log has {count} of {kind}"), is_logged);
}

fn session_id(run: &Run) -> String {
    run.stderr.split_once("session id: ").unwrap().1.lines().next().unwrap().to_owned()
}

/// Lines of 40 bytes, or 10 tokens, each with the tag and its number.
fn document(tag: &str, lines: usize) -> String {
    (1..=lines).map(|number| format!("{:.<39}\n", format!("{tag}#{number} "))).collect()
}

/// The numbers of the lines of a [`document`] that are in `text`, in order.
fn lines_in(text: &str, tag: &str) -> Vec<usize> {
    text.split(&format!("{tag}#")).skip(1).filter_map(|rest| rest.split_once(' ')?.0.parse().ok()).collect()
}

/// Checks that `text` holds these lines of a [`document`] and no others, once each and in order.
#[track_caller]
fn assert_lines(text: &str, tag: &str, expected: std::ops::RangeInclusive<usize>) {
    let seen = lines_in(text, tag);
    let (count, first, last) = (seen.len(), seen.first(), seen.last());
    assert!(seen.iter().copied().eq(expected.clone()), "{count} lines from {first:?} to {last:?}, not {expected:?}");
}
