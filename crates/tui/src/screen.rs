//! The inline renderer. Finished rows are printed once and belong to the terminal from then on. Below them is a live
//! region, of which only the changed rows are painted again.
//!
//! All moves are relative, so the terminal is never asked where its cursor is.

use std::io;

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::termios::tcgetwinsize;

use crate::terminal_writer::TerminalWriter;
use crate::text::{Line, View};

/// Saves the title, and turns on reports of focus, bracketed paste, and the kitty protocol's first level, which tells
/// Shift-Enter from Enter.
const TAKE: &str = "\x1b[22;2t\x1b[?1004h\x1b[?2004h\x1b[>1u";
const GIVE_BACK: &str = "\x1b]2;\x07\x1b[23;2t\x1b[?1004l\x1b[<u\x1b[?2004l\x1b[?25h";
const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?25l";
const END_FRAME: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const ENTER_ALTERNATE: &str = "\x1b[?1049h\x1b[H";
const LEAVE_ALTERNATE: &str = "\x1b[?1049l";
const ERASE_ROW: &str = "\x1b[2K";
/// From the second column, because tmux copies the screen to its history when it is erased from the top left.
const ERASE_DOWN: &str = "\x1b[2K\x1b[C\x1b[J\r";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn of_terminal() -> Self {
        match tcgetwinsize(io::stdout()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Self { width: size.ws_col.into(), height: size.ws_row.into() }
            }
            _ => Self { width: 80, height: 24 },
        }
    }
}

#[derive(Default)]
pub struct Frame {
    pub finished: Vec<Line>,
    /// Without a cursor, the terminal's waits at the top left, where it finds the region again after any resize.
    pub live: View,
    /// On the alternate screen, which leaves no trace in the scrollback.
    pub full_screen: bool,
    pub title: String,
    /// Such as a bell, which draw nothing.
    pub sequences: String,
}

/// Dropping it restores the terminal.
pub struct Screen {
    writer: TerminalWriter,
    shown: View,
    title: String,
    size: Size,
    stale: bool,
    alternate: bool,
    held: bool,
    colour: bool,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut screen = Self {
            writer: TerminalWriter::start()?,
            shown: View::default(),
            title: String::new(),
            size: Size::of_terminal(),
            stale: true,
            alternate: false,
            held: false,
            colour,
        };
        screen.take()?;
        Ok(screen)
    }

    pub fn take(&mut self) -> io::Result<()> {
        enable_raw_mode()?;
        (self.held, self.stale, self.title) = (true, true, String::new());
        self.writer.write(TAKE.into());
        Ok(())
    }

    /// Erases the live region and leaves the terminal as a shell expects it. `flush` before another program writes.
    pub fn give_back(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.held) {
            return Ok(());
        }
        let mut out = self.go_to_top(Size::of_terminal()) + ERASE_DOWN;
        if std::mem::take(&mut self.alternate) {
            out += LEAVE_ALTERNATE;
        }
        self.shown = View::default();
        self.writer.write(out + GIVE_BACK);
        disable_raw_mode()
    }

    /// Whether the terminal has yet to take some of what was drawn.
    pub fn is_busy(&self) -> bool {
        self.writer.is_busy()
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().await
    }

    pub fn invalidate(&mut self) {
        self.stale = true;
    }

    pub fn draw(&mut self, Frame { finished, live, full_screen, title, sequences }: Frame, size: Size) {
        let mut out = sequences;
        if title != self.title {
            out += &format!("\x1b]2;{title}\x07");
            self.title = title;
        }
        let afresh = self.stale || size != self.size || !finished.is_empty() || full_screen != self.alternate;
        if !afresh && live == self.shown && out.is_empty() {
            return;
        }
        out += BEGIN_FRAME;
        out += &self.go_to_top(size);
        if afresh {
            out += ERASE_DOWN;
            self.shown.lines.clear();
        }
        if self.alternate && !full_screen {
            out += LEAVE_ALTERNATE;
        }
        for line in &finished {
            self.encode(line, &mut out);
            out += "\r\n";
        }
        if full_screen && !self.alternate {
            out += ENTER_ALTERNATE;
        }
        self.paint(&live, &mut out);
        (self.shown, self.size, self.stale, self.alternate) = (live, size, false, full_screen);
        self.writer.write(out + END_FRAME);
    }

    /// Wrapping is off, so a terminal that finds a character wider than we do cannot shift the rows.
    fn paint(&self, live: &View, out: &mut String) {
        *out += WRAP_OFF;
        for (index, line) in live.lines.iter().enumerate() {
            if index > 0 {
                *out += "\r\n";
            }
            if self.shown.lines.get(index) != Some(line) {
                *out += ERASE_ROW;
                self.encode(line, out);
            }
        }
        let mut row = live.lines.len().saturating_sub(1);
        if self.shown.lines.len() > row + 1 {
            *out += "\r\n";
            *out += ERASE_DOWN;
            row += 1;
        }
        let (cursor_row, column) = live.cursor.unwrap_or_default();
        *out += &format!("{WRAP_ON}{}\x1b[{}G", up(row.saturating_sub(cursor_row)), column + 1);
        if live.cursor.is_some() {
            *out += SHOW_CURSOR;
        }
    }

    /// A terminal that has become narrower has wrapped the rows above the cursor again.
    fn go_to_top(&self, size: Size) -> String {
        if self.alternate {
            return "\x1b[H".into();
        }
        let (row, column) = self.shown.cursor.unwrap_or_default();
        let above = self.shown.lines.iter().take(row).map(|line| line.wrap_anywhere(size.width).len()).sum::<usize>();
        let before = self.shown.lines.get(row).map_or(0, |line| column.min(line.width().saturating_sub(1)));
        format!("\r{}", up(above + before / size.width))
    }

    fn encode(&self, line: &Line, out: &mut String) {
        for span in &line.spans {
            let style = if self.colour { span.style } else { span.style.fg_color(None).bg_color(None) };
            *out += &format!("{style}{}{style:#}", span.text());
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.give_back();
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
