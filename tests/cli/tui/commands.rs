//! The slash commands.

use uncut_testkit::*;

use super::{CTRL_O, open, settle, start};
use crate::world;

#[track_caller]
fn run(terminal: &Terminal, line: &str, shown: &str) {
    terminal.submit(line);
    settle(terminal, shown);
}

fn latest(world: &World) -> Request {
    world.provider.requests().pop().unwrap()
}

#[test]
fn each_command_has_its_screen() {
    let world = world();
    let mut terminal = start(world.uncut(&[]).script([shell("echo new > made")]), 80, 70);
    let run = |line, shown| run(&terminal, line, shown);
    run("Go.", "Done.");
    run("/diff", "made\n");
    run("/context", "Context: about");
    run("/cost", "cache hit rate");
    run("/mcp", "uncut mcp add");
    run("/undo all", "/undo takes");
    run("/undo", "Files only");
    terminal.wait_for("D made");
    terminal.press("\x1b[B\r");
    wait_until("the file is gone", || !world.has("made"));
    run("/plan", "· planning ·");
    terminal.press("\x1b[Z");
    terminal.wait_until("planning ends", |screen| !screen.contains("· planning ·"));
    run("/permissions", "Read only");
    terminal.press("Read only\r");
    terminal.wait_for("· read-only ·");
    run("/model scripted high", "scripted high ·");
    run("!echo $((6 * 7))", "│ 42");
    run("/new", "This is a new session");
    run("/help", "Ctrl-Z");
    terminal.submit("/quit");
    terminal.exits(0);
}

#[test]
fn a_review_changes_nothing_and_its_diff_is_in_the_pager() {
    let world = world();
    let terminal = open(&world, [shell("touch made"), say("One finding."), shell("touch made"), say("Fixed.")]);
    run(&terminal, "/review", "nothing to review");
    world.write("notes", "a new line\n");
    run(&terminal, "/review", "read all of the diff");
    assert_in_order(&terminal.history(), &["› Review the uncommitted", "One finding."]);
    assert!(!world.has("made"));
    run(&terminal, "Fix it.", "Fixed.");
    assert!(world.has("made"));

    terminal.press(CTRL_O);
    terminal.press("\tthe diff of\r");
    terminal.wait_for("+a new line");
}

#[test]
fn init_shows_its_request_and_compact_leaves_a_summary() {
    let world = world();
    let terminal = open(&world, [say("Written."), say("THE SUMMARY")]);
    run(&terminal, "/compact", "nothing to compact");
    run(&terminal, "/init", "Written.");
    assert_in_order(&terminal.history(), &["› Write an AGENTS.md", "Written."]);
    assert_has(latest(&world).newest(), "Write an AGENTS.md");
    run(&terminal, "/compact", "Compacted from");
    run(&terminal, "Go on.", "Done.");
    assert_has(&latest(&world).text(), "THE SUMMARY");
}

#[test]
fn a_fork_leaves_its_origin_to_be_resumed() {
    let world = world();
    let terminal = start(world.uncut(&[]).script([say("One."), say("Two."), say("Three.")]), 80, 70);
    run(&terminal, "First.", "One.");
    run(&terminal, "/fork", "This is a copy");
    run(&terminal, "In the fork.", "Two.");
    assert_has(&latest(&world).text(), "First.");

    run(&terminal, "/resume", "1/1");
    terminal.press("\r");
    terminal.wait_until("the origin is shown", |screen| screen.matches("One.").count() == 3);
    run(&terminal, "In the origin.", "Three.");
    assert_extends(&world.provider.requests()[0], &latest(&world));
    assert_lacks(&latest(&world).text(), "In the fork.");
}

#[test]
fn a_model_is_chosen_from_the_list_or_named_with_its_provider() {
    let world = world();
    let terminal = open(&world, []);
    run(&terminal, "/model", "scripted (current)");
    terminal.press("\r");
    terminal.wait_for("Reasoning effort");
    terminal.press("low\r");
    terminal.wait_for("scripted low ·");
    run(&terminal, "/model scripted gpt-6.2-sol high", "gpt-6.2-sol high ·");
    run(&terminal, "Go.", "Done.");
    assert_eq!(latest(&world).json["model"], "gpt-6.2-sol");
}

#[test]
fn a_goal_holds_until_its_check_passes() {
    let world = world();
    let terminal = open(&world, [say("Too early."), shell("touch done"), say("Now it is.")]);
    terminal.submit("/goal test -e done");
    terminal.wait_for("work goes on until this passes: test -e done");
    terminal.submit("Do it.");
    settle(&terminal, "The check passed after round 2.");
    terminal.submit("/goal");
    terminal.wait_for("There is no goal.");
}
