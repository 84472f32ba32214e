//! The terminal interface, through a pseudo-terminal and an emulator. `UPDATE_SCREENS=1` rewrites the snapshots.

mod cells;
mod commands;
mod control;
mod habits;
mod hosts;
mod team;
mod terminal;

use regex::Regex;
use uncut_testkit::{Invocation, Script, Terminal, World};

const ESC: &str = "\x1b";
const CTRL_D: &str = "\x04";
const CTRL_O: &str = "\x0f";
const BUSY: &str = "Esc stops";
const STATUS: &str = "context ";

fn open(world: &World, script: impl Into<Script>) -> Terminal {
    start(world.uncut(&[]).script(script), 80, 40)
}

fn start(invocation: Invocation, columns: u16, rows: u16) -> Terminal {
    let terminal = invocation.terminal(columns, rows);
    terminal.wait_for(STATUS);
    terminal
}

/// Waits until `text` is on the screen and no work is under way.
#[track_caller]
fn settle(terminal: &Terminal, text: &str) {
    terminal
        .wait_until(&format!("the work ends with {text:?}"), |screen| screen.contains(text) && !screen.contains(BUSY));
}

/// Compares with `tui/screens/NAME.txt`, apart from what depends on the clock, the version and the prompt's length.
#[track_caller]
fn assert_screen(name: &str, screen: &str) {
    let varying = [
        (r"uncut \d\S+", "uncut VERSION"),
        (r"[⠀-⣿]", "*"),
        (r"(?m)^ *ended after \d+s\n| after \d+s", ""),
        (r"\b\d+s\b", "Ns"),
        (r"context \d+%", "context N%"),
    ];
    let scrub = |text: String, (pattern, stand_in): (&str, &str)| {
        Regex::new(pattern).unwrap().replace_all(&text, stand_in).into_owned()
    };
    let screen = varying.into_iter().fold(format!("{screen}\n"), scrub);
    let path = format!("{}/tests/cli/tui/screens/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_SCREENS").is_some() {
        std::fs::write(&path, &screen).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(screen == expected, "{path} has:\n{expected}\nThe screen has:\n{screen}");
}
