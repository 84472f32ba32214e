//! Questions, plans, what waits for a turn, and the lists of a day's work.

use serde_json::json;
use uncut_testkit::*;

use super::{open, settle, start};
use crate::{repository, sh, world};

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "x\n"}))
}

#[test]
fn a_refusal_carries_its_reason_and_the_title_and_bell_call_the_user() {
    let (world, hold) = (world(), Hold::default());
    let terminal = start(world.uncut(&["-a", "untrusted"]).script([shell("touch a").held(&hold)]), 80, 40);
    terminal.submit("Go.");
    terminal.press("\x1b[Oz");
    terminal.wait_for("› z");
    terminal.press("\x7f");
    hold.release();
    terminal.wait_for("› y  Yes");
    let bytes = String::from_utf8_lossy(&terminal.bytes()).into_owned();
    assert_in_order(&bytes, &["\x1b]2;uncut · working", "\x07\x1b]2;uncut · needs you"]);
    terminal.press("\t");
    terminal.wait_for("Write it below");
    terminal.submit("use b");
    settle(&terminal, "you said no: use b");
    assert_has(world.provider.requests()[1].result(), "the user said no: use b");
    assert!(!world.has("a"));
}

#[test]
fn the_model_gets_a_chosen_answer_and_a_written_one() {
    let world = world();
    let question = |text: &str| json!({"question": text, "options": [{"label": "Redis"}, {"label": "SQLite"}]});
    let ask = call("request_user_input", json!({"questions": [question("Which store?"), question("And in tests?")]}));
    let terminal = open(&world, [ask]);
    terminal.submit("Go.");
    terminal.wait_for("› 1  Redis");
    terminal.press(&format!("{DOWN}\r"));
    terminal
        .wait_until("the second question listens", |screen| screen.contains("And in tests?") && screen.contains("› 1"));
    terminal.submit("a map");
    settle(&terminal, "Done.");
    assert_in_order(world.provider.requests()[1].result(), &["SQLite", "a map"]);
    assert_lacks(&world.exec([]).ok().first().json.to_string(), "request_user_input");
}

#[test]
fn a_server_offers_prompts_and_can_ask_the_user() {
    let world = world();
    world.configure(&format!(
        "[mcp_servers.box]\ncommand = 'sh'\nargs = ['{SERVER}']\nrequired = true\nenv.ASKS = '1'\n"
    ));
    let terminal = open(&world, [call("call_tool", json!({"name": "mcp__box__say_it", "arguments": {}}))]);
    terminal.press("/mcp__");
    terminal.wait_for("/mcp__box__greet");
    terminal.press("\t");
    terminal.submit("the world");
    terminal.wait_for("› 1  red");
    terminal.press(&format!("{DOWN}\r"));
    settle(&terminal, "Done.");
    let requests = world.provider.requests();
    assert_has(&requests[0].text(), "Greet the world.");
    assert_has(requests[1].result(), "colour:blue");
}

#[test]
fn a_plan_changes_nothing_and_can_be_carried_out_afresh() {
    let world = world();
    world.write(world.uncut_home.join("rules/default.rules"), "prefix_rule(pattern = [\"touch\"])\n");
    let terminal = open(&world, [shell("touch early"), say("THE PLAN"), shell("touch late")]);
    terminal.submit("/plan ONLY-HERE");
    terminal.wait_for("› 1  Carry out the plan");
    assert!(!world.has("early"));
    terminal.press(&format!("{DOWN}\r"));
    settle(&terminal, "Done.");
    let fresh = world.provider.requests()[2].text();
    assert!(fresh.contains("THE PLAN") && !fresh.contains("ONLY-HERE") && world.has("late"));
}

