//! Making changes on the disk.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::disk;
use crate::error::at_path;
use crate::git::layout::{self, Kind};
use crate::objects::Objects;
use crate::scope::Scope;
use crate::snapshot::{Change, Node};

/// Does part of a step, or returns `None` if it has no part in it.
type Operation<'a> = dyn Fn(&Path, Node, Node) -> Option<io::Result<()>> + 'a;

/// `steps` has folders ahead of what they hold.
pub(super) fn apply(steps: &[Change], scope: &Scope, objects: &Objects) -> io::Result<()> {
    apply_noting(&needed(steps), scope, objects, &mut BTreeSet::new())
}

/// The inner error left the files as they were. The outer one did not.
pub(super) fn apply_or_roll_back(steps: &[Change], scope: &Scope, objects: &Objects) -> io::Result<io::Result<()>> {
    let (steps, mut touched) = (needed(steps), BTreeSet::new());
    let Err(error) = apply_noting(&steps, scope, objects, &mut touched) else { return Ok(Ok(())) };
    let back: Vec<_> = touched.iter().map(|&index| reversed(&steps[index])).collect();
    match apply_noting(&back, scope, objects, &mut BTreeSet::new()) {
        Ok(()) => Ok(Err(io::Error::other(format!("{error}. Nothing was changed")))),
        Err(second) => Err(io::Error::other(format!(
            "{error}. Rolling back failed too ({second}), so only some files are restored. Fix the cause and try again"
        ))),
    }
}

pub(super) fn reversed(step: &Change) -> Change {
    Change { path: step.path.clone(), before: step.after, after: step.before }
}

/// Where the file system ignores case, removing `A` also removes an `a` that looked right already.
fn needed(steps: &[Change]) -> Vec<Change> {
    let folded = |path: &Path| path.to_string_lossy().to_lowercase();
    let is_removal = |step: &&Change| step.after == Node::Absent && step.before != Node::Absent;
    let removed: BTreeSet<_> = steps.iter().filter(is_removal).map(|step| folded(&step.path)).collect();
    steps.iter().filter(|step| step.before != step.after || removed.contains(&folded(&step.path))).cloned().collect()
}

/// `touched` gets the index of each step that had an effect.
fn apply_noting(steps: &[Change], scope: &Scope, objects: &Objects, touched: &mut BTreeSet<usize>) -> io::Result<()> {
    let mut pass = |backwards: bool, operation: &Operation| {
        for position in 0..steps.len() {
            let index = if backwards { steps.len() - 1 - position } else { position };
            let Change { path, before, after } = &steps[index];
            if let Some(result) = operation(path, *before, *after) {
                result.map_err(at_path(path))?;
                touched.insert(index);
            }
        }
        io::Result::Ok(())
    };
    let set_mode = |path: &Path, node, extra: u32| match node {
        Node::Folder { mode } => Some(disk::set_folder_mode(path, mode | extra)),
        _ => None,
    };
    // Git trusts an entry's times only if the index is newer than they are, and an old index cannot vouch for them.
    let time =
        |path: &Path| (layout::kind(scope, path) == Some(Kind::Index)).then(|| UNIX_EPOCH + Duration::from_secs(1));
    // A read-only folder has to be opened before it can be emptied, and filled before it is closed.
    pass(false, &|path, from, _| set_mode(path, from, 0o700))?;
    pass(true, &|path, from, to| {
        let is_in_the_way = to == Node::Absent || from.is_folder() != to.is_folder();
        (from != Node::Absent && is_in_the_way).then(|| disk::remove(path, from.is_folder()))
    })?;
    pass(false, &|path, _, to| (to != Node::Absent).then(|| disk::write(path, to, objects, time(path))))?;
    pass(true, &|path, _, to| set_mode(path, to, 0))
}
