//! What a role may write, call and spend.

use serde_json::json;
use uncut_testkit::*;

use crate::team::{cast, last_text, of, on_worktree, spawn, spawn_with, wait};
use crate::{GPT, SMALL_LIMIT, assert_lines, document, repository, resume, sh, write_role};

const PLANNER: [&str; 2] = ["--agent", "planner"];

fn write(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "written\n" }))
}

fn changed(world: &World) -> String {
    sh(world, "git status --short --untracked-files=all -- . :!.uncut")
}

#[test]
fn no_tool_or_command_gets_round_writes() {
    let world = repository();
    write_role(&world, "planner", "writes: [PLAN.md, docs/**, '*.txt', link]");
    world.write("../home/.uncut/rules/all.rules", "prefix_rule(pattern=['rm'], decision='allow')");
    sh(&world, "ln -s a link; git add link; git commit -qm link");
    let escalated = json!({ "cmd": "touch c", "sandbox_permissions": "require_escalated", "justification": "Please." });
    let script = || {
        vec![
            shell(
                "echo plan >PLAN.md; mkdir -p docs/x; echo x >docs/x/y; echo n >n.txt; echo t >\"$(mktemp)\" && echo TEMP",
            ),
            shell(
                "echo no >a; echo no >link; ln b docs/x/b && echo no | tee docs/x/b; mkdir sub; echo no >sub/n.txt; git add .",
            ),
            shell("rm b"),
            call("exec_command", escalated.clone()),
            write("link"),
            write("docs/../c"),
            write("docs/z"),
        ]
    };
    for flags in [&[][..], &["--yolo"]] {
        let run = world.exec(script()).args(&PLANNER).args(flags).ok();
        assert_has(run.last().results()[0], "TEMP");
        assert_has(run.last().results()[5], "not among the role's `writes`");
        assert_eq!(changed(&world), "?? PLAN.md\n?? docs/x/y\n?? docs/z\n?? n.txt\n");
    }
    resume(&world).script([shell("rm b"), write("c")]).ok();
    assert!(world.has("b") && !world.has("c"));
}

#[test]
fn writes_only_narrow_and_hold_for_children_and_merges() {
    let world = repository();
    write_role(&world, "planner", "writes: [PLAN.md, b]");
    write_role(&world, "wide", "writes: [a, b]");
    world.exec([write("PLAN.md"), shell("echo no >b")]).args(&PLANNER).args(&["-s", "read-only"]).ok();
    assert_eq!(changed(&world), "");

    let both = || vec![write("a"), shell("echo no >PLAN.md; echo child >b")];
    let script = cast([
        ("/root", vec![spawn("wide"), wait(), spawn("plain"), wait()]),
        ("/root/wide", both()),
        ("/root/plain", vec![write("a")]),
    ]);
    world.exec(script).args(&PLANNER).ok();
    assert_eq!(changed(&world), " M b\n");

    let script = cast([("/root", vec![spawn_with("x", json!({ "worktree": true }))]), ("/root/x", vec![write("c")])]);
    world.exec(script).ok();
    let run = resume(&world).args(&PLANNER).script([on_worktree("merge", "x")]).ok();
    assert!(run.last().result().contains("cannot merge c") && !world.has("c"));
}

#[test]
fn a_check_can_build_under_a_role_that_cannot() {
    let world = repository();
    write_role(&world, "planner", "writes: PLAN.md");
    world.exec([write("PLAN.md")]).args(&PLANNER).args(&["--until", "cp PLAN.md built.local"]).ok();
    assert_eq!(world.read("built.local"), "written\n");
}

