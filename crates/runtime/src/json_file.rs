//! Small JSON files that are read and replaced whole.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}

/// A reader sees the old file or the new one, even after a kill.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_beside(path, value)?.persist(path)?;
    Ok(())
}

/// The same, even after a loss of power.
pub fn save_synced(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let new = write_beside(path, value)?;
    new.as_file().sync_data()?;
    new.persist(path)?;
    Ok(())
}

fn write_beside(path: &Path, value: &impl Serialize) -> io::Result<NamedTempFile> {
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    new.write_all(&serde_json::to_vec(value)?)?;
    Ok(new)
}
