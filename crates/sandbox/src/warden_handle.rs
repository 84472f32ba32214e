//! A warden, as the spawner that started it holds it.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::warden::{self, platform};
use crate::{Host, Loopback, Policy};

const SHUT_DOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// All that a pipe holds.
const MAX_SAID_BYTES: usize = 64 << 10;

/// Dropping it closes the process's stdin, on which the warden kills everything and exits.
pub struct Warden {
    pub process: tokio::process::Child,
    pub control: UnixStream,
    pub loopback: Arc<Loopback>,
    /// The writable folders as it found them. While one is open, no other can get its inode.
    folders: Vec<(PathBuf, File)>,
}

impl Warden {
    pub fn start(policy: &Policy, host: Host, end_mark: Option<&Path>) -> io::Result<Self> {
        let ((control, their_control), (owner, their_owner)) = (UnixStream::pair()?, UnixStream::pair()?);
        control.set_nonblocking(true)?;
        let folders = policy.writable.iter().filter_map(|path| Some((path.clone(), File::open(path).ok()?))).collect();
        let loader_paths = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
        let process = tokio::process::Command::new(platform::own_executable()?)
            // Without "uncut" in its name, it survives `pkill -9 uncut` to clean up.
            .arg0("warden")
            .env_clear()
            .envs(loader_paths.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env(warden::ENTRY_VARIABLE, serde_json::to_string(&(policy, host, end_mark.map(Path::as_os_str)))?)
            .current_dir("/")
            .stdin(OwnedFd::from(their_owner))
            .stdout(OwnedFd::from(their_control))
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(Self { process, control, loopback: Arc::new(Loopback::new(owner)?), folders })
    }

    /// Whether a writable folder was removed and made again, as by `git switch`. The kernel's rules hold for the old one.
    pub fn is_outdated(&self) -> bool {
        let inode = |found: Metadata| (found.dev(), found.ino());
        let is_replaced = |(path, old): &(PathBuf, File)| {
            path.symlink_metadata().is_ok_and(|now| now.is_dir() && Some(inode(now)) != old.metadata().map(inode).ok())
        };
        self.folders.iter().any(is_replaced)
    }

    /// What it has said since the last call.
    pub fn take_lines(&self) -> Vec<String> {
        let mut said = Vec::with_capacity(MAX_SAID_BYTES);
        if let Some(pipe) = &self.process.stderr {
            let _ = rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut said));
        }
        String::from_utf8_lossy(&said).lines().map(str::to_owned).collect()
    }

    /// Waits a bounded time for it to end, and returns its last words.
    pub async fn end(&mut self) -> Vec<String> {
        self.loopback.hang_up();
        let _ = timeout(SHUT_DOWN_TIMEOUT, self.process.wait()).await;
        self.take_lines()
    }

    /// Puts the warden's own account of its failure, if it gave one, in place of `error`'s words.
    pub async fn explain(&mut self, error: io::Error) -> io::Error {
        match self.end().await.first() {
            Some(cause) => io::Error::new(error.kind(), format!("the sandbox could not be set up: {cause}")),
            None => error,
        }
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.loopback.hang_up();
    }
}
