//! The files of a task: where each goes in a copy, and where it comes from.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use xxhash_rust::xxh3::Xxh3;

use crate::runner::files;

/// Trying a task by hand leaves these behind, and they are no part of it.
const LEFT_OUT: [&str; 4] = [".git", ".DS_Store", ".pytest_cache", "__pycache__"];

/// By path in the copy. A folder comes ahead of what it holds.
#[derive(Default)]
pub struct Sources(BTreeMap<PathBuf, Source>);

pub enum Source {
    Folder,
    File(PathBuf),
    Text(String),
    Link(PathBuf),
}

impl Sources {
    pub fn add(&mut self, path: impl Into<PathBuf>, source: Source) {
        self.0.insert(path.into(), source);
    }

    /// Adds all that is below `folder` to go below `place`, but for files and folders with these names.
    pub fn add_folder(&mut self, place: &Path, folder: &Path, left_out: &[&str]) -> anyhow::Result<()> {
        for source in entries(folder)? {
            let name = source.file_name().unwrap_or_default();
            if LEFT_OUT.iter().chain(left_out).any(|left_out| name == *left_out) {
                continue;
            }
            let (path, kind) = (place.join(name), source.symlink_metadata()?.file_type());
            if kind.is_dir() {
                self.add_folder(&path, &source, left_out)?;
                self.add(path, Source::Folder);
            } else if kind.is_symlink() {
                self.add(path, Source::Link(source.read_link()?));
            } else if kind.is_file() {
                self.add(path, Source::File(source));
            } else {
                bail!("{} is not a file, a folder or a symlink. Remove it.", source.display());
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether anything is at or below `path`.
    pub fn has(&self, path: &Path) -> bool {
        self.below(path).next().is_some()
    }

    /// The paths at or below `path`.
    pub fn below(&self, path: &Path) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path).filter(move |known| known.starts_with(path))
    }

    /// Writes them below `root`, over any files of the same names.
    pub fn write_out(&self, root: &Path) -> anyhow::Result<()> {
        for (path, source) in &self.0 {
            source.write_out(root, path).with_context(|| format!("cannot copy {}", path.display()))?;
        }
        Ok(())
    }

    pub fn hash(&self, hasher: &mut Xxh3) -> anyhow::Result<()> {
        for (path, source) in &self.0 {
            let mut content = Xxh3::new();
            let kind = match source {
                Source::Folder => "folder",
                Source::File(file) => {
                    let cannot = || format!("cannot read {}", file.display());
                    io::copy(&mut File::open(file).with_context(cannot)?, &mut content).with_context(cannot)?;
                    if is_executable(file)? { "program" } else { "file" }
                }
                Source::Text(text) => {
                    content.update(text.as_bytes());
                    "file"
                }
                Source::Link(target) => {
                    content.update(target.as_os_str().as_encoded_bytes());
                    "link"
                }
            };
            hasher.update(path.as_os_str().as_encoded_bytes());
            write!(hasher, "\0{kind} {:032x}", content.digest128())?;
        }
        Ok(())
    }
}

impl Source {
    fn write_out(&self, root: &Path, path: &Path) -> io::Result<()> {
        match self {
            Self::Folder if root.join(path).is_dir() => Ok(()),
            Self::Folder => fs::create_dir(files::make_room(root, path)?),
            Self::Text(text) => fs::write(files::make_room(root, path)?, text),
            Self::Link(target) => symlink(target, files::make_room(root, path)?),
            Self::File(file) => {
                // Not `fs::copy`, which may keep the time and the mode. The suite may be read-only, and the copy must not be.
                let mut copy = File::create(files::make_room(root, path)?)?;
                io::copy(&mut File::open(file)?, &mut copy)?;
                copy.set_permissions(Permissions::from_mode(if is_executable(file)? { 0o755 } else { 0o644 }))
            }
        }
    }
}

/// The paths in `folder`, sorted.
pub fn entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listed.with_context(|| format!("cannot list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    const MAX_BYTES: u64 = 16 << 20;
    uncut_config::input_file::read_text(path, MAX_BYTES).with_context(|| format!("cannot read {}", path.display()))
}

fn is_executable(file: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.permissions().mode() & 0o100 != 0)
}
