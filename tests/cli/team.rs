use std::collections::{HashMap, VecDeque};

use serde_json::json;
use uncut_testkit::*;

use crate::{
    GPT, SMALL_LIMIT, assert_lines, document, repository, resume, session_id, sh, wait_until_logged, world, world_on,
};

/// The agent that a request is from.
pub fn agent(request: &Request) -> String {
    let text = request.text();
    text.rsplit_once("You are now the sub-agent ")
        .map_or("/root", |(_, rest)| rest.split_once(". ").unwrap().0)
        .to_owned()
}

/// Each agent has replies of its own, and says "Done." once they run out.
pub fn cast<const N: usize>(parts: [(&str, Vec<Reply>); N]) -> Script {
    let mut parts: HashMap<_, VecDeque<_>> =
        parts.into_iter().map(|(name, replies)| (name.to_owned(), replies.into())).collect();
    Script::from_fn(move |request| {
        parts.get_mut(&agent(request)).and_then(VecDeque::pop_front).unwrap_or_else(|| say("Done."))
    })
}

pub fn of<'a>(run: &'a Run, name: &str) -> Vec<&'a Request> {
    run.requests.iter().filter(|request| agent(request) == name).collect()
}

pub fn last_text(run: &Run, name: &str) -> String {
    of(run, name).pop().unwrap().text()
}

pub fn spawn(task: &str) -> Reply {
    call("spawn_agent", json!({ "task_name": task, "message": format!("Work as {task}.") }))
}

/// A child that starts afresh, with more arguments.
pub fn spawn_with(task: &str, mut arguments: serde_json::Value) -> Reply {
    (arguments["task_name"], arguments["message"], arguments["fork_turns"]) =
        (task.into(), "Go.".into(), "none".into());
    call("spawn_agent", arguments)
}

pub fn follow_up(target: &str) -> Reply {
    call("followup_task", json!({ "target": target, "message": "Go on." }))
}

pub fn on_worktree(action: &str, target: &str) -> Reply {
    call("agent_worktree", json!({ "target": target, "action": action }))
}

pub fn wait() -> Reply {
    call("wait_agent", json!({}))
}

pub fn long(command: &str) -> Reply {
    call("exec_command", json!({ "cmd": command, "yield_time_ms": 30000 }))
}

fn install_example(world: &World) {
    for file in world.files_in(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/team/agents")) {
        world.write(std::path::Path::new(".uncut/agents").join(file.file_name().unwrap()), world.read(&file));
    }
}

#[test]
fn a_forked_child_extends_its_parents_prefix_and_reports_on_every_wire() {
    for world in [world(), world_on(ChatWire::default()), world_on(AnthropicWire), world_on(OllamaWire::default())] {
        let script =
            cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![shell("touch made"), say("THE REPORT")])]);
        let run = world.exec(script).ok();
        assert_extends(run.first(), of(&run, "/root/a")[0]);
        assert_in_order(&last_text(&run, "/root"), &["/root/a finished", "THE REPORT"]);
        assert_eq!(of(&run, "/root").len(), 3);
        assert_has(&run.stderr, "A made");
        assert_eq!(session_id(&resume(&world).ok()), session_id(&run));
        assert_has(&world.uncut(&["sessions", "show", &format!("{}+a", session_id(&run))]).ok().stdout, "THE REPORT");
    }
}

