//! Linux: namespaces where the host allows them, then Landlock and seccomp.

mod access;
mod error;
mod guards;
mod mounts;
mod namespaces;
mod sockets;
mod syscalls;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::thread::{CapabilitySet, CapabilitySets};

use self::error::during;
use self::guards::Guards;
use self::sockets::HostSockets;
use crate::{Host, Policy};

/// What root needs to work on other users' files and to drop to another user, as installers do.
const KEPT_BY_ROOT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub struct Confinement {
    policy: Policy,
    host: Host,
    guards: Option<Guards>,
    /// A command's own terminal is in the host's folder, which the sandbox covers with a new one.
    host_terminals: Option<File>,
}

impl Confinement {
    pub fn probe() -> Host {
        if !syscalls::can_filter() {
            return Host::default();
        }
        let (version, namespaces) = (access::version(), namespaces::are_allowed());
        // Version 1 refuses every rename between folders, which most builds need. Namespaces can do without it.
        Host { landlock: if namespaces && version == 1 { 0 } else { version }, namespaces, seatbelt: false }
    }

    /// The outer warden's part, before it forks. The process must have one thread.
    pub fn prepare(policy: Policy, host: Host) -> io::Result<Self> {
        let mut confinement = Self { policy, host, guards: None, host_terminals: File::open("/dev/pts").ok() };
        let policy = &confinement.policy;
        if policy.confined && !host.can_confine() {
            return Err(io::Error::other("this host has no sandbox mechanism"));
        }
        if policy.confined && host.namespaces {
            let sockets = HostSockets::open(policy.network)?;
            namespaces::enter(policy.network).map_err(during("making namespaces"))?;
            let layers = mounts::arrange(policy).map_err(during("mounting the file system"))?;
            confinement.guards = Some(Guards::new(policy, sockets, layers).map_err(during("reserving folders"))?);
        }
        Ok(confinement)
    }

    /// The outer warden's part before each command.
    pub fn refresh(&mut self) -> io::Result<()> {
        if let Some(guards) = &mut self.guards {
            guards.refresh(&self.policy)?;
        }
        Ok(())
    }

    /// The inner warden's part. Returns the words to put ahead of each command, of which Linux needs none.
    pub fn enter(self) -> io::Result<Vec<OsString>> {
        let Self { policy, host, host_terminals, .. } = self;
        if policy.confined {
            if host.namespaces {
                mounts::own_processes().map_err(during("mounting /proc"))?;
            }
            rustix::thread::set_no_new_privs(true)?;
            if host.landlock > 0 {
                access::restrict(&policy, host, host_terminals).map_err(during("applying Landlock"))?;
            }
            drop_capabilities(&policy).map_err(during("dropping capabilities"))?;
            syscalls::restrict(&policy, host).map_err(during("applying seccomp"))?;
        }
        Ok(Vec::new())
    }

    /// The outer warden's part once every command is dead.
    pub fn clean_up(self) {
        if let Some(guards) = self.guards {
            guards.release();
        }
    }
}

/// With `no_new_privs`, no program can gain back what this process lacks.
fn drop_capabilities(policy: &Policy) -> io::Result<()> {
    let mut wanted = if rustix::process::geteuid().is_root() { KEPT_BY_ROOT } else { CapabilitySet::empty() };
    // Root would find such a folder empty rather than closed, and git would commit the loss of its files.
    let is_in_work_tree = |path: &Path| path.ancestors().any(|folder| folder.join(".git").exists());
    if policy.hidden.iter().any(|path| policy.is_in_writable_folder(path) && path.is_dir() && is_in_work_tree(path)) {
        wanted.remove(CapabilitySet::DAC_OVERRIDE);
    }
    let kept = rustix::thread::capabilities(None)?.permitted & wanted;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