#[test]
fn a_message_overtakes_a_waiting_command_and_both_can_be_taken_back() {
    let (world, hold) = (world(), Hold::default());
    let terminal = open(&world, [say("Starting.").and(shell("true")).held(&hold)]);
    terminal.submit("Go.");
    terminal.wait_for("Starting.");
    terminal.submit("/rename never");
    terminal.submit("Use tabs");
    terminal.wait_until("both wait", |screen| screen.contains("step: Use tabs") && screen.contains("turn: /rename"));
    terminal.press(UP);
    terminal.wait_for("› Use tabs");
    terminal.submit(", please.");
    terminal.wait_for("next step: Use tabs, please.");
    terminal.submit("/skills");
    terminal.wait_for("Skills");
    terminal.press("\x03");
    hold.release();
    settle(&terminal, "now called never");
    assert_eq!(world.provider.requests()[1].newest(), "Use tabs, please.");
    assert_eq!(world.provider.requests()[1].text().matches("Use tabs").count(), 1);
}

#[test]
fn reads_fold_into_one_row_and_a_background_command_can_be_stopped() {
    let world = repository();
    let serve = call("exec_command", json!({"cmd": "sleep 600", "yield_time_ms": 100}));
    let terminal = open(&world, [call("read_file", json!({"path": "a"})), shell("cat b"), shell("grep 3 a"), serve]);
    terminal.submit("Go.");
    settle(&terminal, "Done.");
    assert_has(&terminal.history(), "✓ 3 reads and searches · a, cat b, grep 3 a");
    terminal.submit("/ps");
    terminal.wait_for("› sleep 600");
    terminal.press("\r");
    terminal.wait_until("it has ended", |screen| !screen.contains("unning in the background"));
    terminal.submit("/copy");
    terminal.wait_for("clipboard");
    assert_has(&String::from_utf8_lossy(&terminal.bytes()), "\x1b]52;c;RG9uZS4=\x07");
}

#[test]
fn a_rewind_takes_back_several_turns_and_redo_brings_files_back() {
    let world = repository();
    let terminal = open(&world, [write("one"), say("A."), write("two"), say("B."), write("three"), say("C.")]);
    for (message, answer) in [("First.", "A."), ("Second.", "B."), ("Third.", "C.")] {
        terminal.submit(message);
        settle(&terminal, &format!("• {answer}"));
    }
    terminal.submit("/rewind");
    terminal.wait_for("turn 3");
    terminal.press(&format!("{DOWN}\r"));
    terminal.wait_for("Files and conversation");
    terminal.press("\r");
    settle(&terminal, "Undid the file changes of turn 2");
    assert!(world.has("one") && !world.has("two") && !world.has("three"));
    terminal.press("\x03");
    terminal.submit("/redo");
    terminal.wait_for("Put back the file changes of turn 3");
    assert!(world.has("two") && world.has("three"));
}

#[test]
fn the_list_of_sessions_shows_their_facts_and_searches_what_was_said() {
    let world = repository();
    sh(&world, "git switch -q trunk");
    world.uncut(&["exec", "Mend the parser."]).script([say("It was a stray semicolon.")]).ok();
    world.uncut(&["exec", "Write docs."]).script([]).ok();
    let terminal = world.uncut(&["resume"]).terminal(100, 30);
    assert_has(&terminal.wait_for("Write docs."), " ago · finished · trunk");
    terminal.press("semicolon");
    terminal
        .wait_until("one is left", |screen| screen.contains("› Mend the parser.") && !screen.contains("Write docs."));
}

#[test]
fn ctrl_v_attaches_the_clipboards_image() {
    let world = world();
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    world.write("bin/wl-paste", format!("#!/bin/sh\necho {png} | base64 -d\n"));
    sh(&world, "chmod +x bin/wl-paste");
    let path = format!("{}/bin:/usr/bin:/bin", world.project.display());
    let terminal = start(world.uncut(&[]).set(crate::GPT).env("PATH", path).script([]), 80, 40);
    terminal.press("\x16");
    terminal.wait_for("[image clipboard]");
    terminal.submit("What is it?");
    settle(&terminal, "Done.");
    assert_eq!(world.provider.requests()[0].images(), 1);
}
