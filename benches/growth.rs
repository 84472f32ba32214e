//! How time and memory grow with each kind of input: `cargo bench --bench growth`.
//!
//! Each kind runs at a usual size and at ten times that, and may cost at most 13 times as much.

#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "it reports on stdout, and fails by panicking")]

use std::time::{Duration, Instant};

use serde_json::json;
use uncut_testkit::{Invocation, Reply, World, call, shell};

const RUNS: usize = 3;
const MAX_GROWTH: f64 = 13.0;

type Prepare = fn(&World, usize) -> Invocation<'_>;

/// Each with what is counted, and its usual number.
const KINDS: [(&str, usize, Prepare); 14] = [
    ("lines of a skill's open quote", 3000, skill),
    ("roles", 50, roles),
    ("files that a role reads", 100, role_reads),
    ("config keys", 2000, config_keys),
    ("lines of .gitignore", 1500, ignore_file),
    ("images in one step", 2, images),
    ("rows in an MCP result", 10_000, server_result),
    ("lines of a file, failed patch", 100_000, failed_patch),
    ("partial anchors", 1000, partial_anchors),
    ("sections for one file", 1000, sections),
    ("rules, and parts of a command", 500, rules),
    ("sessions to delete", 200, deletions),
    ("lines of output", 500_000, |world, count| world.exec([shell(&format!("seq {count}"))])),
    ("lines of piped input", 100_000, |world, count| world.exec([]).stdin(lines(count, |n| format!("{n}")))),
];

fn main() {
    println!("| Input | Usual | Time | Memory | Time at 10 times | Memory |\n|---|---|---|---|---|---|");
    let mut too_steep = Vec::new();
    for (name, usual, prepare) in KINDS {
        let [small, large] = [usual, 10 * usual].map(|size| (0..RUNS).map(|_| measure(prepare, size)).min().unwrap());
        let cells = |(time, kilobytes): (Duration, u64)| format!("{} ms | {} MB", time.as_millis(), kilobytes / 1000);
        println!("| {name} | {usual} | {} | {} |", cells(small), cells(large));
        if large.0.div_duration_f64(small.0).max(large.1 as f64 / small.1.max(1) as f64) > MAX_GROWTH {
            too_steep.push(name);
        }
    }
    assert!(too_steep.is_empty(), "these grow more than {MAX_GROWTH} times: {too_steep:?}");
}

/// The time of a whole run, and its peak memory in kilobytes. Only Linux tells that.
fn measure(prepare: Prepare, size: usize) -> (Duration, u64) {
    let program = std::env::var_os("UNCUT").unwrap_or(env!("CARGO_BIN_EXE_uncut").into());
    let world = World::new(program, env!("CARGO_TARGET_TMPDIR"));
    let invocation = prepare(&world, size).set("model=gpt-6.2-sol").set("tool_mode=function").set("on_unread=allow");
    let (start, running, mut peak) = (Instant::now(), invocation.spawn(), 0);
    while let Some(kilobytes) = peak_so_far(running.id()) {
        peak = kilobytes;
        std::thread::sleep(Duration::from_millis(1));
    }
    running.exits(0);
    (start.elapsed(), peak)
}

fn peak_so_far(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn patch(body: &str) -> Reply {
    call("apply_patch", json!({ "input": format!("*** Begin Patch\n{body}*** End Patch") }))
}

fn skill(world: &World, count: usize) -> Invocation<'_> {
    world.write(".agents/skills/a/SKILL.md", format!("---\ndescription: \"a\n{}---\n", "x\n".repeat(count)));
    world.exec([])
}

fn roles(world: &World, count: usize) -> Invocation<'_> {
    for number in 0..count {
        world.write(format!(".uncut/agents/{number}.md"), format!("---\ndescription: {}\n---\n", "word ".repeat(100)));
    }
    world.exec([])
}

fn role_reads(world: &World, count: usize) -> Invocation<'_> {
    for number in 0..count {
        world.write(format!("{number}.md"), "A line.\n");
    }
    world.write(".uncut/agents/a.md", format!("---\nreads:\n{}---\n", lines(count, |n| format!("- {n}.md"))));
    world.exec([]).args(&["--agent", "a"])
}

fn config_keys(world: &World, count: usize) -> Invocation<'_> {
    world.configure(&lines(count, |n| format!("projects.'/work/{n}'.trust_level = 'trusted'")));
    world.exec([])
}

fn ignore_file(world: &World, count: usize) -> Invocation<'_> {
    world.write(".gitignore", lines(count, |n| format!("/out{n}/*.o")));
    world.exec([shell("touch a"), call("list_files", json!({}))])
}

fn images(world: &World, count: usize) -> Invocation<'_> {
    // A picture of one pixel on a canvas of 4,000 by 4,000.
    world.write("a.gif", b"GIF89a\xa0\x0f\xa0\x0f\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;");
    world.exec([(0..count).map(|_| call("view_image", json!({ "path": "a.gif" }))).fold(Reply::default(), Reply::and)])
}

fn server_result(world: &World, count: usize) -> Invocation<'_> {
    let rows: Vec<_> = (0..count).map(|id| json!({ "id": id, "name": "row" })).collect();
    let result = world.write("../result", json!({ "content": [], "structuredContent": { "rows": rows } }).to_string());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");
    world.configure(&format!("mcp_servers.a = {{ command = 'sh', args = ['{script}'], env.RESULT = {result:?} }}"));
    world.exec([call("mcp__a__say_it", json!({}))])
}

fn failed_patch(world: &World, count: usize) -> Invocation<'_> {
    world.write("a", lines(count, |n| format!("let value_{n} = {n};")));
    world.exec([patch("*** Update File: a\n-nothing like it\n+b\n")])
}

fn partial_anchors(world: &World, count: usize) -> Invocation<'_> {
    world.write("a", lines(count, |n| format!("def f{n}(a, b):\n    return 1")));
    world.exec([patch(&format!(
        "*** Update File: a\n{}",
        lines(count, |n| format!("@@ f{n}(\n-    return 1\n+    return 2"))
    ))])
}

fn sections(world: &World, count: usize) -> Invocation<'_> {
    world.write("a", lines(count, |n| format!("old {n}")));
    world.exec([patch(&lines(count, |n| format!("*** Update File: a\n-old {n}\n+new {n}")))])
}

fn rules(world: &World, count: usize) -> Invocation<'_> {
    let rule = |n| format!("prefix_rule(pattern=['true', 'verb{n}'], decision='forbidden')");
    world.write("../home/.uncut/rules/a.rules", lines(count, rule));
    world.exec([shell(&lines(count, |n| format!("true a{n} $PWD")))])
}

fn deletions(world: &World, count: usize) -> Invocation<'_> {
    let ids: Vec<_> = (0..count).map(|number| format!("s{number}")).collect();
    for id in &ids {
        world.write(format!("../home/.uncut/sessions/{id}/log.jsonl"), "");
    }
    world.uncut(&["sessions", "delete"]).args(&Vec::from_iter(ids.iter().map(String::as_str)))
}
