//! The state that the steps of one set-up share.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use crate::api::Ollama;
use crate::error::{Error, ErrorKind, Result};
use crate::machine::Machine;
use crate::operator::{Consent, Operator};

pub(crate) struct Job<'a> {
    pub machine: &'a Machine,
    /// Holds the private install, the logs and unfinished downloads.
    pub folder: PathBuf,
    pub ollama: Ollama,
    pub operator: &'a dyn Operator,
}

impl Job<'_> {
    pub(crate) async fn ask(&self, action: &str) -> Result<()> {
        let message = match self.operator.consent(action).await {
            Consent::Given => return Ok(()),
            Consent::Refused => format!("uncut cannot go on without consent to {action}"),
            Consent::Unattended => format!("uncut needs consent to {action}; run it again with --yes"),
        };
        Err(Error { kind: ErrorKind::NoConsent, message })
    }

    /// Keeps other runs out of `activity` until the lock is dropped or the process dies.
    pub(crate) fn lock(&self, activity: &str) -> Result<Lock> {
        let (path, file) = self.append_to(&format!("{activity}.lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::failed(format!("another uncut is busy with its {activity}; try again when it is done")))
            }
            Err(TryLockError::Error(error)) => Err(Error::at(&path)(error)),
        }
    }

    pub(crate) fn append_to(&self, name: &str) -> Result<(PathBuf, File)> {
        std::fs::create_dir_all(&self.folder).map_err(Error::at(&self.folder))?;
        let path = self.folder.join(name);
        let file = File::options().create(true).append(true).open(&path).map_err(Error::at(&path))?;
        Ok((path, file))
    }
}

pub(crate) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file is not enough while a child that is being spawned shares it.
        let _ = self.0.unlock();
    }
}
