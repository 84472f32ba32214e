//! The file system as commands see it: read-only and without devices, but for what the policy names.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::CWD;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use crate::Policy;
use crate::links::open_without_links;

pub const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
pub const SHARED_MEMORY: &str = "/dev/shm";
const NO_DEVICES: MountFlags = MountFlags::NODEV.union(MountFlags::NOSUID);

/// For a forked child: it allocates nothing.
pub fn try_out() -> io::Result<()> {
    keep_from_host()?;
    set_attributes(CWD, c"/", libc::AT_RECURSIVE, MOUNT_ATTR_NODEV)?;
    own_processes()
}

/// Returns the caches that have a layer.
pub fn arrange(policy: &Policy) -> io::Result<Vec<PathBuf>> {
    keep_from_host()?;
    for cache in &policy.caches {
        let _ = fs::create_dir_all(cache);
    }
    // Copies made now keep the rights that the originals are about to lose.
    let devices: Vec<_> = DEVICES.iter().filter_map(|path| Some((copy_of(path.as_ref()).ok()?, path))).collect();
    set_attributes(CWD, c"/", libc::AT_RECURSIVE, MOUNT_ATTR_NODEV)?;
    let is_new = |root: &Path| root.parent().is_some_and(|parent| policy.check(parent, true).is_err());
    let mut roots: Vec<_> = policy.writable.iter().filter(|root| is_new(root) && root.exists()).collect();
    roots.sort();
    let roots = roots.into_iter().map(|root| Ok((copy_of(root)?, root))).collect::<io::Result<Vec<_>>>()?;
    if policy.check("/".as_ref(), true).is_err() {
        set_attributes(CWD, c"/", libc::AT_RECURSIVE, MOUNT_ATTR_RDONLY)?;
    }
    for (copy, path) in devices {
        attach_read_only(copy, path.as_ref(), 0)?;
    }
    own_terminals()?;
    let mut layers = Vec::new();
    if Path::new(SHARED_MEMORY).is_dir() {
        for cache in &policy.caches {
            // A cache that cannot be layered stays read-only, which most tools can live with.
            if layer_over(cache).is_ok() {
                layers.push(cache.clone());
            }
        }
        if !policy.writable.iter().any(|root| root.starts_with(SHARED_MEMORY)) {
            memory_at(SHARED_MEMORY.as_ref(), c"mode=1777")?;
        }
    }
    for (copy, root) in roots {
        attach(copy, root)?;
    }
    Ok(layers)
}

/// Must be called from inside the process namespace.
pub fn own_processes() -> io::Result<()> {
    Ok(rustix::mount::mount(c"proc", c"/proc", c"proc", NO_DEVICES | MountFlags::NOEXEC | MountFlags::RDONLY, None)?)
}

fn keep_from_host() -> io::Result<()> {
    Ok(rustix::mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

fn own_terminals() -> io::Result<()> {
    if Path::new("/dev/pts").is_dir() {
        rustix::mount::mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666,mode=620")?;
        rustix::mount::mount_bind("/dev/pts/ptmx", "/dev/ptmx")?;
    }
    Ok(())
}

/// Puts a layer of memory over `cache` that takes all writes. The layer needs a path only while it is set up.
fn layer_over(cache: &Path) -> io::Result<()> {
    let lower = open_without_links(cache)?;
    memory_at(SHARED_MEMORY.as_ref(), c"mode=700")?;
    let mount = || {
        fs::create_dir(format!("{SHARED_MEMORY}/upper"))?;
        fs::create_dir(format!("{SHARED_MEMORY}/work"))?;
        let lower = lower.as_raw_fd();
        let options = CString::new(format!(
            "lowerdir=/proc/self/fd/{lower},upperdir={SHARED_MEMORY}/upper,workdir={SHARED_MEMORY}/work,userxattr,index=off,xino=off"
        ))?;
        Ok(rustix::mount::mount("overlay", cache, "overlay", NO_DEVICES, options.as_c_str())?)
    };
    let mounted = mount();
    detach(SHARED_MEMORY.as_ref())?;
    mounted
}

/// A layer remembers which names the real folder lacked. Mounting it again makes the kernel forget that.
pub fn renew_layer(cache: &Path) -> io::Result<()> {
    Ok(rustix::mount::mount_remount(cache, NO_DEVICES, "")?)
}

pub fn memory_at(path: &Path, options: &CStr) -> io::Result<()> {
    Ok(rustix::mount::mount("tmpfs", path, "tmpfs", NO_DEVICES, options)?)
}

/// A mount point can be neither renamed nor removed.
pub fn pin(path: &Path) -> io::Result<()> {
    attach(copy_of(path)?, path)
}

pub fn protect(path: &Path) -> io::Result<()> {
    attach_read_only(copy_of(path)?, path, 0)
}

/// A folder becomes empty. Anything else becomes a device that may not be opened, so that a read fails aloud.
pub fn hide(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        Ok(rustix::mount::mount("tmpfs", path, "tmpfs", NO_DEVICES | MountFlags::RDONLY, c"mode=000")?)
    } else {
        attach_read_only(copy_of("/dev/null".as_ref())?, path, MOUNT_ATTR_NODEV)
    }
}

/// Hides all of a folder but `shown`, none of which holds another.
pub fn hide_all_but(folder: &Path, shown: &[&PathBuf]) -> io::Result<()> {
    let copies: Vec<_> = shown.iter().filter_map(|path| Some((copy_of(path).ok()?, path.is_dir(), path))).collect();
    memory_at(folder, c"mode=755")?;
    for (copy, is_folder, path) in copies {
        fs::create_dir_all(path.parent().filter(|_| !is_folder).unwrap_or(path))?;
        if !is_folder {
            fs::write(path, "")?;
        }
        attach(copy, path)?;
    }
    make_read_only(folder)
}

pub fn make_read_only(mount_point: &Path) -> io::Result<()> {
    set_attributes(open_without_links(mount_point)?.as_fd(), c"", libc::AT_EMPTY_PATH, MOUNT_ATTR_RDONLY)
}

pub fn detach(path: &Path) -> io::Result<()> {
    Ok(rustix::mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)?)
}

fn copy_of(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    Ok(rustix::mount::open_tree(open_without_links(path)?, "", flags | OpenTreeFlags::AT_EMPTY_PATH)?)
}

fn attach_read_only(copy: OwnedFd, path: &Path, more: u64) -> io::Result<()> {
    set_attributes(copy.as_fd(), c"", libc::AT_EMPTY_PATH, MOUNT_ATTR_RDONLY | more)?;
    attach(copy, path)
}

fn attach(copy: OwnedFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(copy, "", open_without_links(path)?, "", flags)?)
}

#[allow(unsafe_code)]
fn set_attributes(from: BorrowedFd<'_>, path: &CStr, flags: libc::c_int, set: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the structure outlive the call, and the size is the structure's.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, from.as_raw_fd(), path.as_ptr(), flags, &change, size_of_val(&change))
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
