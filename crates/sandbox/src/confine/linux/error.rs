//! Errors that name the step of confinement that failed.

use std::fmt::Display;
use std::io;

/// For `map_err`.
pub fn during<E: Display>(step: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("{step}: {error}"))
}
