//! Carrying out staged steps on disk, and taking them back if one fails.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_protocol::ToolError;
use uncut_sandbox::{Access, Location};

/// An edit holds the file in memory, before and after.
pub(super) const MAX_FILE_BYTES: usize = 32 << 20;

pub(super) type Content = Arc<Vec<u8>>;

pub(super) struct Step {
    /// As the model wrote it.
    pub name: PathBuf,
    pub location: Location,
    pub action: Action,
}

pub(super) enum Action {
    Create(Content),
    Rewrite { before: Content, after: Content },
    Remove,
    MoveTo(Location),
}

/// Something that was done, with what it takes to undo it.
enum Done<'a> {
    Created(Location),
    Rewrote { location: &'a Location, before: &'a [u8] },
    Moved { from: &'a Location, to: &'a Location },
    SetAside { from: &'a Location, aside: Location },
}

pub(super) fn all_or_nothing(steps: &[Step]) -> Result<(), ToolError> {
    let mut journal = Vec::new();
    for step in steps {
        if let Err(error) = perform(step, &mut journal) {
            return Err(ToolError(format!("Cannot {}: {error}.\n{}", describe(step), roll_back(&journal))));
        }
    }
    for done in journal {
        if let Done::SetAside { aside, .. } = done {
            // Renaming it took the same rights as removing it does, and every change is in place by now.
            _ = aside.remove();
        }
    }
    Ok(())
}

fn describe(step: &Step) -> String {
    let name = step.name.display();
    match &step.action {
        Action::Create(_) | Action::Rewrite { .. } => format!("write {name}"),
        Action::Remove => format!("delete {name}"),
        Action::MoveTo(target) => format!("move {name} to {}", target.path().display()),
    }
}

fn perform<'a>(step: &'a Step, journal: &mut Vec<Done<'a>>) -> io::Result<()> {
    let location = &step.location;
    match &step.action {
        Action::Create(content) => create(location, journal)?.write_all(content)?,
        Action::Rewrite { before, after } => {
            let file = location.open(Access::Write)?;
            if read_whole(&file)? != **before {
                return Err(io::Error::other("something else changed it just now. Read what it holds now"));
            }
            journal.push(Done::Rewrote { location, before });
            overwrite(&file, after)?;
        }
        Action::Remove => journal.push(Done::SetAside { from: location, aside: location.set_aside()? }),
        Action::MoveTo(target) => {
            target.create_folders(&mut |folder| journal.push(Done::Created(folder)))?;
            match location.rename(target) {
                Ok(()) => journal.push(Done::Moved { from: location, to: target }),
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    let mut source = location.open(Access::Read)?;
                    let mut copy = create(target, journal)?;
                    copy.set_permissions(source.metadata()?.permissions())?;
                    io::copy(&mut source, &mut copy)?;
                    journal.push(Done::SetAside { from: location, aside: location.set_aside()? });
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

fn create(location: &Location, journal: &mut Vec<Done>) -> io::Result<File> {
    location.create_folders(&mut |folder| journal.push(Done::Created(folder)))?;
    let file = location.create()?;
    journal.push(Done::Created(location.clone()));
    Ok(file)
}

/// Truncates last, so that the old content's blocks are still there if the disk fills.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}

/// Returns a sentence on the state that the files are left in.
fn roll_back(journal: &[Done]) -> String {
    let failures: Vec<_> = journal
        .iter()
        .rev()
        .filter_map(|done| {
            let (path, result) = undo(done);
            result.err().map(|error| format!("{} ({error})", path.display()))
        })
        .collect();
    match failures.as_slice() {
        [] => "No file was changed.".to_owned(),
        _ => format!("These could not be put back, so check them: {}.", failures.join(", ")),
    }
}

fn undo<'a>(done: &'a Done) -> (&'a Path, io::Result<()>) {
    match done {
        Done::Created(location) => (location.path(), location.remove()),
        Done::Rewrote { location, before } => {
            (location.path(), location.open(Access::Write).and_then(|file| overwrite(&file, before)))
        }
        Done::Moved { from, to } => (to.path(), to.rename(from)),
        Done::SetAside { from, aside } => (aside.path(), aside.rename(from)),
    }
}

pub(super) fn read_whole(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
    if content.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(content) }
}

pub(super) fn too_large() -> io::Error {
    let limit = MAX_FILE_BYTES >> 20;
    io::Error::new(ErrorKind::FileTooLarge, format!("the limit for an edit is {limit} MiB. Use a command instead"))
}