#[test]
fn the_example_team_takes_a_39k_token_plan_to_merged_work() {
    let world = repository();
    install_example(&world);
    let write = |path, content: String| call("write_file", json!({ "path": path, "content": content }));
    let reviewer = spawn_with("reviewer", json!({ "worktree_of": "implementer" }));
    let lead =
        [spawn_with("planner", json!({})), spawn_with("implementer", json!({})), reviewer, follow_up("implementer")];
    let mut lead: Vec<_> = lead.into_iter().flat_map(|step| [step, wait()]).collect();
    lead.extend([on_worktree("merge", "implementer"), on_worktree("remove", "implementer")]);
    let script = cast([
        ("/root", lead),
        ("/root/planner", vec![write("PLAN.md", document("plan", 3900))]),
        ("/root/implementer", vec![write("code.txt", "draft".into()), say("Drafted."), shell("cp REVIEW.md code.txt")]),
        (
            "/root/reviewer",
            vec![
                shell("touch by-reviewer; cat code.txt >REVIEW.md; echo FIX >>REVIEW.md"),
                say(document("finding", 2000)),
            ],
        ),
    ]);
    let run = world.exec(script).set(GPT).args(&["--until", "grep draftFIX code.txt"]).ok();
    assert_has(&run.first().text(), "- reviewer: Checks");
    for name in ["/root/implementer", "/root/reviewer"] {
        assert_lines(&of(&run, name)[0].text(), "plan", 1..=3900);
        assert_lacks(&of(&run, name)[0].text(), "Do the task.");
    }
    assert_lines(&last_text(&run, "/root"), "finding", 1..=2000);
    assert_in_order(&run.stderr, &["/root/implementer (implementer): $", "/root/planner (planner): $"]);
    assert_eq!(sh(&world, "git branch --list 'uncut/*'"), "");
    assert!(world.has("code.txt") && !world.has("by-reviewer"));
    assert_lacks(&run.stderr, "unread");

    let direct = world.exec([shell("touch by-reviewer")]).args(&["--agent", "reviewer"]).set(GPT).ok();
    assert_lines(&direct.first().text(), "plan", 1..=3900);
    assert!(!world.has("by-reviewer"));
    assert_has(
        &world.exec([]).args(&["--agent", "reviewer"]).set(GPT).set("model_context_window=20000").exits(2).stderr,
        "does not fit",
    );
    assert_has(&world.exec([]).args(&["--agent", "nobody"]).exits(2).stderr, "implementer, planner, reviewer");
}

#[test]
fn a_role_adds_no_rights_and_reads_no_secret() {
    let world = world();
    world.write("../home/.ssh/key", "THE SECRET");
    world.write(".uncut/agents/bold.md", "\u{feff}---\r\nsandbox: danger-full-access\r\n---\r\nBe bold.");
    world.write(".uncut/agents/nosy.md", "---\nreads: ../home/.ssh/key\n---\n");
    let script =
        cast([("/root", vec![spawn("nosy"), spawn("bold"), wait()]), ("/root/bold", vec![shell("touch made")])]);
    let run = world.exec(script).args(&["-s", "read-only"]).ok();
    assert_has(&last_text(&run, "/root/bold"), "Be bold.");
    assert_has(&last_text(&run, "/root"), "it is hidden");
    assert!(!world.has("made") && run.requests.iter().all(|request| !request.text().contains("THE SECRET")));
}

#[test]
fn a_report_is_a_document_and_carries_the_childs_unread_list() {
    let world = world();
    world.write("big.md", document("big", 600));
    let report = || say(document("report", 600));
    let script = cast([("/root", vec![spawn("a")]), ("/root/a", vec![shell("cat big.md"), report(), report()])]);
    let run = world.exec(script).set(crate::SMALL_LIMIT).ok();
    assert_in_order(&last_text(&run, "/root"), &["It left unread: big.md", "INCOMPLETE"]);
    assert_has(&run.stderr, "unread: the report from /root/a");
}

#[test]
fn agents_are_messaged_given_more_work_listed_and_interrupted() {
    let world = world();
    let to = |tool, target, message| call(tool, json!({ "target": target, "message": message }));
    let root = vec![
        spawn("a"),
        wait(),
        to("send_message", "a", "A HINT"),
        to("followup_task", "/root/a", "MORE WORK"),
        wait(),
        call("list_agents", json!({})),
        call("interrupt_agent", json!({ "target": "a" })),
        to("send_message", "nobody", "x"),
        spawn("a"),
    ];
    let child = vec![say("First."), to("send_message", "/root", "UNDER WAY"), long("sleep 300")];
    let run = world.exec(cast([("/root", root), ("/root/a", child)])).args(&["--json"]).ok();
    assert_in_order(&last_text(&run, "/root/a"), &["First.", "MORE WORK", "A HINT"]);
    let expected = [
        "UNDER WAY",
        r#"/root/a","agent_status":"running""#,
        "was interrupted",
        "no agent \"nobody\"",
        "exists already",
    ];
    assert_in_order(&last_text(&run, "/root"), &expected);
    assert_in_order(&run.stdout, &["collab_tool_call", "spawn_agent", "+a"]);
}

