//! Downloading one file, so that an interrupted download goes on and a damaged one is caught.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::RANGE;
use reqwest::{RequestBuilder, StatusCode};
use ring::digest::{Context, SHA256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use uncut_providers::describe_error;

use crate::error::{Error, Result};
use crate::fetch::STALL_TIMEOUT;
use crate::hub::{self, Hub, RemoteFile, Repo};
use crate::operator::{Bytes, Operator};

/// Attempts in a row that may bring no new byte.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct Downloaded {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
}

enum Failure {
    Retryable(String),
    Fatal(Error),
}

pub(crate) async fn download(
    hub: &Hub<'_>,
    repo: &Repo,
    remote: &RemoteFile,
    folder: &Path,
    operator: &dyn Operator,
) -> Result<Downloaded> {
    let (name, path) = (&remote.path, folder.join(&remote.path));
    let mut part = PartialFile::open(&path, remote, operator).await.map_err(Error::at(&path))?;
    let (mut furthest, mut failures) = (part.length, 0);
    while part.length < remote.size {
        let reason = match part.extend(hub.file(repo, remote)).await {
            Ok(()) => break,
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Retryable(reason)) => reason,
        };
        failures = if part.length > furthest { 0 } else { failures + 1 };
        furthest = furthest.max(part.length);
        if failures == ATTEMPTS {
            return Err(Error::failed(format!("cannot download {name}: {reason}. Run uncut again to resume")));
        }
        sleep(PAUSE * failures * failures).await;
    }
    part.file.flush().await.map_err(Error::at(&path))?;

    let sha256: String = part.hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    if remote.lfs.as_ref().is_some_and(|lfs| !lfs.sha256.eq_ignore_ascii_case(&sha256)) {
        std::fs::remove_file(&path).map_err(Error::at(&path))?;
        return Err(Error::failed(format!("{name} does not match its SHA-256 and was removed. Run uncut again")));
    }
    Ok(Downloaded { name: name.clone(), path, sha256 })
}

/// As much of a file as has arrived.
struct PartialFile<'a> {
    path: &'a Path,
    remote: &'a RemoteFile,
    operator: &'a dyn Operator,
    file: File,
    length: u64,
    hash: Context,
}

impl<'a> PartialFile<'a> {
    async fn open(path: &'a Path, remote: &'a RemoteFile, operator: &'a dyn Operator) -> std::io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path).await?;
        // What an earlier run left is kept only if a checksum can verify it.
        if remote.lfs.is_none() || file.metadata().await?.len() > remote.size {
            file.set_len(0).await?;
        }
        let mut part = Self { path, remote, operator, file, length: 0, hash: Context::new(&SHA256) };
        let mut chunk = Vec::with_capacity(1 << 20);
        while part.file.read_buf(&mut chunk).await? > 0 {
            part.count("Checking", &chunk);
            chunk.clear();
        }
        Ok(part)
    }

    async fn extend(&mut self, mut request: RequestBuilder) -> std::result::Result<(), Failure> {
        let (name, path) = (&self.remote.path, self.path);
        let stalled = |_| Failure::Retryable(format!("nothing arrived for {} seconds", STALL_TIMEOUT.as_secs()));
        let broken = |error| Failure::Retryable(describe_error(error));
        let disk = |error| Failure::Fatal(Error::at(path)(error));
        if self.length > 0 {
            request = request.header(RANGE, format!("bytes={}-", self.length));
        }
        let mut response = timeout(STALL_TIMEOUT, request.send()).await.map_err(stalled)?.map_err(broken)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            // A server may ignore the range and send it all.
            StatusCode::OK => {
                self.file.set_len(0).await.map_err(disk)?;
                (self.length, self.hash) = (0, Context::new(&SHA256));
            }
            status if hub::is_refusal(status) => {
                return Err(Failure::Fatal(Error::failed(format!(
                    "cannot download {name}: {status}. For a gated model, accept its terms and set HF_TOKEN"
                ))));
            }
            status => {
                hub::wait_out_rate_limit(&response, self.operator).await;
                return Err(Failure::Retryable(status.to_string()));
            }
        }
        while let Some(chunk) = timeout(STALL_TIMEOUT, response.chunk()).await.map_err(stalled)?.map_err(broken)? {
            if chunk.len() as u64 > self.remote.size - self.length {
                return Err(Failure::Fatal(Error::failed(format!("{name} is larger than its repository says"))));
            }
            self.file.write_all(&chunk).await.map_err(disk)?;
            self.count("Downloading", &chunk);
        }
        if self.length < self.remote.size {
            return Err(Failure::Retryable("it ended early".to_owned()));
        }
        Ok(())
    }

    fn count(&mut self, verb: &str, chunk: &[u8]) {
        self.hash.update(chunk);
        self.length += chunk.len() as u64;
        let bytes = Bytes { done: self.length, total: self.remote.size };
        self.operator.progress(&format!("{verb} {}", self.remote.path), Some(bytes));
    }
}
