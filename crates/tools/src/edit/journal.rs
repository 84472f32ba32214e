//! Each step of a commit, noted before it is taken, so that the commit can be rolled back after a failure or a kill.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use uncut_sandbox::{Access, Entry, Files, Location, Policy};

pub(super) type Content = Arc<Vec<u8>>;

/// A step that may be done, half done or not begun. Paths hold no symlinks. New kinds go last.
#[derive(Serialize, Deserialize)]
pub(super) enum Intent {
    CreateFolder(OsString),
    Create {
        path: OsString,
        content: Content,
    },
    Rewrite {
        path: OsString,
        before: Content,
        after: Content,
    },
    Move {
        from: OsString,
        to: OsString,
    },
    /// A move that stands for a removal until all other steps are done.
    SetAside {
        from: OsString,
        to: OsString,
    },
    /// Every change is in place.
    Finish,
}

pub(super) struct Journal {
    intents: Vec<Intent>,
    /// Locked for as long as the commit's process lives.
    file: Option<(PathBuf, File)>,
}

impl Journal {
    /// Without a folder, it does not outlast a kill.
    pub fn create(folder: Option<&Path>) -> io::Result<Self> {
        let Some(folder) = folder else { return Ok(Self { intents: Vec::new(), file: None }) };
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path =
            folder.join(format!("{}-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(), std::process::id()));
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok(Self { intents: Vec::new(), file: Some((path, file)) })
    }

    pub fn note(&mut self, intent: Intent) -> io::Result<()> {
        let mut written = Ok(());
        if let Some((_, file)) = &mut self.file {
            written = postcard::to_stdvec(&intent).map_err(io::Error::other).and_then(|bytes| file.write_all(&bytes));
        }
        self.intents.push(intent);
        written
    }

    /// The latest step has failed without any effect.
    pub fn retract(&mut self) {
        self.intents.pop();
    }

    /// Removes what was set aside if the commit is finished, and else takes it all back. Returns the paths that could not
    /// be put back, each with the reason.
    pub fn close(self) -> Vec<String> {
        let is_finished = matches!(self.intents.last(), Some(Intent::Finish));
        let mut failures = Vec::new();
        for intent in self.intents.iter().rev() {
            match intent {
                // Renaming it took the same rights as removing it does.
                Intent::SetAside { to, .. } if is_finished => drop(locate(to).and_then(|aside| aside.remove())),
                _ if is_finished => {}
                _ => failures.extend(take_back(intent).err()),
            }
        }
        if let Some((path, _)) = &self.file {
            // One that stays is rolled back again later, which changes nothing.
            let _ = fs::remove_file(path);
        }
        failures
    }
}

/// Rolls back the edits that were killed halfway, and returns what the user should hear of that.
pub fn roll_back_killed_edits(folder: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let (Ok(mut file), mut bytes) = (File::open(&path), Vec::new()) else { continue };
        // A commit that has just ended has removed its journal.
        if file.try_lock().is_err() || !path.exists() || file.read_to_end(&mut bytes).is_err() {
            continue;
        }
        let (mut rest, mut intents) = (&bytes[..], Vec::new());
        while let Ok((intent, after)) = postcard::take_from_bytes::<Intent>(rest) {
            intents.push(intent);
            rest = after;
        }
        if let Some(first) = intents.first().filter(|_| !matches!(intents.last(), Some(Intent::Finish))) {
            warnings.push(format!("an edit that began with {} was killed, and is rolled back", first.path().display()));
        }
        let failures = Journal { intents, file: Some((path, file)) }.close();
        warnings
            .extend(failures.iter().map(|failure| format!("check this file, which could not be put back: {failure}")));
    }
    warnings
}

impl Intent {
    fn path(&self) -> &Path {
        match self {
            Self::CreateFolder(path) | Self::Create { path, .. } | Self::Rewrite { path, .. } => path.as_ref(),
            Self::Move { from, .. } | Self::SetAside { from, .. } => from.as_ref(),
            Self::Finish => Path::new(""),
        }
    }
}

/// Leaves alone whatever someone else has changed since.
fn take_back(intent: &Intent) -> Result<(), String> {
    let changed_since = || Err(io::Error::other("something else has changed it since"));
    let attempt = || match intent {
        Intent::CreateFolder(path) => match locate(path)?.remove() {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        },
        Intent::Create { path, content } if content.starts_with(&read(path)?) => locate(path)?.remove(),
        Intent::Create { .. } => changed_since(),
        Intent::Rewrite { path, before, after } => {
            let now = read(path)?;
            let written = now.iter().zip(after.iter()).take_while(|(now, after)| now == after).count();
            let is_ours = now == **after || now[written..] == *before.get(written..).unwrap_or_default();
            match is_ours {
                _ if now == **before => Ok(()),
                true => overwrite(&locate(path)?.open(Access::Write)?, before),
                false => changed_since(),
            }
        }
        Intent::Move { from, to } | Intent::SetAside { from, to } => {
            let (from, to) = (locate(from)?, locate(to)?);
            if from.entry()? == Entry::Missing { to.rename(&from) } else { Ok(()) }
        }
        Intent::Finish => Ok(()),
    };
    match attempt() {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(format!("{} ({error})", intent.path().display())),
        _ => Ok(()),
    }
}

/// Truncates last, so that the old content's blocks are still there if the disk fills.
pub(super) fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}

fn read(path: &OsStr) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    locate(path)?.open(Access::Read)?.read_to_end(&mut content).map(|_| content)
}

/// The sandbox admitted the path for the commit, so it must still lead to the same place.
fn locate(path: &OsStr) -> io::Result<Location> {
    let location = Files::new("/", Arc::new(Policy::unconfined())).locate_link(path.as_ref(), Access::Write)?;
    if location.path() == path { Ok(location) } else { Err(io::Error::other("a symlink has replaced its folder")) }
}