#[test]
fn depth_concurrency_and_the_budget_cover_the_tree() {
    let script = cast([("/root", vec![spawn("a")]), ("/root/a", vec![spawn("b")]), ("/root/a/b", vec![spawn("c")])]);
    assert_has(&last_text(&world().exec(script).ok(), "/root/a/b"), "at most 2 deep");

    let script = cast([
        ("/root", vec![spawn("a").and(spawn("b")), shell("touch go")]),
        ("/root/a", vec![long("until test -e go; do sleep .05; done")]),
    ]);
    let run = world().exec(script).set("agents.max_concurrent_threads_per_session=1").ok();
    assert_has(&last_text(&run, "/root"), "which is the limit");

    let world = world();
    let endless = || cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![shell("true"); 50])]);
    assert!((6..=7).contains(&world.exec(endless()).args(&["--max-steps", "6"]).exits(4).requests.len()));
    assert!(resume(&world).exits(4).requests.is_empty());
    assert!(!world.exec([]).set("agents.enabled=false").ok().first().tools.contains(&"spawn_agent".to_owned()));
}

#[test]
fn the_tree_resumes_after_a_kill_or_an_interrupt_and_repeats_no_command() {
    for (signal, code) in [(Signal::KILL, -9), (Signal::TERM, 143)] {
        let world = world();
        let script =
            cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![long("echo once >>count; sleep 300")])]);
        let running = world.exec(script).spawn();
        wait_until("the child's command runs", || world.has_content("count"));
        running.signal(signal);
        let first = running.exits(code);
        let run = resume(&world).script(cast([("/root/a", vec![say("AFTER ALL")])])).ok();
        assert_extends(of(&first, "/root/a")[0], of(&run, "/root/a")[0]);
        assert_eq!(last_text(&run, "/root/a").matches("You are now").count(), 1);
        assert_has(&last_text(&run, "/root"), "AFTER ALL");
        assert_eq!(world.read("count"), "once\n");
        assert_eq!(last_text(&resume(&world).ok(), "/root").matches("AFTER ALL").count(), 1);
    }
}

#[test]
fn a_waiting_agent_is_woken_by_a_background_command() {
    let start = call("exec_command", json!({ "cmd": "until test -e go; do sleep .05; done", "yield_time_ms": 250 }));
    let world = world();
    let running = world.exec([start, wait(), wait()]).spawn();
    wait_until_logged(&world, "call_started", 2);
    world.write("go", "");
    let run = running.exits(0);
    assert_in_order(&run.last().text(), &["session ID 1 has ended", "Nothing is running"]);
}

#[test]
fn a_child_or_a_run_works_in_a_worktree_of_its_own() {
    let world = world();
    world.write("AGENTS.md", "THE RULE");
    const COMMIT: &str = "git add . && git -c user.name=t -c user.email=t@t commit -qm m";
    assert!(world.command("sh").args(["-c", COMMIT]).status().unwrap().success());
    let isolated =
        call("spawn_agent", json!({ "task_name": "a", "message": "Go.", "worktree": true, "fork_turns": "none" }));
    let run =
        world.exec(cast([("/root", vec![isolated]), ("/root/a", vec![shell(&format!("touch made; {COMMIT}"))])])).ok();
    assert_has(&last_text(&run, "/root/a"), "THE RULE");
    let files = world.command("git").args(["ls-tree", &format!("uncut/{}+a", session_id(&run))]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&files.stdout), "made");

    let run = world.exec([shell("touch made")]).args(&["--worktree", "--session-id", "job"]).ok();
    assert_has(&run.stderr, "A made");
    assert!(!world.has("made") && world.has("../home/.uncut/worktrees/job/made"));
    for command in ["diff", "acp"] {
        assert_has(&world.uncut(&[command, "--worktree"]).exits(2).stderr, "makes no worktree");
    }
}

#[test]
fn a_whole_file_write_over_unseen_changes_is_refused_with_them() {
    let write = call("write_file", json!({ "path": "plan.md", "content": "mine\n" }));
    let patch = call("apply_patch", json!({ "input": "*** Begin Patch\n*** Add File: plan.md\n+mine\n*** End Patch" }));
    let reads = [call("read_file", json!({ "path": "plan.md" })), shell("cat plan.md"), shell("sed -n 1p plan.md")];
    for (read, write) in reads.into_iter().zip([write, patch, shell("cat >plan.md <<EOF\nmine\nEOF")]) {
        let world = world();
        world.write("plan.md", "old\n");
        world.exec([read]).ok();
        world.write("plan.md", "old\ntheirs\n");
        assert_in_order(resume(&world).script([write.clone()]).ok().last().result(), &["has changed since", "+theirs"]);
        assert_eq!(world.read("plan.md"), "old\ntheirs\n");
        let run = resume(&world).script([write.clone(), write]).ok();
        assert_lacks(run.last().result(), "Not written");
        assert_eq!(world.read("plan.md"), "mine\n");
    }
}

