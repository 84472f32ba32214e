//! Resizing, suspending, and leaving the terminal as it was found.

use uncut_testkit::*;

use super::{CTRL_D, CTRL_O, ESC, STATUS, assert_screen, open, settle, start};
use crate::{assert_lines, resume, wait_until_logged, world};

fn paragraphs(count: usize) -> String {
    (1..=count).map(|number| format!("line#{number} is here.\n\n")).collect()
}

#[test]
fn resizing_loses_and_repeats_nothing() {
    let (world, hold) = (world(), Hold::default());
    let last = "This open paragraph is long enough to be wrapped again at each of the widths, line#61 .";
    let terminal = start(world.uncut(&[]).script([say(paragraphs(60) + last).held(&hold)]), 100, 24);
    terminal.submit("Go.");
    terminal.wait_for("line#61");
    for (columns, rows) in [(40, 24), (120, 12), (50, 40), (30, 14), (60, 20)] {
        terminal.resize(columns, rows);
        let drawn = terminal.bytes().len();
        terminal.wait_until("it is drawn again", |screen| terminal.bytes().len() > drawn && screen.contains("line#61"));
    }
    hold.release();
    settle(&terminal, "line#61");
    terminal.press(&"draft ".repeat(8));
    terminal.wait_for("draft draft");
    terminal.resize(100, 20);
    terminal.press("end");
    terminal.wait_for("draft end");
    let history = terminal.history();
    assert_lines(&history, "line", 1..=61);
    assert_screen("resized", &history[history.find("  line#59").unwrap()..]);
}

#[test]
fn resizing_while_a_session_is_redrawn_or_paged_repeats_nothing() {
    let world = world();
    world.exec([shell("echo printed"), say(paragraphs(3000))]).ok();
    let terminal = world.uncut(&["resume", "--last"]).terminal(80, 24);
    let sizes = std::cell::RefCell::new([(40, 20), (100, 30), (60, 12)].into_iter().cycle());
    terminal.wait_until("the past is shown", |screen| {
        let (columns, rows) = sizes.borrow_mut().next().unwrap();
        terminal.resize(columns, rows);
        screen.contains(STATUS)
    });
    terminal.press(CTRL_O);
    terminal.wait_for("┃ printed");
    terminal.resize(70, 18);
    terminal.press("qx");
    terminal.wait_for("› x");
    assert_lines(&terminal.history(), "line", 1..=3000);
    assert_eq!(terminal.history().matches(STATUS).count(), 1);
}

#[test]
fn the_smallest_terminal_does_no_harm() {
    let world = world();
    let terminal = open(&world, [shell("echo 漢字"), say("| a | b |\n|-|-|\n| 1 | 2 |")]);
    terminal.resize(3, 2);
    terminal.press("Go.\r");
    wait_until("the turn is over", || world.provider.requests().len() == 2);
    terminal.press(&format!("{CTRL_O}Gq"));
    terminal.resize(80, 24);
    terminal.press("alive");
    terminal.wait_for("› alive");
}

#[test]
fn every_way_out_restores_the_terminal() {
    let world = world();
    for keys in [CTRL_D, "\x03\x03"] {
        let mut terminal = open(&world, []);
        assert!(!terminal.is_restored());
        terminal.press(keys);
        terminal.exits(0);
        assert!(terminal.is_restored());
        assert_lacks(&terminal.screen(), STATUS);
    }
    for signal in [Signal::TERM, Signal::INT, Signal::QUIT, Signal::HUP] {
        let mut terminal = open(&world, [shell("echo begun; sleep 600")]);
        terminal.submit("Go.");
        terminal.wait_for("│ begun");
        terminal.press(CTRL_O);
        terminal.wait_for("the model saw");
        terminal.signal(signal);
        terminal.exits(128 + signal.as_raw());
        assert!(terminal.is_restored());
        assert_in_order(&terminal.screen(), &["› Go.", "│ begun", "uncut resume"]);
    }
}

#[test]
fn a_terminal_that_stops_reading_holds_up_no_key_and_no_signal() {
    for (last_key, signal) in [("x", Signal::TERM), ("x", Signal::HUP), (CTRL_D, Signal::TERM)] {
        let (world, hold) = (world(), Hold::default());
        let mut terminal = open(&world, [say("Starting.").and(shell("echo begun | tee mark; sleep 600")).held(&hold)]);
        terminal.submit("Go.");
        terminal.wait_for("Starting.");
        terminal.stop_reading();
        hold.release();
        wait_until("the command runs", || world.has_content("mark"));
        terminal.press(ESC);
        wait_until_logged(&world, "turn_ended", 1);
        terminal.press(last_key);
        terminal.signal(signal);
        terminal.exits(128 + signal.as_raw());
        assert_has(resume(&world).ok().first().result(), "begun");
    }
}

#[test]
fn ctrl_z_hands_the_terminal_to_the_shell_and_takes_it_back() {
    let world = world();
    let mut shell = world.command("sh");
    shell.args(["-mc", r#""$0"; echo suspended; read line; fg"#, env!("CARGO_BIN_EXE_uncut")]);
    let mut terminal = Terminal::open(&shell, 80, 24);
    terminal.wait_for(STATUS);
    terminal.press("draft\x1a");
    assert_lacks(&terminal.wait_for("suspended"), STATUS);
    assert!(terminal.is_restored());
    terminal.press("\r");
    terminal.wait_for("› draft");
    terminal.press(&format!("\x03{CTRL_D}"));
    terminal.exits(0);
    assert!(terminal.is_restored());
}

#[test]
fn a_key_repaints_one_row() {
    let world = world();
    let terminal = open(&world, [say(paragraphs(500))]);
    terminal.submit("Go.");
    settle(&terminal, "line#500");
    let before = terminal.bytes().len();
    terminal.press("x");
    terminal.wait_for("› x");
    let written = String::from_utf8(terminal.bytes().split_off(before)).unwrap();
    assert_eq!([written.matches("\x1b[?2026h").count(), written.matches("\x1b[2K").count()], [1, 1], "{written:?}");
}
