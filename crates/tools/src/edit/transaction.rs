//! Changes to files, checked and held in memory until they are committed together.
//!
//! Each operation sees the ones before it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use uncut_protocol::{Action as Proposed, ChangeKind, FileChange, FileTexts, ToolError};
use uncut_sandbox::{Access, Denied, Files, Location};
use uncut_text::secrets;

use super::commit::{self, Action, Content, MAX_FILE_BYTES, Step, on_disk, too_large};
use super::encoding::with_secrets;
use super::overlay::{Overlay, Slot};
use super::{diff, encoding, excerpt, hard_links, line_numbers, texts};
use crate::seen::SeenFiles;
use crate::support::{as_read, file_error, is_utf16};

pub(super) struct Transaction {
    files: Arc<Files>,
    steps: Vec<Step>,
    overlay: Overlay,
    /// Paths as the model wrote them, including that of an operation that failed.
    touched: Vec<(PathBuf, Touch)>,
    notes: Vec<String>,
    denial: Option<String>,
    /// The files on disk that are replaced whole, each with its content.
    replaced: Vec<(PathBuf, Content)>,
    /// The files that are changed in part, by their number in `overlay`, each with its name and its first content.
    updated: Vec<(usize, PathBuf, Content)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Touch {
    Added,
    Updated,
    Deleted,
    MovedAway,
    MovedHere,
}

impl Transaction {
    pub fn new(files: Arc<Files>) -> Self {
        Self {
            overlay: Overlay::new(files.clone()),
            files,
            steps: Vec::new(),
            touched: Vec::new(),
            notes: Vec::new(),
            denial: None,
            replaced: Vec::new(),
            updated: Vec::new(),
        }
    }

    /// Changes an existing file. `edit` returns the new content and notes for the model.
    pub fn update(
        &mut self,
        path: &Path,
        edit: impl Fn(&[u8]) -> Result<(Vec<u8>, Vec<String>), String>,
    ) -> Result<(), ToolError> {
        self.attempt("edit", path, Touch::Updated, |this| {
            let (location, Slot::File(file)) = this.overlay.follow(path)? else {
                return Err(ErrorKind::NotFound.into());
            };
            let before = this.overlay.content(file)?;
            if is_utf16(&before) {
                return Err(io::Error::other("it is UTF-16. Convert it with `iconv`, or change it with a command"));
            }
            // The model may quote a secret as the mark that it saw.
            let edited = edit(&before).or_else(|mismatch| match secrets::mask(&before) {
                Cow::Owned(masked) => edit(&masked),
                Cow::Borrowed(_) => Err(mismatch),
            });
            Ok(match edited {
                Ok((after, notes)) => {
                    for note in &notes {
                        this.note(path, note);
                    }
                    let after = with_secrets(&before, after)?;
                    if this.updated.iter().all(|(earlier, ..)| *earlier != file) {
                        this.updated.push((file, path.to_owned(), before));
                    }
                    Ok(this.rewrite(path, location, file, after)?)
                }
                Err(mismatch) => Err(ToolError(format!("Cannot edit {}: {mismatch}", path.display()))),
            })
        })?
    }

    /// Creates a file or replaces all of one, and returns what it replaced.
    pub fn write(&mut self, path: &Path, content: Vec<u8>) -> Result<Option<Content>, ToolError> {
        self.attempt("write", path, Touch::Added, |this| {
            let (location, slot) = this.overlay.follow(path)?;
            let Slot::File(file) = slot else {
                let content = within_limit(with_secrets(&on_disk(&location), content)?)?;
                this.overlay.create(&location, content.clone());
                this.steps.push(Step { name: path.to_owned(), location, action: Action::Create(content) });
                return Ok(None);
            };
            this.touched.pop();
            this.touched.push((path.to_owned(), Touch::Updated));
            let before = this.overlay.content(file)?;
            if this.steps.iter().all(|step| step.location.path() != location.path()) {
                this.replaced.push((location.path().to_owned(), before.clone()));
            }
            let (content, note) = encoding::in_form_of(&before, with_secrets(&before, content)?);
            if let Some(note) = note {
                this.note(path, note);
            }
            this.rewrite(path, location, file, content)?;
            Ok(Some(before))
        })
    }