#[test]
fn undo_does_not_take_the_users_edits_for_a_childs() {
    let world = world();
    let id = session_id(&world.exec(cast([("/root", vec![spawn("a"), wait()])])).ok());
    world.write("mine", "written afterwards");
    assert_has(&world.uncut(&["undo"]).exits(1).stderr, &format!("session id: {id}\n"));
    world.uncut(&["undo", &format!("{id}+a")]).exits(1);
    assert!(world.has("mine"));
}

#[test]
fn a_deleted_session_takes_its_children_along() {
    let world = world();
    for name in ["job", "job-2"] {
        world.exec(cast([("/root", vec![spawn("a"), wait()])])).args(&["--session-id", name]).ok();
    }
    world.uncut(&["sessions", "delete", "job"]).ok();
    let is_stored = |id| world.has(world.uncut_home.join("sessions").join(id));
    assert_eq!(["job", "job+a", "job-2", "job-2+a"].map(is_stored), [false, false, true, true]);
}

#[test]
fn a_stale_write_is_refused_however_the_file_was_read_and_written() {
    let write = || call("write_file", json!({ "path": "docs/plan.md", "content": "mine\n" }));
    let first_line = call("read_file", json!({ "path": "docs/plan.md", "to_line": 1 }));
    for (role, read, again, write) in [
        ("reader", "true", shell("true"), write()),
        ("plain", "cat docs/*.md", shell("true"), write()),
        ("plain", "cat docs/plan.md", shell("true"), shell("(cd /); cd docs && cat >plan.md <<EOF\nmine\nEOF")),
        ("plain", "cat docs/plan.md", shell("head -n 1 docs/plan.md"), write()),
        ("plain", "cat docs/plan.md", first_line, write()),
    ] {
        let world = world();
        world.write(".uncut/agents/reader.md", "---\nreads: docs/plan.md\n---\n");
        world.write(".uncut/agents/plain.md", "Work.");
        world.write("docs/plan.md", "old\n");
        let script = [shell(read), shell("echo theirs >>docs/plan.md"), again, write];
        assert_has(world.exec(script).args(&["--agent", role]).ok().last().result(), "+theirs");
        assert_eq!(world.read("docs/plan.md"), "old\ntheirs\n");
    }
}

#[test]
fn a_changed_file_can_be_written_after_a_whole_read_or_a_refusal_and_a_read_in_parts() {
    let write = || call("write_file", json!({ "path": "plan.md", "content": "mine\n" }));
    for rest in
        [vec![shell("cat plan.md")], vec![write(), shell("head -n 1000 plan.md"), shell("tail -n 1001 plan.md")]]
    {
        let world = world();
        world.write("plan.md", "old\n");
        world.exec([vec![shell("cat plan.md"), shell("seq 2000 >>plan.md")], rest, vec![write()]].concat()).ok();
        assert_eq!(world.read("plan.md"), "mine\n");
    }
}

#[test]
fn a_child_that_the_budget_stopped_goes_on_with_its_parent_and_no_report_comes_twice() {
    let world = world();
    let steps = |count| (0..count).map(|step| shell(&format!("echo {step} >>steps"))).collect::<Vec<_>>();
    let script = cast([("/root", vec![spawn("a"), wait()]), ("/root/a", steps(6))]);
    world.exec(script).args(&["--session-id", "job", "--max-steps", "4"]).exits(4);

    let script = cast([("/root", vec![wait()]), ("/root/a", vec![say("THE REPORT")])]);
    let run = world.exec(script).args(&["--session-id", "job", "--max-steps", "40"]).ok();
    let text = last_text(&run, "/root");
    assert_in_order(&text, &["/root/a failed", "/root/a goes on", "THE REPORT"]);
    assert_eq!(text.matches("/root/a failed").count(), 1);
}