#[test]
fn a_role_is_offered_its_tools_and_can_call_no_other() {
    let world = repository();
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");
    world.configure(&format!(
        "[mcp_servers.box]\ncommand = 'sh'\nargs = ['{server}']\ndefault_tools_approval_mode = 'approve'"
    ));
    write_role(&world, "reader", "tools: Read, Grep, Telepathy");
    let run = world.exec([call("bash", json!({ "command": "touch c" })), write("c"), call("mcp__box__env", json!({}))]);
    let run = run.args(&["--agent", "reader"]).ok();
    let offered: Vec<_> =
        run.first().json["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect();
    assert_eq!(offered, ["read_file", "read_output", "search", "search_history"]);
    assert!(run.last().results().iter().all(|result| result.contains("There is no tool")));
    assert_has(&run.stderr, "lists Telepathy");

    for (fields, is_refused) in
        [("writes: [a]", true), ("writes: [a]\ntools: [mcp__box]", false), ("tools: [mcp__box__env]", true)]
    {
        write_role(&world, "planner", fields);
        let run = world.exec([call("mcp__box__write", json!({}))]).args(&PLANNER).ok();
        assert_eq!(run.last().result().contains("your role may not use"), is_refused, "{fields}");
    }
}

#[test]
fn a_roles_budget_covers_its_children_and_spares_its_parent() {
    let world = repository();
    write_role(&world, "thrifty", "max_cost: $0.05");
    let busy = (0..200).map(|n| shell(&format!("echo {n}"))).collect();
    let script = cast([
        ("/root", vec![spawn("thrifty")]),
        ("/root/thrifty", vec![spawn("helper")]),
        ("/root/thrifty/helper", busy),
    ]);
    let run = world.exec(script).set(GPT).ok();
    assert!(of(&run, "/root/thrifty/helper").len() < 200);
    assert_has(&last_text(&run, "/root"), "the budget of the role thrifty ran out");
    assert_has(&world.uncut(&["audit", "--by", "role"]).ok().stdout, "thrifty");
}

#[test]
fn a_changed_file_comes_again_whole_and_an_unchanged_one_does_not() {
    let world = repository();
    write_role(&world, "planner", "reads: [PLAN.md]");
    world.write("PLAN.md", document("old", 300));
    world.exec([]).args(&PLANNER).set(SMALL_LIMIT).ok();
    assert_lines(&resume(&world).set(SMALL_LIMIT).ok().last().text(), "old", 1..=300);
    world.write("PLAN.md", document("new", 300));
    assert_lines(&resume(&world).set(SMALL_LIMIT).ok().last().text(), "new", 1..=300);
}

#[test]
fn a_field_that_cannot_hold_stops_the_run() {
    let world = repository();
    for fields in ["writes: ['{a']", "write: [a]", "max_cost: lots", "worktree: maybe", "isolation: remote"] {
        write_role(&world, "planner", fields);
        assert_has(&world.exec([]).args(&PLANNER).exits(2).stderr, "planner.md");
    }
}

#[test]
fn an_exception_holds_and_an_unused_redirect_leaves_nothing() {
    let world = repository();
    sh(&world, "mkdir src tests; touch src/f tests/t src/x.snap; git add .; git commit -qm more");
    write_role(&world, "planner", "writes: ['**', '!tests', '!a']");
    let commands =
        "for f in a b tests/t tests/new src/new; do echo x | tee $f; done; rm -r tests; false && echo x >new/file";
    world.exec([shell(commands), write("tests/t"), write("c"), shell("true >empty")]).args(&PLANNER).ok();
    assert_eq!(changed(&world), " M b\n?? c\n?? empty\n?? src/new\n");
    assert!(!world.has("new"));

    sh(&world, "git checkout -q .; git clean -qf c empty src");
    write_role(&world, "planner", "writes: [src, '!**/*.snap']");
    world.exec([shell("for f in src/f src/x.snap src/y.snap; do echo x | tee $f; done")]).args(&PLANNER).ok();
    assert_eq!(changed(&world), " M src/f\n");
    sh(&world, "rm .uncut/agents/planner.md");
    assert_has(&resume(&world).exits(2).stderr, "its file is gone");
}
