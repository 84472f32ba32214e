//! A started command, as its owner sees it.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::Winsize;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::UnixStream;

use crate::activity::{self, Activity, Target};
use crate::warden::wire;

const TERMINAL_SIZE: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

/// Dropping it kills a command that still runs. What a finished command left in the background
/// lives until [`Child::kill`] or the end of the [`Spawner`](crate::Spawner).
pub struct Child {
    socket: UnixStream,
    output: AsyncFd<OwnedFd>,
    terminal: bool,
    /// These two process ids serve only to look at the command, never to signal it.
    warden: i32,
    leader: i32,
}

impl Child {
    pub(crate) fn new(socket: UnixStream, output: AsyncFd<OwnedFd>, terminal: bool, warden: i32, leader: i32) -> Self {
        Self { socket, output, terminal, warden, leader }
    }

    /// What the command and its descendants are doing now. It blocks for some milliseconds.
    pub fn activity(&self) -> Activity {
        let terminal = self.terminal.then(|| self.output.as_fd());
        activity::observe(&Target { warden: self.warden, leader: self.leader, terminal })
    }

    pub fn has_terminal(&self) -> bool {
        self.terminal
    }

    /// The exit code, or 128 plus the signal. It is given once. `None` means that the warden died,
    /// which kills the command too. Cancel-safe.
    pub async fn wait(&self) -> Option<i32> {
        let mut code = [0];
        let read = self.socket.async_io(Interest::READABLE, || Ok(rustix::io::read(&self.socket, &mut code)?)).await;
        matches!(read, Ok(1)).then(|| code[0].into())
    }

    /// Reads output. Gives 0 once neither the command nor a descendant holds the other end. Cancel-safe.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.async_io(Interest::READABLE, |_| self.try_read(buffer)).await
    }

    /// Like [`Child::read`], but fails with `WouldBlock` if no output is waiting.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match rustix::io::read(&self.output, buffer) {
            // This is how a terminal says that its other end is closed.
            Err(Errno::IO) if self.terminal => Ok(0),
            result => Ok(result?),
        }
    }

    /// Types some of `bytes` on the command's terminal, and says how many. Cancel-safe.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let mut guard = self.output.writable().await?;
            // A hang-up counts as ready for ever, so retrying would never yield.
            if guard.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(result) = guard.try_io(|terminal| Ok(rustix::io::write(terminal, bytes)?)) {
                return result;
            }
        }
    }

    /// Sends SIGINT to the command's process group, if the command still runs.
    pub fn interrupt(&self) {
        self.order(wire::INTERRUPT);
    }

    /// The same with SIGTERM.
    pub fn terminate(&self) {
        self.order(wire::TERMINATE);
    }

    /// Kills the command's process group, whatever still writes to its output, and their descendants.
    pub fn kill(&self) {
        self.order(wire::KILL);
    }

    fn order(&self, order: u8) {
        // If the warden is gone, so is the command.
        let _ = rustix::io::write(&self.socket, &[order]);
    }
}

/// Opens a pipe or a terminal, and returns our end and the command's.
#[allow(unsafe_code)]
pub(crate) fn open_output(terminal: bool) -> io::Result<(AsyncFd<OwnedFd>, OwnedFd)> {
    let (ours, theirs) =
        if terminal { open_terminal()? } else { io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))? };
    rustix::io::ioctl_fionbio(&ours, true)?;
    let interest = if terminal { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
    // SAFETY: the `AsyncFd` owns the descriptor, which is never replaced.
    let ours = unsafe { AsyncFd::register_with_interest(ours, interest) }?;
    Ok((ours, theirs))
}

fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx")?;
    rustix::pty::grantpt(&ours)?;
    rustix::pty::unlockpt(&ours)?;
    let path = rustix::pty::ptsname(&ours, Vec::new())?;
    let theirs = rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::termios::tcsetwinsize(&theirs, TERMINAL_SIZE)?;
    Ok((ours.into(), theirs))
}
