//! What a running command is doing, as far as the kernel tells.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::termios::LocalModes;

#[cfg(target_os = "linux")]
pub(crate) use linux::observe;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::observe;

/// The state of a command's processes at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Activity {
    /// The TCP ports that they listen on.
    pub ports: BTreeSet<u16>,
    /// One of them has asked to hear of changes to files.
    pub watches_files: bool,
    /// Some process runs beside those that listen or watch, as `sleep` does in `server & sleep 3; curl …`.
    pub has_other_work: bool,
    /// One of them is blocked on reading the command's terminal. `None` if the system does not tell.
    pub reads_terminal: Option<bool>,
    /// The processor time that they have used so far.
    pub cpu_time: Duration,
}

/// How to find a command's processes.
pub(crate) struct Target<'a> {
    /// The warden that started it.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has process namespaces"))]
    pub warden: i32,
    /// Its first process, and so its group, as numbered inside the sandbox.
    pub leader: i32,
    /// Our end of its terminal, if it has one.
    pub terminal: Option<BorrowedFd<'a>>,
}

/// For when the kernel does not say who reads a terminal. Line editors and password prompts switch these modes off.
fn guess_from_modes(terminal: BorrowedFd<'_>) -> Option<bool> {
    let modes = rustix::termios::tcgetattr(terminal).ok()?.local_modes;
    (!modes.contains(LocalModes::ICANON | LocalModes::ECHO)).then_some(true)
}
