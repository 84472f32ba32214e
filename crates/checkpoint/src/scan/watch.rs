//! Learning from the kernel which paths have changed, so that the rest need no look.

#[cfg(target_os = "linux")]
pub(crate) use linux::Watcher;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::Watcher;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::sync::{Mutex, PoisonError};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use crate::scope::Scope;

    /// NFS, SMB in three versions, FUSE, 9P, Ceph, Lustre, AFS and VirtualBox. Other machines' changes cause no events.
    const SHARED_FILE_SYSTEMS: [u32; 10] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x6573_5546,
        0x0102_1997,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x5346_414f,
        0x786f_4256,
    ];
    const EVENTS: WatchFlags = WatchFlags::ALL_EVENTS
        .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
        .union(WatchFlags::ONLYDIR)
        .union(WatchFlags::DONT_FOLLOW)
        .union(WatchFlags::EXCL_UNLINK);

    pub struct Watcher {
        events: OwnedFd,
        folders: Mutex<HashMap<i32, PathBuf>>,
        /// The user's limit of watches was reached.
        lacks_a_folder: AtomicBool,
    }

    impl Watcher {
        /// `None` where events cannot be had or relied on.
        pub fn new(scope: &Scope) -> Option<Self> {
            let is_shared = |root: &PathBuf| {
                rustix::fs::statfs(root).is_ok_and(|it| SHARED_FILE_SYSTEMS.contains(&(it.f_type as u32)))
            };
            if scope.roots().any(is_shared) {
                return None;
            }
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, folders: Mutex::default(), lacks_a_folder: AtomicBool::new(false) })
        }

        pub fn add(&self, folder: &Path) {
            match inotify::add_watch(&self.events, folder, EVENTS) {
                Ok(id) => drop(self.folders.lock().unwrap_or_else(PoisonError::into_inner).insert(id, folder.into())),
                // The folder that holds it tells when that changes.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => self.lacks_a_folder.store(true, Relaxed),
            }
        }

        pub fn is_complete(&self) -> bool {
            !self.lacks_a_folder.load(Relaxed)
        }

        /// The paths at which something has happened since the last call. `None` if events were lost.
        pub fn take_paths(&mut self) -> Option<Vec<PathBuf>> {
            let folders = self.folders.get_mut().unwrap_or_else(PoisonError::into_inner);
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let (mut reader, mut paths) = (inotify::Reader::new(&self.events, &mut buffer), Vec::new());
            loop {
                match reader.next() {
                    Err(Errno::AGAIN) => return Some(paths),
                    Err(Errno::INTR) => {}
                    Err(_) => return None,
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => return None,
                    Ok(event) if event.events().contains(ReadFlags::IGNORED) => drop(folders.remove(&event.wd())),
                    Ok(event) => paths.extend(folders.get(&event.wd()).map(|folder| match event.file_name() {
                        Some(name) => folder.join(OsStr::from_bytes(name.to_bytes())),
                        None => folder.clone(),
                    })),
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::path::{Path, PathBuf};

    use crate::scope::Scope;

    pub enum Watcher {}

    impl Watcher {
        pub fn new(_: &Scope) -> Option<Self> {
            None
        }

        pub fn add(&self, _: &Path) {}

        pub fn is_complete(&self) -> bool {
            false
        }

        pub fn take_paths(&mut self) -> Option<Vec<PathBuf>> {
            None
        }
    }
}
