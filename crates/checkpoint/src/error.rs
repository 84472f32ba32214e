//! Errors that name their file.

use std::io;
use std::path::Path;

/// Names the path in an error.
pub(crate) fn at_path<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{}: {error}", path.display()))
    }
}
