//! Staged steps as each file's whole text before and after, for an editor to compare.

use std::collections::BTreeMap;
use std::path::Path;

use uncut_protocol::FileTexts;
use uncut_sandbox::Location;

use super::commit::{Action, Content, Step, on_disk};

type Texts<'a> = BTreeMap<&'a Path, FileTexts>;

pub(super) fn of(steps: &[Step]) -> Vec<FileTexts> {
    let mut files = Texts::new();
    for Step { location, action, .. } in steps {
        match action {
            Action::Create(content) => file(&mut files, location, || None).new = Some(content.clone()),
            Action::Rewrite { before, after, .. } => {
                file(&mut files, location, || Some(before.clone())).new = Some(after.clone());
            }
            Action::Remove => file(&mut files, location, || Some(on_disk(location))).new = None,
            Action::MoveTo(target) => {
                let moved = file(&mut files, location, || Some(on_disk(location))).new.take();
                file(&mut files, target, || None).new = moved;
            }
        }
    }
    files.into_values().filter(|file| file.old != file.new).collect()
}

fn file<'a, 'b>(
    files: &'b mut Texts<'a>,
    location: &'a Location,
    old: impl FnOnce() -> Option<Content>,
) -> &'b mut FileTexts {
    files.entry(location.path()).or_insert_with(|| {
        let old = old();
        FileTexts { path: location.path().to_owned(), new: old.clone(), old }
    })
}
