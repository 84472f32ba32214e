//! Sub-agents, while a user attends.

use serde_json::json;
use uncut_testkit::*;

use super::{CTRL_O, ESC, open, settle, start};
use crate::team::{agent, cast, long, spawn, wait};
use crate::{GPT, world};

fn requests_of(world: &World, name: &str) -> Vec<Request> {
    world.provider.requests().into_iter().filter(|request| agent(request) == name).collect()
}

fn escalate(command: &str) -> Reply {
    call(
        "exec_command",
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Why not."}),
    )
}

#[test]
fn the_cost_covers_the_tree_and_a_report_is_in_the_pager() {
    let world = world();
    let used = Usage { input: 100_000, ..Usage::default() };
    let script = cast([
        (
            "/root",
            vec![
                spawn("a").usage(Usage::default()),
                say("Waiting.").usage(Usage::default()),
                say("Over.").usage(Usage::default()),
            ],
        ),
        (
            "/root/a",
            vec![long("until test -e go; do sleep .05; done").usage(used), say("THE REPORT").usage(Usage::default())],
        ),
    ]);
    let terminal = start(world.uncut(&[]).set(GPT).set("tool_mode=function").script(script), 80, 50);
    terminal.submit("Go.");
    let screen = terminal.wait_for(" · $ until test");
    let cost = screen.split_once("◦ /root/a · ").unwrap().1.split_once(' ').unwrap().0;
    terminal.wait_for("Waiting.");
    world.write("go", "");
    settle(&terminal, "Over.");
    assert_in_order(&terminal.screen(), &["Delegate to a: Work as a.", "Over.", &format!("· {cost}")]);
    terminal.submit("/cost");
    terminal.wait_for(&format!("{cost}, 100,000 tokens, finished"));
    terminal.press(CTRL_O);
    terminal.wait_for("THE REPORT");
}

#[test]
fn a_question_names_its_agent_stays_in_sight_and_leaves_with_it() {
    let (world, hold) = (world(), Hold::default());
    let crowd = (0..12).map(|number| spawn(&format!("idle{number}"))).fold(spawn("a"), Reply::and);
    let mut asking = Some(escalate("touch ../second"));
    let mut root = [crowd, call("interrupt_agent", json!({"target": "a"})).held(&hold), wait()].into_iter();
    let mut inner = Some(escalate("touch ../first"));
    let script = Script::from_fn(move |request| {
        let reply = match &*agent(request) {
            "/root" => root.next(),
            "/root/a" if request.text().contains("Work as b.") => Some(wait()),
            "/root/a" => Some(spawn("b")),
            "/root/a/b" => inner.take().or_else(|| asking.take()),
            _ => None,
        };
        reply.unwrap_or_else(|| say("").stalled())
    });
    let terminal = start(world.uncut(&[]).script(script), 80, 16);
    terminal.submit("Go.");
    assert_has(&terminal.wait_for("› y  Yes"), "more · /cost lists them");
    terminal.press("y");
    wait_until("it asks again", || terminal.history().contains("../second") && terminal.screen().contains("› y  Yes"));
    assert_in_order(&terminal.history(), &["Why: /root/a/b: Why not.", "you said yes"]);
    hold.release();
    terminal.wait_until("the question is gone", |screen| !screen.contains("y  Yes"));
    assert!(world.has("../first") && !world.has("../second"));
}

#[test]
fn after_esc_an_agent_goes_on_only_if_it_is_asked_and_under_the_new_settings() {
    let world = world();
    let more = call("followup_task", json!({"target": "a", "message": "Go on."}));
    let script = cast([
        ("/root", vec![spawn("a"), wait(), say("Noted."), more, wait()]),
        ("/root/a", vec![long("sleep 600"), shell("touch made")]),
    ]);
    let terminal = open(&world, script);
    terminal.submit("Go.");
    terminal.wait_for("$ sleep 600");
    wait_until("the root waits", || requests_of(&world, "/root").len() == 2);
    terminal.press(ESC);
    settle(&terminal, "Interrupted.");
    terminal.submit("/permissions read-only");
    terminal.submit("/model other");
    terminal.wait_for("other · read-only");
    terminal.submit("Stop that.");
    settle(&terminal, "Noted.");
    assert_has(&requests_of(&world, "/root")[2].text(), "/root/a was interrupted");
    assert_eq!(requests_of(&world, "/root/a").len(), 1);

    terminal.submit("Now go on.");
    settle(&terminal, "Done.");
    assert_eq!(requests_of(&world, "/root/a")[2].json["model"], "other");
    assert!(!world.has("made"));
}

#[test]
fn undo_takes_back_the_turns_agents_and_frees_their_names() {
    let world = world();
    let script = cast([
        ("/root", vec![spawn("a"), wait(), spawn("a"), wait()]),
        ("/root/a", vec![long("touch made; sleep 600"), say("THE SECOND")]),
    ]);
    let terminal = open(&world, script);
    terminal.submit("Go.");
    wait_until("both are at work", || world.has("made") && requests_of(&world, "/root").len() == 2);
    terminal.press(ESC);
    settle(&terminal, "Interrupted.");
    terminal.submit("/undo both");
    terminal.wait_for("Undid the file changes");
    assert!(!world.has("made"));
    terminal.press("\r");
    settle(&terminal, "Done.");
    let told = requests_of(&world, "/root").pop().unwrap().text();
    assert_has(&told, "THE SECOND");
    assert_lacks(&told, "was interrupted");
    assert_lacks(&requests_of(&world, "/root/a")[1].text(), "sleep 600");
    assert_eq!(world.session_files().iter().filter(|file| file.ends_with("log.jsonl")).count(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_tree_goes_on_with_the_next_message() {
    let world = world();
    let script = cast([("/root", vec![spawn("a"), wait()]), ("/root/a", vec![long("echo once >>count; sleep 600")])]);
    let mut terminal = open(&world, script);
    terminal.submit("Go.");
    wait_until("the child's command runs", || world.has_content("count"));
    let id = terminal.id();
    crate::sh(&world, &format!("kill -KILL $(cat /proc/{id}/task/{id}/children)"));
    terminal.exits(1);
    assert_has(&terminal.history(), "the session's process has ended");

    let script = cast([("/root/a", vec![say("AFTER ALL")])]);
    let terminal = start(world.uncut(&["resume", "--last"]).script(script), 100, 40);
    terminal.wait_for("go on with your next message: /root/a.");
    terminal.submit("Go on.");
    settle(&terminal, "/root/a finished");
    assert_has(&requests_of(&world, "/root").pop().unwrap().text(), "AFTER ALL");
    assert_eq!(world.read("count"), "once\n");
}
