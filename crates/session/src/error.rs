use std::io;
use std::path::{Path, PathBuf};

use crate::interrupt::is_interrupt;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}. Check the disk's free space and the folder's permissions.", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("another uncut process is using the session in {}. Join it with `uncut attach`, wait for it to end, or fork the session.", .0.display())]
    InUse(PathBuf),
    #[error("{} is in log format {format}, which is newer than this uncut. Upgrade uncut to open it.", path.display())]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("the session has no setup yet, so no request can be made from it")]
    NoSetup,
    /// See [`Session::interruptible`](crate::Session::interruptible).
    #[error("the work on the session was interrupted")]
    Interrupted,
}

pub(crate) trait IoContext<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| {
            if is_interrupt(&cause) { Error::Interrupted } else { Error::Io { action, path: path.to_owned(), cause } }
        })
    }
}
