//! The start of a fork's or a sub-agent's log, which is its parent's file under another name.
//!
//! A log only grows, so its first bytes stay what they were. `inherited/N-LENGTH` is a hard link to such a file, and the
//! whole log is the first `LENGTH` bytes of each, in the order of `N`, and then the session's own.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FOLDER: &str = "inherited";

/// Files that are read as one.
#[derive(Clone, Default)]
pub(crate) struct Parts(Arc<Vec<Part>>);

struct Part {
    path: PathBuf,
    file: File,
    len: u64,
}

impl Parts {
    /// What the session in `folder` has inherited, and then `own` as it is now.
    pub fn open(folder: &Path, own: Option<&Path>) -> io::Result<Self> {
        let mut parts = Vec::new();
        for (_, len, path) in list(folder)? {
            parts.push(Part { file: File::open(&path)?, path, len });
        }
        if let Some(path) = own {
            let file = File::open(path)?;
            parts.push(Part { path: path.to_owned(), len: file.metadata()?.len(), file });
        }
        Ok(Self(parts.into()))
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|part| part.len).sum()
    }

    pub fn reader_at(&self, position: u64) -> PartsReader {
        PartsReader { parts: self.clone(), position }
    }

    /// The file that holds the byte at `offset`, and where.
    pub fn locate(&self, offset: u64) -> Option<(&Path, u64)> {
        self.part_at(offset).map(|(part, offset)| (part.path.as_path(), offset))
    }

    /// Makes all of it the inherited part of the new session in `folder`. Returns what that session's own log must start
    /// with, which ends a torn last line.
    pub fn hand_down(&self, folder: &Path) -> io::Result<&'static [u8]> {
        for (number, Part { path, len, .. }) in self.0.iter().enumerate() {
            fs::create_dir_all(folder.join(FOLDER))?;
            link_or_copy(path, &folder.join(FOLDER).join(format!("{number}-{len}")))?;
        }
        let mut last = Vec::new();
        self.reader_at(self.len().saturating_sub(1)).read_to_end(&mut last)?;
        Ok(if last.is_empty() || last == b"\n" { b"" } else { b"\n" })
    }

    fn part_at(&self, mut offset: u64) -> Option<(&Part, u64)> {
        for part in self.0.iter() {
            if offset < part.len {
                return Some((part, offset));
            }
            offset -= part.len;
        }
        None
    }
}

pub(crate) struct PartsReader {
    parts: Parts,
    position: u64,
}

impl Read for PartsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((part, offset)) = self.parts.part_at(self.position) else { return Ok(0) };
        let wanted = (part.len - offset).min(buffer.len() as u64) as usize;
        let len = part.file.read_at(&mut buffer[..wanted], offset)?;
        if len == 0 && wanted > 0 {
            return Err(io::Error::other(format!("{} has lost its end", part.path.display())));
        }
        self.position += len as u64;
        Ok(len)
    }
}

pub(crate) fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::copy(from, to).map(drop),
        linked => linked,
    }
}

/// Each part's number, length and path, in order.
fn list(folder: &Path) -> io::Result<Vec<(u32, u64, PathBuf)>> {
    let files = match fs::read_dir(folder.join(FOLDER)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?.collect::<io::Result<Vec<_>>>()?,
    };
    let parse = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let (number, len) = name.split_once('-')?;
        Some((number.parse().ok()?, len.parse().ok()?, file.path()))
    };
    let mut parts: Vec<_> = files.into_iter().filter_map(parse).collect();
    parts.sort();
    Ok(parts)
}
