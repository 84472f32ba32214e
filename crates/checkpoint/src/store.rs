//! The store: a folder for each project, and one for the runs that are recording.

use std::collections::HashMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::at_path;
use crate::format;
use crate::id::{Id, State, project_key};
use crate::journal::{self, Journal, Record};
use crate::objects::Objects;
use crate::scope::{Limits, Scope};
use crate::snapshot::Snapshot;

pub struct Store {
    pub(crate) folder: PathBuf,
    pub(crate) limits: Limits,
    open: Mutex<HashMap<u64, Arc<Objects>>>,
}

impl Store {
    /// Touches nothing until it is used. From then on, the projects that it has used are not pruned while it lives.
    pub fn new(folder: PathBuf, limits: Limits) -> Self {
        Self { folder, limits, open: Mutex::default() }
    }

    /// Whether anything of this project has been recorded.
    pub fn knows(&self, scope: &Scope) -> bool {
        self.folder_of(project_key(scope.main_folder())).exists()
    }

    /// The file that exists while a run records, and whose times say when its commands ended if it was killed.
    pub fn run_file(&self, run: &str) -> PathBuf {
        self.folder.join("runs").join(run)
    }

    /// Each run's file, with the id of the start of the turn that it records.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (PathBuf, Id)> + use<> {
        files_in(&self.run_file("")).filter_map(|file| {
            let id = Id::parse(fs::read_to_string(&file).ok()?.trim_end()).ok()?;
            Some((file, id))
        })
    }

    pub(crate) fn create_project(&self, project: u64) -> io::Result<Arc<Objects>> {
        create_private(&self.folder_of(project).join(journal::FOLDER))?;
        self.objects(project)
    }

    pub(crate) fn objects(&self, project: u64) -> io::Result<Arc<Objects>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(objects) = open.get(&project) {
            return Ok(objects.clone());
        }
        let objects = Objects::open(&self.folder_of(project)).map_err(|error| self.explain(error))?;
        Ok(open.entry(project).or_insert(objects.into()).clone())
    }

    pub(crate) fn journal(&self, project: u64, name: u128) -> io::Result<Journal> {
        Journal::read(&self.journal_path(project, name)).map_err(|error| self.explain(error))
    }

    pub(crate) fn journal_path(&self, project: u64, name: u128) -> PathBuf {
        self.folder_of(project).join(journal::FOLDER).join(format!("{name:032x}"))
    }

    pub(crate) fn state(&self, Id { project, state }: Id) -> io::Result<Snapshot> {
        let objects = self.objects(project)?;
        let journal = match state {
            State::Snapshot(hash) if objects.has(&hash) => return format::load(&objects, &hash),
            State::Snapshot(_) => return Err(self.explain(io::ErrorKind::NotFound.into())),
            State::Start(name) | State::End(name) | State::Within(name, _) => self.journal(project, name)?,
        };
        let mut snapshot = journal.base(&objects)?;
        for (index, record) in journal.records.iter().enumerate() {
            match (state, record) {
                (State::Start(_), Record::Opened) => break,
                (State::Within(_, count), _) if index == count => break,
                _ => snapshot.apply(record.changes()),
            }
        }
        Ok(snapshot)
    }

    pub(crate) fn folder_of(&self, project: u64) -> PathBuf {
        self.folder.join(format!("{project:016x}"))
    }

    fn explain(&self, error: io::Error) -> io::Error {
        if error.kind() != io::ErrorKind::NotFound {
            return error;
        }
        let message = format!("the checkpoint is no longer in {}: it was pruned or deleted", self.folder.display());
        io::Error::new(error.kind(), message)
    }
}

pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(at_path(folder))
}

pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
