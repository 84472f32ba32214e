//! Private mounts, processes, IPC and network.

use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io, mem};

use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions};
use rustix::thread::CapabilitySet;

use super::mounts;

const PROBE_STACK_BYTES: usize = 64 << 10;

/// Root does without a user namespace, in which other users' files would be out of its reach.
fn flags() -> libc::c_int {
    let needed = CapabilitySet::SYS_ADMIN | CapabilitySet::NET_ADMIN;
    let privileged = rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(needed));
    libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | if privileged { 0 } else { libc::CLONE_NEWUSER }
}

/// Tries the steps that hosts forbid in a child, since a namespace cannot be left again.
///
/// This is on the way to the first request. The child shares our memory, so none is copied, and it answers through that
/// memory, so we do not wait for its namespaces to be taken down.
#[allow(unsafe_code)]
pub fn are_allowed() -> bool {
    extern "C" fn try_out(works: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the parent's thread keeps the value alive, and is suspended until this child ends.
        unsafe { &*works.cast::<AtomicBool>() }.store(mounts::try_out().is_ok(), Ordering::Release);
        0
    }
    // An IPC namespace is slow to take down, and no host forbids it alone.
    let flags = flags() & !libc::CLONE_NEWIPC | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let (works, mut stack) = (AtomicBool::new(false), Vec::<u128>::with_capacity(PROBE_STACK_BYTES / 16));
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    // SAFETY: the child has a stack of its own, makes system calls only, and ends before this call returns.
    let child = unsafe { libc::clone(try_out, top.cast(), flags, (&raw const works).cast_mut().cast()) };
    let Some(child) = Pid::from_raw(child.max(0)) else { return false };
    let reap = move || retry_on_intr(|| rustix::process::waitpid(Some(child), WaitOptions::empty()));
    // Without the thread, the ended child is only listed until this process ends.
    let _ = std::thread::Builder::new().spawn(reap);
    works.load(Ordering::Acquire)
}

/// The next child of this process is the first of the new process namespace.
#[allow(unsafe_code)]
pub fn enter(keeps_network: bool) -> io::Result<()> {
    let flags = flags() | if keeps_network { 0 } else { libc::CLONE_NEWNET };
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    // SAFETY: the table of descriptors is not among what is unshared.
    if unsafe { libc::unshare(flags) } != 0 {
        return Err(io::Error::last_os_error());
    }
    if flags & libc::CLONE_NEWUSER != 0 {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    if keeps_network { Ok(()) } else { raise_loopback() }
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: a zeroed `ifreq` is valid, and is what this request reads.
    let result = unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
