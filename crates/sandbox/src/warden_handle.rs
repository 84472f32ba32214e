//! A warden, as the spawner that started it holds it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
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
}

impl Warden {
    pub fn start(policy: &Policy, host: Host, end_mark: Option<&Path>) -> io::Result<Self> {
        let ((control, their_control), (owner, their_owner)) = (UnixStream::pair()?, UnixStream::pair()?);
        control.set_nonblocking(true)?;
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
        Ok(Self { process, control, loopback: Arc::new(Loopback::new(owner)?) })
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