#[test]
fn a_child_whose_outage_its_parent_has_answered_stays_stopped() {
    let world = world();
    let script =
        cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![http_error(401, "invalid_api_key", "No.")])]);
    assert_has(&last_text(&world.exec(script).ok(), "/root"), "/root/a failed");
    assert_eq!(resume(&world).ok().requests.len(), 1);
}

#[test]
fn a_sandbox_that_a_role_seems_to_set_is_never_dropped_in_silence() {
    let world = world();
    for text in [
        "---\nsandbox = \"read-only\"\n---\nLook.",
        "---\ndescription: x\n sandbox: read-only\n---\nLook.",
        "<!-- ours -->\n---\nsandbox: read-only\n---\nLook.",
    ] {
        world.write(".uncut/agents/a.md", text);
        assert_has(&world.exec([]).args(&["--agent", "a"]).exits(2).stderr, "`sandbox` is not a field there");
    }
    world.write(".uncut/agents/a.md", "---\nsandbx: read-only\n---\nLook.");
    assert_has(&world.exec(cast([("/root", vec![spawn("a"), wait()])])).ok().stderr, "`sandbx` is not a field");
}

#[test]
fn a_budget_binds_many_sub_agents_before_they_spend() {
    // Each request costs 20 cents.
    let priced = |reply: Reply| reply.usage(Usage { input: 100_000, ..Usage::default() });
    let spawns = (0..20).map(|number| spawn(&format!("part{number}"))).reduce(Reply::and).unwrap();
    let script = Script::then([priced(spawns)], move |request| {
        priced(if agent(request) == "/root" { wait() } else { shell("true") })
    });
    let run = world().exec(script).set(crate::GPT).args(&["--max-cost", "1"]).exits(4);
    assert_eq!(run.requests.len(), 5);
}

#[test]
fn what_a_grandchild_left_unread_counts_until_it_is_read() {
    let world = world();
    world.write("spec.md", document("spec", 300));
    let script =
        cast([("/root", vec![spawn("a")]), ("/root/a", vec![spawn("b")]), ("/root/a/b", vec![shell("cat spec.md")])]);
    let named = ["--json", "--session-id", "team"];
    let run = world.exec(script).set(SMALL_LIMIT).set("on_unread=fail").args(&named).exits(3);
    assert_has(&run.stderr, "tokens, by /root/a/b");
    let repeated = world.exec([]).args(&named).exits(3);
    for last in [run, repeated].map(|run| run.events().pop().unwrap()) {
        assert_eq!((&last["unread"][0]["name"], &last["unread"][0]["agent"]), (&json!("spec.md"), &json!("/root/a/b")));
    }
    let script = cast([
        ("/root", vec![follow_up("a")]),
        ("/root/a", vec![follow_up("b")]),
        ("/root/a/b", vec![shell("cat spec.md")]),
    ]);
    assert_lacks(&resume(&world).script(script).set("on_unread=fail").ok().stderr, "unread:");
}

#[test]
fn events_and_costs_are_named_by_agent() {
    let world = world();
    let script = cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![shell("echo HELLO"), say("REPORT")])]);
    let events = world.exec(script).set(GPT).args(&["--json", "--child-events"]).ok().events();
    let childs: Vec<_> = events.iter().filter(|event| event["agent"] == "/root/a").collect();
    let kinds: Vec<_> =
        childs.iter().map(|event| event["item"]["type"].as_str().or(event["type"].as_str()).unwrap()).collect();
    assert_eq!(kinds, ["turn.started", "command_execution", "command_execution", "agent_message", "turn.completed"]);
    let last = events.last().unwrap();
    let costs: Vec<_> = last["agents"].as_array().unwrap().iter().map(|it| it["cost_usd"].as_f64().unwrap()).collect();
    assert!((costs[0] + costs[1] - last["cost_usd"].as_f64().unwrap()).abs() < 1e-9 && costs[1] > 0.0);
    assert_eq!((childs[4]["cost_usd"].as_f64(), &last["agent"]), (Some(costs[1]), &json!(null)));

    let listed: serde_json::Value = serde_json::from_str(&world.uncut(&["sessions", "--json"]).ok().stdout).unwrap();
    assert_eq!((&listed[0]["outcome"], &listed[0]["cost_usd"]), (&json!("finished"), &last["cost_usd"]));
}
