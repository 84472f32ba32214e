//! The helper that is the parent of every command, so that none outlives the session.
//!
//! It is two single-threaded processes. The outer one, in [`keeper`], keeps the sandbox in place
//! until its stdin closes, and then kills everything beneath it. The inner one, in [`server`], is
//! confined and starts the commands, which inherit that. Each cleans up if the other dies.

mod end_mark;
mod keeper;
pub mod platform;
mod server;
pub(crate) mod signals;
pub mod tree;
pub mod wire;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};

use self::end_mark::EndMark;
use self::keeper::Keeper;
use self::signals::Signals;
use crate::confine::Confinement;
use crate::relay;
use crate::watch::Watch;

/// Holds the policy, the host and the file for the end mark, as JSON.
pub const ENTRY_VARIABLE: &str = "UNCUT_INTERNAL_WARDEN";

/// Runs before `main`, so that any program that links this crate can be its own warden.
#[used]
#[allow(unsafe_code)]
// SAFETY: the loader calls each entry of this section as a C function, and `enter` is one.
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = enter;

#[allow(unsafe_code)]
extern "C" fn enter() {
    if let Ok(settings) = std::env::var(ENTRY_VARIABLE) {
        let failed = run(&settings).inspect_err(report_error).is_err();
        // SAFETY: `_exit` has no preconditions. It skips the exit handlers of a program that never began.
        unsafe { libc::_exit(failed.into()) }
    }
    if let Ok(settings) = std::env::var(relay::ENTRY_VARIABLE) {
        relay::run(&settings);
        // SAFETY: as above.
        unsafe { libc::_exit(0) }
    }
}

/// The spawner reads this once the warden is gone.
fn report_error(error: &io::Error) {
    let _ = writeln!(io::stderr(), "{error}");
}

#[allow(unsafe_code)]
fn run(settings: &str) -> io::Result<()> {
    rustix::process::setsid()?;
    close_inherited_descriptors();
    signals::reset();
    platform::adopt_orphans()?;

    let null = File::options().read(true).write(true).open("/dev/null")?;
    let owner = io::stdin().as_fd().try_clone_to_owned()?;
    let control = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    drop(null);
    let (outer_watch, outer_alive) = UnixStream::pair()?;
    let (policy, host, end_mark): (_, _, Option<OsString>) = serde_json::from_str(settings)?;
    let end_mark = end_mark.and_then(|path| EndMark::prepare(path.as_ref()));
    let watch = Watch::new(&policy, host);
    let confinement = Confinement::prepare(policy, host)?;
    crate::unmap_program_pages();

    // SAFETY: `main` has not begun, so this is the only thread and the child may run any code.
    let inner = unsafe { libc::fork() };
    if inner < 0 {
        return Err(io::Error::last_os_error());
    }
    let Some(inner) = Pid::from_raw(inner) else {
        drop((owner, outer_alive, end_mark));
        return server::serve(control, outer_watch, &confinement.enter()?);
    };
    drop((control, outer_watch));

    let (signals, mut keeper) = (Signals::watch()?, Keeper::new(confinement, watch));
    let inner_ended = || !matches!(rustix::process::waitpid(Some(inner), WaitOptions::NOHANG), Ok(None));
    // The inner process is the only child, so any signal means the end, as does a hang-up.
    if !inner_ended() {
        let _ = keeper.serve_until_end(&owner, &signals, &outer_alive).inspect_err(report_error);
        drop(outer_alive);
        if !platform::ADOPTS_ORPHANS {
            // Only the inner process knows the process groups of the orphans.
            signals.wait(Duration::from_secs(1));
        }
        let _ = rustix::process::kill_process(inner, Signal::KILL);
        let _ = retry_on_intr(|| rustix::process::waitpid(Some(inner), WaitOptions::empty()));
    }
    tree::kill_all(&signals);
    keeper.take_back();
    let _ = EndMark::write_around(end_mark, || keeper.clean_up());
    Ok(())
}

/// Descriptors that leaked into the owner must not reach its commands.
#[allow(unsafe_code)]
fn close_inherited_descriptors() {
    let entries = fs::read_dir(platform::OWN_DESCRIPTORS).into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: no value in this process owns a descriptor yet. The listing's own is already closed,
        // and closing it again only fails.
        unsafe { libc::close(descriptor) };
    }
}
