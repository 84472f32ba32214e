//! A program on a pseudo-terminal, seen through a terminal emulator.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::Pty;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Action, LocalModes, tcflow, tcgetattr};

use crate::checks::WAIT_LIMIT;

const SCROLLBACK_ROWS: usize = 100_000;
const BEGIN_FRAME: &[u8] = b"\x1b[?2026h";
const END_FRAME: &[u8] = b"\x1b[?2026l";

/// Dropping it kills the program.
pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    seen: Arc<Mutex<Seen>>,
    reader: JoinHandle<()>,
}

struct Seen {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of `bytes` the emulator has. The rest are an unfinished synchronised update.
    shown: usize,
}

impl Seen {
    fn receive(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        let held = &self.bytes[self.shown..];
        let last = |mark: &[u8]| held.windows(mark.len()).rposition(|window| window == mark);
        let ready = last(BEGIN_FRAME).filter(|&begin| Some(begin) > last(END_FRAME)).unwrap_or(held.len());
        self.emulator.process(&held[..ready]);
        self.shown += ready;
    }
}

impl Terminal {
    /// Runs `command`'s program with its arguments and folder, and only the variables that were set on it.
    pub fn open(command: &Command, columns: u16, rows: u16) -> Self {
        let (pty, device) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(rows, columns)).unwrap();
        let child = pty_process::blocking::Command::new(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().expect("the command has no folder"))
            .env_clear()
            .env("TERM", "xterm-256color")
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .spawn(device)
            .unwrap();
        let emulator = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), SCROLLBACK_ROWS);
        let (pty, seen) = (Arc::new(pty), Arc::new(Mutex::new(Seen { emulator, bytes: Vec::new(), shown: 0 })));
        let (source, sink) = (pty.clone(), seen.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = (&*source).read(&mut buffer) {
                sink.lock().unwrap().receive(&buffer[..count]);
            }
        });
        Self { pty, child, seen, reader }
    }

    /// Types all of `keys` at once: `\r` is Enter, `\x1b` Esc, `\x03` Ctrl-C, `\x1b[A` Up.
    /// An Enter amid other keys counts as pasted, so send a message with [`Terminal::submit`].
    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn paste(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// Types a line that fits on one row, waits until the cursor is after it, and presses Enter.
    #[track_caller]
    pub fn submit(&self, line: &str) {
        self.press(line);
        self.wait_until(&format!("{line:?} is typed"), |_| self.before_cursor().ends_with(line));
        self.press("\r");
    }

    /// As in xterm, rows are not wrapped again, and the cursor's row stays on the screen.
    pub fn resize(&self, columns: u16, rows: u16) {
        let mut seen = self.seen();
        seen.emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    /// From now on every write to the terminal blocks, as when a connection hangs.
    pub fn stop_reading(&self) {
        let name = rustix::pty::ptsname(&*self.pty, Vec::new()).unwrap();
        let device = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        tcflow(device, Action::OOff).unwrap();
    }

    /// The visible rows, without trailing spaces or trailing empty rows.
    pub fn screen(&self) -> String {
        let seen = self.seen();
        join(seen.emulator.screen().rows(0, u16::MAX))
    }

    /// The scrollback and then the screen.
    pub fn history(&self) -> String {
        let mut screen = self.emulated();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        join(rows.into_iter().chain(screen.rows(0, u16::MAX)))
    }

    /// For colours, modes and the cursor.
    fn emulated(&self) -> vt100::Screen {
        self.seen().emulator.screen().clone()
    }

    /// The cursor's row, up to the cursor.
    fn before_cursor(&self) -> String {
        let seen = self.seen();
        let (row, column) = seen.emulator.screen().cursor_position();
        seen.emulator.screen().contents_between(row, 0, row, column)
    }

    /// All that the program has written.
    pub fn bytes(&self) -> Vec<u8> {
        self.seen().bytes.clone()
    }

    /// Returns the screen that has `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(&format!("the screen has {text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + WAIT_LIMIT;
        loop {
            let screen = self.screen();
            if holds(&screen) {
                return screen;
            }
            assert!(Instant::now() < deadline, "gave up waiting until {what}. The screen:\n{screen}");
            std::thread::sleep(Duration::from_micros(250));
        }
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let (cooked, screen) = (LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG, self.emulated());
        tcgetattr(&*self.pty).unwrap().local_modes.contains(cooked)
            && !(screen.hide_cursor() || screen.alternate_screen() || screen.bracketed_paste())
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the end, and for all the output. Death by a signal is the negative of its number.
    #[track_caller]
    pub fn exits(&mut self, expected: i32) {
        self.wait_until("the program ends", |_| self.reader.is_finished());
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        assert!(code == expected, "exit {code}, not {expected}. The screen:\n{}", self.screen());
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn join(rows: impl Iterator<Item = String>) -> String {
    rows.map(|row| format!("{}\n", row.trim_end())).collect::<String>().trim_end().to_owned()
}
