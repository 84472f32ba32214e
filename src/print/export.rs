//! What leaves a session as a file or a report: masked, and as private as the session.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Only the user can read it, even if it was there before.
pub fn create(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

pub fn write_masked(path: &Path, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut create(path)?, &uncut_text::secrets::mask(text.as_bytes()))
}
