//! Models on the user's own machine: finding a server that runs, and setting up Ollama with a model.
//!
//! Nothing here prints or reads the terminal. Questions and progress go through an [`Operator`].

mod api;
mod choose;
mod discover;
mod download;
mod fit;
mod hub;
mod import;
mod install;
mod machine;
mod serve;
mod template;
#[cfg(test)]
mod tests;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::api::Ollama;
use crate::hub::Repo;
pub use discover::{RunningModel, RunningServer, ServerKind};
pub use fit::within_window;
pub use machine::Machine;

/// A model that Ollama has and can run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalModel {
    /// The root of the server, with no `/api`, `/v1` or final slash.
    pub base_url: String,
    /// The name to send. [`prepare_ollama`] takes it too.
    pub name: String,
    /// What to send as `num_ctx`: the trained maximum, capped by what the machine's memory suits.
    pub context_window: u64,
    pub tools: bool,
    pub thinking: bool,
    pub images: bool,
}

/// Whoever consents to downloads and watches them. Any text passed here can hold a server's own words.
#[async_trait]
pub trait Operator: Sync {
    /// Asks whether to take an action, given as a verb phrase such as "download X (3.4 GB)".
    async fn consent(&self, action: &str) -> Consent;
    fn notice(&self, text: &str);
    /// Reports on a step, which lasts until a report with another name, a notice or a question.
    fn progress(&self, step: &str, bytes: Option<Bytes>);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    /// There is nobody to ask.
    Unattended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bytes {
    pub done: u64,
    pub total: u64,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause and, where there is one, the next step.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The address or model asked for cannot work.
    Usage,
    /// A download or install was needed, and nobody agreed to it.
    NoConsent,
    Failed,
}

type Result<T> = std::result::Result<T, Error>;

/// Installs and starts Ollama and fetches a model, as far as any of that is needed.
///
/// `home` is uncut's own folder. Dropping the future at any point leaves a state that the next call goes on from.
pub async fn prepare_ollama(
    machine: &Machine,
    home: &Path,
    base_url: Option<&str>,
    model: Option<&str>,
    operator: &dyn Operator,
) -> Result<LocalModel> {
    let repo = model.map(Repo::parse).transpose()?.flatten();
    let ollama = Ollama::new(match base_url {
        Some(address) => api::root_url(address)?,
        None => machine.ollama_url()?,
    })?;
    let folder = std::path::absolute(home.join("ollama")).map_err(Error::at(home))?;
    let job = Job { machine, folder, ollama, operator };
    let installed = serve::ensure_running(&job).await?;
    match model {
        Some(name) => choose::named(&job, &installed, name, repo).await,
        None => choose::unnamed(&job, &installed).await,
    }
}

/// What every step of the set-up works with.
struct Job<'a> {
    machine: &'a Machine,
    /// Holds the private install, the logs and unfinished downloads.
    folder: PathBuf,
    ollama: Ollama,
    operator: &'a dyn Operator,
}

impl Job<'_> {
    async fn ask(&self, action: &str) -> Result<()> {
        let message = match self.operator.consent(action).await {
            Consent::Given => return Ok(()),
            Consent::Refused => format!("uncut cannot go on without consent to {action}"),
            Consent::Unattended => format!("uncut needs consent to {action}; run it again with --yes"),
        };
        Err(Error { kind: ErrorKind::NoConsent, message })
    }

    /// Keeps other runs out of `activity` until the lock is dropped or the process dies.
    fn lock(&self, activity: &str) -> Result<Lock> {
        let (path, file) = self.append_to(&format!("{activity}.lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::failed(format!("another uncut is busy with its {activity}; try again when it is done")))
            }
            Err(TryLockError::Error(error)) => Err(Error::at(&path)(error)),
        }
    }

    fn append_to(&self, name: &str) -> Result<(PathBuf, File)> {
        std::fs::create_dir_all(&self.folder).map_err(Error::at(&self.folder))?;
        let path = self.folder.join(name);
        let file = File::options().create(true).append(true).open(&path).map_err(Error::at(&path))?;
        Ok((path, file))
    }
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file is not enough while a child that is being spawned shares it.
        let _ = self.0.unlock();
    }
}

impl Error {
    fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into() }
    }

    fn failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into() }
    }

    fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::failed(format!("{}: {error}", path.display()))
    }
}

impl From<uncut_providers::http::ClientError> for Error {
    fn from(error: uncut_providers::http::ClientError) -> Self {
        Self::usage(error.to_string())
    }
}

/// A size in the decimal units that model hubs show.
fn size(bytes: u64) -> String {
    match bytes {
        1_000_000_000.. => format!("{:.1} GB", bytes as f64 / 1e9),
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    }
}
