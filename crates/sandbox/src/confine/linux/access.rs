//! Landlock. Its rules only grant, so it cannot protect or hide anything inside a writable folder.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
};

use super::mounts::{DEVICES, SHARED_MEMORY};
use crate::links::open_without_links;
use crate::{Host, Policy};

/// The newest version whose rights were looked at. Older kernels enforce the part they know.
const KNOWN: ABI = ABI::V6;

#[allow(unsafe_code)]
pub fn version() -> i32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, ASK_VERSION).max(0) as i32 }
}

pub fn restrict(policy: &Policy, host: Host, host_terminals: Option<File>) -> io::Result<()> {
    let all = AccessFs::from_all(KNOWN);
    let ruleset = Ruleset::default().handle_access(all).and_then(|ruleset| ruleset.scope(Scope::from_all(KNOWN)));
    let mut ruleset = ruleset.and_then(Ruleset::create).map_err(io::Error::other)?;
    let mut grant = |file: &dyn AsFd, rights: BitFlags<AccessFs>| {
        (&mut ruleset).add_rule(PathBeneath::new(file.as_fd(), rights)).map(drop).map_err(io::Error::other)
    };
    let mut grants = vec![(PathBuf::from("/"), AccessFs::ReadDir.into())];

    // With namespaces, mounts do the hiding.
    let hidden = if host.namespaces { Vec::new() } else { policy.hidden_now() };
    let mut readable = Vec::new();
    for top in policy.shown.iter().map(PathBuf::as_path).filter(|_| !host.namespaces).chain(["/".as_ref()]) {
        let excluded = hidden.iter().map(PathBuf::as_path).chain(["/dev".as_ref()]);
        all_but(top, &excluded.filter(|path| path.starts_with(top)).collect::<Vec<_>>(), &mut readable);
    }
    grants.extend(readable.into_iter().map(|path| (path, AccessFs::from_read(KNOWN))));

    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    grants.extend(DEVICES.iter().chain(&["/dev/ptmx", "/dev/pts"]).map(|path| (path.into(), device)));
    if let Some(terminals) = &host_terminals {
        grant(terminals, device)?;
    }

    let caches = policy.caches.iter().filter(|_| host.namespaces).cloned();
    let memory = (host.namespaces || !policy.writable.is_empty()).then(|| SHARED_MEMORY.into());
    let writable = policy.writable.iter().cloned().chain(caches).chain(memory);
    grants.extend(writable.map(|path| (path, all & !(AccessFs::MakeBlock | AccessFs::MakeChar))));

    for (path, rights) in grants {
        // What is missing or a symlink needs no rule.
        if let Ok(file) = open_without_links(&path) {
            grant(&file, if path.is_dir() { rights } else { rights & AccessFs::from_file(KNOWN) })?;
        }
    }
    match ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("the kernel does not enforce it")),
        _ => Ok(()),
    }
}

/// The fewest paths that cover `path` and none of `excluded`, whether those exist yet or not.
fn all_but(path: &Path, excluded: &[&Path], found: &mut Vec<PathBuf>) {
    if !excluded.iter().any(|excluded| excluded.starts_with(path)) {
        found.push(path.to_owned());
    } else if !excluded.contains(&path) && !path.is_symlink() {
        let Ok(entries) = fs::read_dir(path) else { return };
        for entry in entries.flatten() {
            all_but(&entry.path(), excluded, found);
        }
    }
}