    pub fn delete(&mut self, path: &Path) -> Result<(), ToolError> {
        self.attempt("delete", path, Touch::Deleted, |this| {
            let (location, _) = this.overlay.take(path)?;
            this.steps.push(Step { name: path.to_owned(), location, action: Action::Remove });
            Ok(())
        })
    }

    /// Refuses to replace a file at `to`.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<(), ToolError> {
        self.touched.pop_if(|(path, touch)| path == from && *touch == Touch::Updated);
        let (location, slot) = self.attempt("move", from, Touch::MovedAway, |this| this.overlay.take(from))?;
        self.attempt("move a file to", to, Touch::MovedHere, |this| {
            let (target, Slot::Missing) = this.overlay.look(to)? else {
                return Err(io::Error::other("it exists. To replace it, delete it earlier in the same patch"));
            };
            let is_same_place = target.path() == location.path();
            let moved = if slot == Slot::Symlink && !is_same_place { Slot::MovedSymlink } else { slot };
            this.overlay.put(&target, moved);
            if let Some((_, name, _)) = this.updated.iter_mut().find(|(file, ..)| slot == Slot::File(*file)) {
                to.clone_into(name);
            }
            if is_same_place {
                this.touched.truncate(this.touched.len() - 2);
                this.touched.push((to.to_owned(), Touch::Updated));
            } else {
                this.steps.push(Step { name: from.to_owned(), location, action: Action::MoveTo(target) });
            }
            Ok(())
        })
    }

    /// Whether `path` is a file itself, and no symlink to one.
    pub fn is_file(&mut self, path: &Path) -> bool {
        matches!(self.overlay.look(path), Ok((_, Slot::File(_))))
    }

    pub fn note(&mut self, path: &Path, note: &str) {
        self.notes.push(format!("Note: {}: {note}\n", path.display()));
    }

    /// A move counts as a deletion and an addition.
    pub fn changes(&self) -> Vec<FileChange> {
        let change = |(path, touch): &(PathBuf, Touch)| FileChange {
            path: self.files.absolute(path),
            kind: match touch {
                Touch::Added | Touch::MovedHere => ChangeKind::Add,
                Touch::Updated => ChangeKind::Update,
                Touch::Deleted | Touch::MovedAway => ChangeKind::Delete,
            },
        };
        self.distinct().map(change).collect()
    }

    /// Every path that the commit changes, without symlinks.
    pub fn real_paths(&self) -> Vec<PathBuf> {
        let targets = self.steps.iter().filter_map(|step| match &step.action {
            Action::MoveTo(target) => Some(target),
            _ => None,
        });
        self.steps.iter().map(|step| &step.location).chain(targets).map(|location| location.path().into()).collect()
    }

    /// What to tell the model once the commit has succeeded.
    pub fn summary(&self) -> String {
        let line = |(path, touch): &(PathBuf, Touch)| match touch {
            Touch::Added => format!("A {}\n", path.display()),
            Touch::Updated | Touch::MovedHere => format!("M {}\n", path.display()),
            Touch::Deleted => format!("D {}\n", path.display()),
            Touch::MovedAway => String::new(),
        };
        let lines: String = self.distinct().map(line).collect();
        format!("Success. Updated the following files:\n{lines}{}", self.notes.concat())
    }

    /// The changed lines of each file that was changed in part.
    pub fn excerpts(&self, mut size: excerpt::Size) -> String {
        let mut excerpts = String::new();
        for (file, name, before) in &self.updated {
            if let Some(after) = self.overlay.known_content(*file) {
                excerpts += &excerpt::of_change(name, before, after, &mut size);
            }
        }
        excerpts
    }

    /// Why the sandbox stopped an operation, if an approval could let it through.
    pub fn denial(&self) -> Option<String> {
        self.denial.clone()
    }

