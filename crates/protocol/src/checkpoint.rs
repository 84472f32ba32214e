//! Recording what a turn changes, so that it can be undone.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use crate::FileChange;

#[async_trait]
pub trait Checkpoints: Send + Sync {
    /// Starts slow preparation in the background. Called while the model works on a turn's first request.
    fn warm_up(&self) {}

    /// An id for the workspace before this turn's first change. Fails with [`io::ErrorKind::Unsupported`] if the user has
    /// turned recording off.
    async fn checkpoint(&self) -> io::Result<String>;

    /// What changes from now on is the turn's, for as long as the result or a clone of it lives.
    async fn begin_work(&self) -> Work;

    /// `None` if the turn did no work that could change anything.
    async fn end_turn(&self) -> io::Result<Option<TurnChanges>>;
}

pub struct TurnChanges {
    /// The ids of the workspace before the turn and after it.
    pub before: String,
    pub after: String,
    pub files: Vec<FileChange>,
    /// The rest in words, such as `git branch main`.
    pub others: Vec<String>,
}

/// While this lives, changes to the workspace count as the turn's. The default records nothing.
#[derive(Clone, Default)]
pub struct Work(Option<Arc<dyn RecordedWork>>);

/// What stands behind a [`Work`], whose methods say what these do.
#[async_trait]
pub trait RecordedWork: Send + Sync {
    async fn cover(&self, paths: Vec<PathBuf>);
    async fn cover_folder(&self, folder: PathBuf);
    async fn changed_git_controls(&self) -> Vec<(PathBuf, Option<Vec<u8>>)>;
    async fn unrecorded(&self) -> Vec<PathBuf>;
    fn pause(&self);
    async fn resume(&self);
}

impl Work {
    pub fn new(recorded: Arc<dyn RecordedWork>) -> Self {
        Self(Some(recorded))
    }

    pub fn is_recorded(&self) -> bool {
        self.0.is_some()
    }

    /// Records these files ahead of a change to them, even if they are ignored or elsewhere. Paths hold no symlinks.
    pub async fn cover(&self, paths: Vec<PathBuf>) {
        if let Some(work) = &self.0 {
            work.cover(paths).await;
        }
    }

    /// Records all of a folder for the rest of the turn.
    pub async fn cover_folder(&self, folder: PathBuf) {
        if let Some(work) = &self.0 {
            work.cover_folder(folder).await;
        }
    }

    /// The hooks and settings of any repository that have changed since the work began or this was last asked, each with
    /// what it held before.
    pub async fn changed_git_controls(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        match &self.0 {
            Some(work) => work.changed_git_controls().await,
            None => Vec::new(),
        }
    }

    /// Files and folders that an undo could not bring back, and that cannot be built again.
    pub async fn unrecorded(&self) -> Vec<PathBuf> {
        match &self.0 {
            Some(work) => work.unrecorded().await,
            None => Vec::new(),
        }
    }

    /// Waits for something during which the call changes nothing, such as the user's answer.
    pub async fn paused<T>(&self, wait: impl Future<Output = T>) -> T {
        let Some(work) = &self.0 else { return wait.await };
        work.pause();
        let value = wait.await;
        work.resume().await;
        value
    }
}
