//! Carrying out staged steps on disk, and taking them back if one fails.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use uncut_protocol::ToolError;
use uncut_sandbox::{Access, Location};

pub(super) use super::journal::Content;
use super::journal::{Intent, Journal, overwrite};

/// An edit holds the file in memory, before and after.
pub(super) const MAX_FILE_BYTES: usize = 32 << 20;

pub(super) struct Step {
    /// As the model wrote it.
    pub name: PathBuf,
    pub location: Location,
    pub action: Action,
}

pub(super) enum Action {
    Create(Content),
    /// With `is_new_file` the name gets a file of its own, and the old one's other names keep their content.
    Rewrite {
        before: Content,
        after: Content,
        is_new_file: bool,
    },
    Remove,
    MoveTo(Location),
}

/// `journals` is the folder in which the steps are noted, in case of a kill.
pub(super) fn all_or_nothing(steps: &[Step], journals: Option<&Path>) -> Result<(), ToolError> {
    let mut journal = Journal::create(journals)
        .map_err(|error| ToolError(format!("Cannot note the edit in uncut's home: {error}.\nNo file was changed.")))?;
    let perform_all = |journal: &mut Journal| {
        for step in steps {
            perform(step, journal).map_err(|error| format!("Cannot {}: {error}.", describe(step)))?;
        }
        // If this is not stored, only a kill right now would roll the edit back.
        let _ = journal.note(Intent::Finish);
        Ok::<_, String>(())
    };
    let performed = perform_all(&mut journal);
    let failures = journal.close();
    performed.map_err(|error| match failures.as_slice() {
        [] => ToolError(format!("{error}\nNo file was changed.")),
        _ => ToolError(format!("{error}\nThese could not be put back, so check them: {}.", failures.join(", "))),
    })
}

fn describe(step: &Step) -> String {
    let name = step.name.display();
    match &step.action {
        Action::Create(_) | Action::Rewrite { .. } => format!("write {name}"),
        Action::Remove => format!("delete {name}"),
        Action::MoveTo(target) => format!("move {name} to {}", target.path().display()),
    }
}

fn perform(step: &Step, journal: &mut Journal) -> io::Result<()> {
    let location = &step.location;
    match &step.action {
        Action::Create(content) => create(location, content, journal)?.write_all(content),
        Action::Rewrite { before, after, is_new_file } => {
            let file = location.open(Access::Write)?;
            if read_whole(&file)? != **before {
                return Err(io::Error::other("something else changed it just now. Read what it holds now"));
            }
            if *is_new_file {
                set_aside(location, journal)?;
                let mut new = create(location, after, journal)?;
                new.set_permissions(file.metadata()?.permissions())?;
                return new.write_all(after);
            }
            journal.note(Intent::Rewrite {
                path: location.path().into(),
                before: before.clone(),
                after: after.clone(),
            })?;
            overwrite(&file, after)
        }
        Action::Remove => set_aside(location, journal),
        Action::MoveTo(target) => {
            create_folders(target, journal)?;
            journal.note(Intent::Move { from: location.path().into(), to: target.path().into() })?;
            match location.rename(target) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    let source = location.open(Access::Read)?;
                    let content = Content::new(read_whole(&source)?);
                    let mut copy = create(target, &content, journal)?;
                    copy.set_permissions(source.metadata()?.permissions())?;
                    copy.write_all(&content)?;
                    set_aside(location, journal)
                }
                renamed => renamed,
            }
        }
    }
}

/// Makes the empty file that is to hold `content`.
fn create(location: &Location, content: &Content, journal: &mut Journal) -> io::Result<File> {
    create_folders(location, journal)?;
    let noted = journal.note(Intent::Create { path: location.path().into(), content: content.clone() });
    let created = noted.and_then(|()| location.create());
    if created.is_err() {
        journal.retract();
    }
    created
}

fn create_folders(location: &Location, journal: &mut Journal) -> io::Result<()> {
    let mut notes = Vec::new();
    location.create_folders(&mut |folder| notes.push(journal.note(Intent::CreateFolder(folder.path().into()))))?;
    notes.into_iter().collect()
}

fn set_aside(location: &Location, journal: &mut Journal) -> io::Result<()> {
    let aside = location.aside();
    journal.note(Intent::SetAside { from: location.path().into(), to: aside.path().into() })?;
    location.rename(&aside)
}

pub(super) fn read_whole(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
    if content.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(content) }
}

/// What is there now. A missing file, a symlink or a huge file counts as empty.
pub(super) fn on_disk(location: &Location) -> Content {
    Content::new(location.open(Access::Read).and_then(|file| read_whole(&file)).unwrap_or_default())
}

pub(super) fn too_large() -> io::Error {
    let limit = MAX_FILE_BYTES >> 20;
    io::Error::new(ErrorKind::FileTooLarge, format!("the limit for an edit is {limit} MiB. Use a command instead"))
}
