//! Stored keys: one private file for each provider, in a folder that the sandbox hides.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::input_file;
use crate::usage;

/// Signed tokens reach a few kilobytes.
pub const MAX_KEY_BYTES: u64 = 16 << 10;
const EXTENSION: &str = "key";

/// Replaces the provider's stored key in one step, and returns its file.
pub fn store(home: &Path, provider_id: &str, key: &str) -> anyhow::Result<PathBuf> {
    let path = file(home, provider_id)
        .ok_or_else(|| usage!("to store a key, give the provider an id of letters, digits, `-`, `_` and `.`"))?;
    let key = key.trim();
    if key.is_empty() {
        return Err(usage!("the key is empty, so nothing was stored. Type it at the prompt, or pipe it in."));
    }
    if key.len() as u64 >= MAX_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(usage!("that is not a key, so nothing was stored. A key is one word of ASCII, under 16 KiB."));
    }
    let write = || -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder(home))?;
        // Made with mode 0600.
        let mut new = tempfile::NamedTempFile::new_in(folder(home))?;
        writeln!(new, "{key}")?;
        new.as_file().sync_all()?;
        new.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot store the key in {}", path.display()))?;
    Ok(path)
}

/// The provider's stored key, and its file.
pub fn load(home: &Path, provider_id: &str) -> anyhow::Result<Option<(String, PathBuf)>> {
    let Some(path) = file(home, provider_id) else { return Ok(None) };
    match input_file::read_text(&path, 1 << 20) {
        Ok(key) => Ok(Some((key.trim().to_owned(), path)).filter(|(key, _)| !key.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(usage!("cannot read {}: {error}. Run `uncut login {provider_id}` again.", path.display())),
    }
}

/// Returns whether there was a key.
pub fn remove(home: &Path, provider_id: &str) -> anyhow::Result<bool> {
    let Some(path) = file(home, provider_id) else { return Ok(false) };
    match fs::remove_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true).with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The ids that have a stored key, sorted. Some may no longer be configured.
pub fn stored(home: &Path) -> anyhow::Result<Vec<String>> {
    let entries = match fs::read_dir(folder(home)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder(home).display()))?,
    };
    let keys = entries.flatten().map(|entry| entry.path()).filter(|path| path.extension() == Some(EXTENSION.as_ref()));
    let mut ids: Vec<_> = keys.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect();
    ids.sort();
    Ok(ids)
}

pub fn folder(home: &Path) -> PathBuf {
    home.join("credentials")
}

/// `None` for an id that is no plain file name.
fn file(home: &Path, provider_id: &str) -> Option<PathBuf> {
    let is_plain = !provider_id.is_empty() && provider_id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_plain.then(|| folder(home).join(format!("{provider_id}.{EXTENSION}")))
}
