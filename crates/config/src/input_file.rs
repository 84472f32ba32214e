//! Reading the files that a user hands to uncut, up to a size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::usage;

/// A text file that a person saved, in UTF-8 or in what its byte order mark says. It is an error if it is in neither.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    Ok(uncut_text::decode_exactly(&bytes)?.into_owned())
}

/// `None` if there is no such file. Any other failure is the user's to mend, and names the file.
pub(crate) fn read_if_present(path: &Path, max_bytes: u64) -> anyhow::Result<Option<String>> {
    match read_text(path, max_bytes) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(usage!("cannot read {}: {error}", path.display())),
    }
}

pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", max_bytes >> 20)));
    }
    Ok(bytes)
}
