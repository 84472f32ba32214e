//! Turns signals into a descriptor that can be polled.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use libc::c_int;
use rustix::event::{PollFd, PollFlags, Timespec};

static WRITER: AtomicI32 = AtomicI32::new(-1);

/// Readable once a child has ended or this process was asked to.
pub struct Signals(PipeReader);

impl Signals {
    #[allow(unsafe_code)]
    pub fn watch() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        WRITER.store(writer.into_raw_fd(), Ordering::Relaxed);
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            // SAFETY: a zeroed `sigaction` is valid, and `note` is async-signal-safe.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = note as extern "C" fn(c_int) as libc::sighandler_t;
                action.sa_flags = libc::SA_RESTART | libc::SA_NOCLDSTOP;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
        Ok(Self(reader))
    }

    /// Takes the signals that have come, and says whether one asked this process to end.
    pub fn asked_to_end(&self) -> bool {
        let mut signals = [0; 64];
        let count = (&self.0).read(&mut signals).unwrap_or(0);
        signals[..count].iter().any(|signal| c_int::from(*signal) != libc::SIGCHLD)
    }

    /// Sleeps until the next signal, for at most `limit`.
    pub fn wait(&self, limit: Duration) {
        let limit = Timespec::try_from(limit).unwrap_or_default();
        let _ = rustix::event::poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&limit));
        self.asked_to_end();
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[allow(unsafe_code)]
extern "C" fn note(signal: c_int) {
    let byte = signal as u8;
    // SAFETY: `write` is async-signal-safe and reads one byte from a live local.
    unsafe { libc::write(WRITER.load(Ordering::Relaxed), (&raw const byte).cast(), 1) };
}

/// Whether this process was started to ignore SIGHUP, as `nohup` does it. Listening for the signal would undo that.
#[allow(unsafe_code)]
pub fn ignores_hang_ups() -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGHUP, ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Forgets ignored and blocked signals, as `nohup` leaves them, which commands would inherit.
/// SIGPIPE is ignored here, and the standard library restores it in each child.
#[allow(unsafe_code)]
pub fn reset() {
    // SAFETY: no handler is installed, numbers that are not signals only fail, and the set is
    // initialised before use.
    unsafe {
        for signal in 1..=64 {
            libc::signal(signal, if signal == libc::SIGPIPE { libc::SIG_IGN } else { libc::SIG_DFL });
        }
        let mut none: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
}