    pub fn describe(&self) -> Proposed {
        let mut paths = self.real_paths();
        paths.sort();
        paths.dedup();
        Proposed::Edit { paths, diff: diff::exact(&self.steps) }
    }

    pub fn diff(&self) -> String {
        diff::masked(&self.steps)
    }

    pub fn texts(&self) -> Vec<FileTexts> {
        texts::of(&self.steps)
    }

    /// Refuses steps that would write more, or lose more, than the model can have meant.
    pub fn check(&self, seen: &SeenFiles) -> Result<(), ToolError> {
        for Step { name, location, action } in &self.steps {
            let (before, after) = match action {
                Action::Rewrite { before, after, .. } => (before.clone(), after),
                // An earlier step may remove a file that is there now.
                Action::Create(content) => (on_disk(location), content),
                Action::Remove | Action::MoveTo(_) => continue,
            };
            let (before, after) = (as_read(&before), as_read(after));
            encoding::check(&before, &after)
                .and_then(|()| line_numbers::check(name, &before, &after, seen))
                .map_err(|why| ToolError(format!("Cannot write {}: {why}", name.display())))?;
        }
        for (path, content) in &self.replaced {
            seen.check(path, content)?;
        }
        Ok(())
    }

    pub fn commit(self, seen: &SeenFiles) -> Result<(), ToolError> {
        // A commit checks that each file is as it was staged, and no other agent may write between that and its own write.
        static COMMITTING: Mutex<()> = Mutex::new(());
        let _alone = COMMITTING.lock().unwrap_or_else(PoisonError::into_inner);
        commit::all_or_nothing(&self.steps, self.files.edit_journals())?;
        for (path, content) in &self.replaced {
            seen.note(path, content);
        }
        for Step { location, action, .. } in &self.steps {
            match action {
                Action::Create(content) => seen.note(location.path(), content),
                Action::Rewrite { before, after, .. } => seen.note_edit(location.path(), before, after),
                Action::Remove | Action::MoveTo(_) => {}
            }
        }
        Ok(())
    }

    fn distinct(&self) -> impl Iterator<Item = &(PathBuf, Touch)> {
        let mut seen = HashSet::new();
        self.touched.iter().filter(move |touched| seen.insert(*touched))
    }

    fn attempt<T>(
        &mut self,
        action: &str,
        path: &Path,
        touch: Touch,
        operation: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> Result<T, ToolError> {
        self.touched.push((path.to_owned(), touch));
        operation(self).map_err(|error| {
            if matches!(Denied::in_error(&error), Some(Denied::NotWritable | Denied::Protected)) {
                self.denial = Some(format!("{}: {error}", path.display()));
            }
            file_error(&self.files, action, path, &error)
        })
    }

    fn rewrite(&mut self, path: &Path, location: Location, file: usize, after: Vec<u8>) -> io::Result<()> {
        let before = self.overlay.content(file)?;
        let after = within_limit(after)?;
        if before == after {
            self.note(path, "the content is the same as before.");
            return Ok(());
        }
        // A file that is read-only should fail now. One that an earlier step puts here cannot be tried yet.
        if let Err(error) = location.open(Access::Write)
            && error.kind() == ErrorKind::PermissionDenied
        {
            return Err(error);
        }
        if let Some(note) = encoding::note(&before, &after) {
            self.note(path, note);
        }
        self.overlay.set_content(file, after.clone());
        // Changes in a row to one file are one write.
        if let Some(Step { location: last, action: Action::Rewrite { after: earlier, .. }, .. }) = self.steps.last_mut()
            && last.path() == location.path()
        {
            *earlier = after;
            return Ok(());
        }
        let is_new_file = hard_links::has_twin_outside(&self.files, &location);
        if is_new_file {
            self.note(path, "it was a hard link to a file elsewhere. That file stays as it was.");
        }
        let action = Action::Rewrite { before, after, is_new_file };
        self.steps.push(Step { name: path.to_owned(), location, action });
        Ok(())
    }
}

fn within_limit(content: Vec<u8>) -> io::Result<Content> {
    if content.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(Arc::new(content)) }
}
