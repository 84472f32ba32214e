//! Writing to stdout and stderr. Text from models, tools and files never acts on a terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use uncut_text::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

pub fn error(text: &str) {
    say(RED, &format!("error: {text}"));
}

pub fn warn(text: &str) {
    say(YELLOW, &format!("warning: {text}"));
}

pub fn warn_all(warnings: &[String]) {
    for warning in warnings {
        warn(warning);
    }
}

/// Writes a line to stderr. A closed stderr is no reason to stop work.
pub fn say(style: Style, text: &str) {
    let _ = anstream::stderr().write_all(format!("{style}{}{style:#}\n", printable(text)).as_bytes());
}

/// Writes a line to stdout: exactly, unless that is a terminal.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    unless_reader_left(writeln!(stdout, "{text}").and_then(|()| stdout.flush()))
}

/// A closed pipe is not an error.
pub fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
