//! The program that stands in a pipe between two stages, and tells a [`Tap`](crate::Tap) what passes.
//!
//! It is the running executable, entered before `main`. `tee` would not do: it hides from a producer such as
//! `tail -f` that the reader has gone, and it needs a file that the sandbox lets it write.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, retry_on_intr};
use rustix::stdio::{stdin, stdout};

/// Holds the stage's number, and then [`COPY`] if the tap wants the bytes too.
pub const ENTRY_VARIABLE: &str = "UNCUT_INTERNAL_RELAY";
pub const COPY: &str = "+copy";
/// Numbers that neither shells nor the usual scripts pick.
pub const TAP_DESCRIPTOR: RawFd = 187;
pub const PROGRAM_DESCRIPTOR: RawFd = 188;
/// All stages share one pipe to the tap, in which only a write of up to `PIPE_BUF` stays in one piece.
pub const MAX_COPY_BYTES: usize = libc::PIPE_BUF - MAX_HEADER_BYTES;
pub const MAX_HEADER_BYTES: usize = 64;
const CHUNK_BYTES: usize = 64 << 10;

/// The executable, as the sandbox shows it. Held open, it survives an upgrade or a rebuild.
#[cfg(target_os = "linux")]
pub fn open_program() -> Option<OwnedFd> {
    use rustix::fs::{Mode, OFlags};

    // Opening `/proc/self/exe` itself would give commands a way round the read-only mounts.
    let path = std::env::current_exe().ok()?;
    if path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)") {
        return None;
    }
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
pub fn open_program() -> Option<OwnedFd> {
    None
}

/// The program's path for a command with a tap, as a word of the shell.
pub fn program_word() -> String {
    if cfg!(target_os = "linux") {
        return format!("/proc/self/fd/{PROGRAM_DESCRIPTOR}");
    }
    let path = std::env::current_exe().unwrap_or_default();
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

/// Copies stdin to stdout until either is closed.
#[allow(unsafe_code)]
pub fn run(settings: &str) {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    // SAFETY: nothing in this process opens or closes a descriptor. If this one is not open, writes to it only fail.
    let tap = unsafe { BorrowedFd::borrow_raw(TAP_DESCRIPTOR) };
    let (stage, copies) = settings.strip_suffix(COPY).map_or((settings, false), |stage| (stage, true));
    let mut reporter = Reporter { tap, stage, copies, is_at_line_start: true };
    let mut buffer = vec![0; CHUNK_BYTES];

    while wait_for_input() {
        let Some(bytes) = read(&mut buffer) else { return };
        reporter.passed(bytes);
        if write_all(stdout(), bytes).is_err() {
            break;
        }
    }
    // The reader has gone. What is already in the pipe was printed too, and its end may be there as well.
    for _ in 0..2 {
        let mut input = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
        if rustix::event::poll(&mut input, Some(&Timespec::default())) != Ok(1) {
            break;
        }
        let Some(bytes) = read(&mut buffer) else { return };
        reporter.passed(bytes);
    }
    reporter.send("closed", &[]);
}

/// False once nothing reads the output.
fn wait_for_input() -> bool {
    let mut watched =
        [PollFd::from_borrowed_fd(stdin(), PollFlags::IN), PollFd::from_borrowed_fd(stdout(), PollFlags::empty())];
    let _ = retry_on_intr(|| rustix::event::poll(&mut watched, None));
    !watched[1].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// `None` at the end of the input.
fn read(buffer: &mut [u8]) -> Option<&[u8]> {
    let count = retry_on_intr(|| rustix::io::read(stdin(), &mut *buffer)).ok()?;
    (count > 0).then_some(&buffer[..count])
}

fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(count) => bytes = &bytes[count..],
            // Node makes the pipes that it shares non-blocking.
            Err(Errno::AGAIN | Errno::INTR) => {
                retry_on_intr(|| rustix::event::poll(&mut [PollFd::from_borrowed_fd(to, PollFlags::OUT)], None))?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

struct Reporter<'a> {
    tap: BorrowedFd<'a>,
    stage: &'a str,
    copies: bool,
    is_at_line_start: bool,
}

impl Reporter<'_> {
    fn passed(&mut self, bytes: &[u8]) {
        let Some((last, others)) = bytes.split_last() else { return };
        // A line counts when it begins, so that a last one with no line break does too.
        let lines = usize::from(self.is_at_line_start) + others.iter().filter(|byte| **byte == b'\n').count();
        self.is_at_line_start = *last == b'\n';
        if self.copies {
            for piece in bytes.chunks(MAX_COPY_BYTES) {
                self.send(&format!("copy {}", piece.len()), piece);
            }
        }
        self.send(&format!("passed {lines} {}", bytes.len()), &[]);
    }

    fn send(&self, header: &str, body: &[u8]) {
        // The pipeline must go on even if nobody listens.
        let _ = write_all(self.tap, &[format!("{} {header}\n", self.stage).as_bytes(), body].concat());
    }
}
