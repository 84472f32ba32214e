//! Steering, stopping and approving.

use serde_json::json;
use uncut_testkit::*;

use super::{ESC, assert_screen, open, settle, start};
use crate::world;

#[test]
fn a_message_during_a_turn_joins_it_at_the_next_step() {
    let (world, hold) = (world(), Hold::default());
    let terminal = open(&world, [say("Starting.").and(shell("echo one")).held(&hold)]);
    terminal.submit("Go.");
    terminal.wait_for("Starting.");
    terminal.submit("Use tabs.");
    assert_screen("steering", &terminal.wait_for("next step: Use tabs."));
    // The host answers in order, so it has the message by the time this list comes.
    terminal.submit("/skills");
    terminal.wait_for("Skills");
    terminal.press(ESC);
    hold.release();
    settle(&terminal, "Done.");
    assert_in_order(&terminal.history(), &["› Go.", "Starting.", "│ one", "› Use tabs.", "Done."]);
    assert_eq!(world.provider.requests()[1].newest(), "Use tabs.");
}

#[test]
fn esc_keeps_the_work_and_gives_back_what_was_not_sent() {
    let world = world();
    let terminal = open(&world, [shell("echo begun; sleep 600")]);
    terminal.submit("Go.");
    terminal.wait_for("│ begun");
    terminal.submit("And this.");
    terminal.wait_for("next step");
    terminal.press(ESC);
    settle(&terminal, "› And this.");
    assert_screen("interrupted", &terminal.screen());
    terminal.press("\r");
    settle(&terminal, "Done.");
    assert_in_order(&world.provider.requests()[1].text(), &["begun", "And this."]);
}

#[test]
fn keys_typed_ahead_do_not_answer_a_question() {
    let (world, hold) = (world(), Hold::default());
    let arguments = json!({
        "cmd": "touch ../outside",
        "sandbox_permissions": "require_escalated",
        "justification": "It is outside the project.",
    });
    let terminal = open(&world, [call("exec_command", arguments).held(&hold)]);
    terminal.submit("Go.");
    terminal.press("man");
    terminal.wait_for("› man");
    hold.release();
    terminal.wait_for("Run this outside the sandbox?");
    terminal.press("y days");
    assert_screen("approval", &terminal.wait_for("› many days"));
    assert!(!world.has("../outside"));

    terminal.press("\x03");
    terminal.wait_for("› y  Yes");
    terminal.press("y");
    settle(&terminal, "Done.");
    assert!(world.has("../outside"));
}

#[test]
fn a_sentence_begun_at_a_question_is_a_draft_and_a_rule_takes_a_second_step() {
    const RULES: &str = "../home/.uncut/rules/default.rules";
    let world = world();
    let arguments =
        json!({ "cmd": "touch ../outside", "sandbox_permissions": "require_escalated", "justification": "Why." });
    let terminal = open(&world, [call("exec_command", arguments)]);
    terminal.submit("Go.");
    terminal.wait_for("› y  Yes");
    terminal.press("a");
    assert_screen("lasting-rule", &terminal.wait_for("› No, go back"));
    terminal.press("lso the docs");
    terminal.wait_for("› also the docs");
    terminal.press("\r");
    terminal.wait_for("next step: also the docs");
    terminal.wait_for("› y  Yes");
    assert!(!world.has("../outside") && !world.has(RULES));

    terminal.press("a\x1b[B\r");
    settle(&terminal, "Done.");
    assert_has(&world.read(RULES), "touch");
    assert!(world.has("../outside"));
    assert_eq!(world.provider.requests()[1].newest(), "also the docs");
}

#[test]
fn an_edit_is_shown_before_it_is_refused_or_approved() {
    let world = world();
    let write = || call("write_file", json!({"path": "notes", "content": "a line\n"}));
    let terminal = start(world.uncut(&["-a", "untrusted"]).script([write(), write()]), 40, 50);
    terminal.submit("Go.");
    terminal.wait_for("› y  Yes");
    terminal.press("n");
    terminal
        .wait_until("it asks again", |screen| screen.matches("Change notes?").count() == 2 && screen.contains("› y"));
    assert!(!world.has("notes"));
    terminal.press("\r");
    settle(&terminal, "Done.");
    assert_screen("edit-approval", &terminal.history());
    assert_eq!(world.read("notes"), "a line\n");
}

#[test]
fn lines_pasted_without_brackets_are_one_draft() {
    let world = world();
    let terminal = open(&world, []);
    terminal.press("first\r\nsecond\rthird\r");
    terminal.wait_for("third");
    terminal.submit("fourth");
    settle(&terminal, "Done.");
    let requests = world.provider.requests();
    assert_eq!((requests.len(), requests[0].newest()), (1, "first\nsecond\nthird\nfourth"));
}
