//! Taking back the difference between two checkpoints, all or nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::compare::Difference;
use crate::error::at_path;
use crate::pack::Pack;
use crate::snapshot::{Node, Snapshot};
use crate::store::{Id, Store};
use crate::{disk, format};

/// A restore, as two checkpoints of the paths that it concerned. Restoring these takes it back.
pub struct Restored {
    pub before: String,
    pub after: String,
    pub difference: Difference,
}

#[derive(Debug)]
pub enum RestoreError {
    /// These were edited since. Nothing was changed.
    Edited(Vec<PathBuf>),
    Failed(io::Error),
}

impl From<io::Error> for RestoreError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

/// A path, what it is and what it is to be.
struct Step {
    path: PathBuf,
    from: Node,
    to: Node,
}

/// Does part of a step, or returns `None` if it has no part in it.
type Operation<'a> = dyn Fn(&Path, Node, Node) -> Option<io::Result<()>> + 'a;

impl Store {
    /// Puts each path that differs between the checkpoints back as it was in `before`. With `force`, later edits are
    /// stored and then overwritten.
    pub fn restore(&self, before: &str, after: &str, force: bool) -> Result<Restored, RestoreError> {
        let (wanted, id) = (self.compare(before, after)?, Id::parse(before)?);
        let _lock = self.lock(id.project, &|| false)?;
        let (pack, Snapshot { scope, .. }) = self.load(id, true)?;
        let pack = Arc::new(pack);

        // A killed restore has already overwritten some files, and this says what they held.
        let (journal, job) = (self.folder_of(id.project).join("restoring"), format!("{before} {after} "));
        let unfinished = fs::read_to_string(&journal).ok().and_then(|text| Id::parse(text.strip_prefix(&job)?).ok());
        let unfinished = unfinished.map(|id| format::load(&pack, &id.hash)).transpose()?.unwrap_or_default();

        let [mut found, mut goal] = [(); 2].map(|()| Snapshot { scope: scope.clone(), ..Snapshot::default() });
        let (mut writer, mut steps, mut edited) = (pack.writer()?, Vec::new(), Vec::new());
        for (path, [target, expected]) in &wanted.changes {
            let node = disk::record(Path::new(path), self.limits.file_bytes, &mut writer)?;
            if node == Node::LeftOut {
                let reason = "it is now too large, unreadable or not a file, so no copy can be kept. Move it away";
                return Err(at_path(Path::new(path))(io::Error::other(reason)).into());
            }
            let is_done = node == target.node;
            // Between two steps of a killed restore, a path can be missing or a folder can have a passing mode.
            let is_midway = unfinished.entries.contains_key(path) && node.blob().is_none();
            if !is_done && !is_midway && node != expected.node {
                edited.push(PathBuf::from(path));
            }
            steps.push(Step { path: path.into(), from: node, to: target.node });
            let earlier = unfinished.entries.get(path).filter(|_| is_done || is_midway);
            found.entries.insert(path.clone(), earlier.copied().unwrap_or(node.into()));
            goal.entries.insert(path.clone(), target.node.into());
        }
        if !edited.is_empty() && !force {
            pack.commit()?;
            return Err(RestoreError::Edited(edited));
        }

        let save = |snapshot: &Snapshot| format::save(snapshot, &pack).map(|hash| Id { hash, ..id }.to_string());
        let (before, after) = (save(&found)?, save(&goal)?);
        fs::write(&journal, job + &before).map_err(at_path(&journal))?;
        let applied = apply_or_roll_back(needed(steps), &pack)?;
        if applied.is_ok() || unfinished.entries.is_empty() {
            fs::remove_file(&journal).map_err(at_path(&journal))?;
        }
        applied?;
        let difference = Difference::between((&pack, &found), (&pack, &goal));
        Ok(Restored { before, after, difference: Difference { left_out: wanted.left_out, ..difference } })
    }

    /// Writes the project's files, as a checkpoint from [`Store::take`] has them, into a folder that is empty or new.
    /// Returns where the project was.
    pub fn write_out(&self, checkpoint: &str, folder: &Path) -> io::Result<PathBuf> {
        let (pack, Snapshot { scope, entries }) = self.load(Id::parse(checkpoint)?, false)?;
        let folder = fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(at_path(folder))?;
        if fs::read_dir(&folder)?.next().is_some() {
            return Err(at_path(&folder)(io::Error::other("the folder must be empty")));
        }
        let step = |(path, node): (&OsString, Node)| {
            let inside = Path::new(path).strip_prefix(&scope.project).ok().filter(|rest| *rest != Path::new(""))?;
            (node != Node::LeftOut).then(|| Step { path: folder.join(inside), from: Node::Absent, to: node })
        };
        let steps: Vec<_> = entries.iter().map(|(path, entry)| (path, entry.node)).filter_map(step).collect();
        apply(&steps, &pack, &mut BTreeSet::new()).map(|()| scope.project)
    }
}

/// Where the file system ignores case, removing `A` also removes an `a` that looked right already.
fn needed(mut steps: Vec<Step>) -> Vec<Step> {
    let folded = |path: &Path| path.to_string_lossy().to_lowercase();
    let removed: BTreeSet<_> =
        steps.iter().filter(|step| step.to == Node::Absent).map(|step| folded(&step.path)).collect();
    steps.retain(|Step { path, from, to }| from != to || removed.contains(&folded(path)));
    // A running sandbox keeps this folder read-only by a mount, which would go with it.
    steps.retain(|Step { path, from, to }| !(from.is_folder() && *to == Node::Absent && path.ends_with(".uncut")));
    steps
}

/// The inner error left the files as they were. The outer one did not.
fn apply_or_roll_back(steps: Vec<Step>, pack: &Pack) -> io::Result<io::Result<()>> {
    let mut touched = BTreeSet::new();
    let Err(error) = apply(&steps, pack, &mut touched) else { return Ok(Ok(())) };
    let reversed = |step: &Step| Step { path: step.path.clone(), from: step.to, to: step.from };
    let back: Vec<_> = touched.iter().map(|&index| reversed(&steps[index])).collect();
    match apply(&back, pack, &mut BTreeSet::new()) {
        Ok(()) => Ok(Err(io::Error::other(format!("{error}. Nothing was changed")))),
        Err(second) => Err(io::Error::other(format!(
            "{error}. Rolling back failed too ({second}), so only some files are restored. Fix the cause and try again"
        ))),
    }
}

/// `steps` has folders ahead of what they hold. `touched` gets the index of each that had an effect.
fn apply(steps: &[Step], pack: &Pack, touched: &mut BTreeSet<usize>) -> io::Result<()> {
    let mut pass = |backwards: bool, operation: &Operation| {
        for position in 0..steps.len() {
            let index = if backwards { steps.len() - 1 - position } else { position };
            let Step { path, from, to } = &steps[index];
            if let Some(result) = operation(path, *from, *to) {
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
    // A read-only folder has to be opened before it can be emptied, and filled before it is closed.
    pass(false, &|path, from, _| set_mode(path, from, 0o700))?;
    pass(true, &|path, from, to| {
        let is_in_the_way = to == Node::Absent || from.is_folder() != to.is_folder();
        (from != Node::Absent && is_in_the_way).then(|| disk::remove(path, from.is_folder()))
    })?;
    pass(false, &|path, _, to| (to != Node::Absent).then(|| disk::write(path, to, pack)))?;
    pass(true, &|path, _, to| set_mode(path, to, 0))
}
