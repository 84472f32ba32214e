//! The checkpoints that the agent takes. All work waits for the first one, and runs off the agent's thread.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use uncut_checkpoint::{Limits, Scope, Store};
use uncut_config::{Config, hidden};
use uncut_protocol::{Checkpoints, FileChange};

struct Recorder {
    config: Config,
    store: Arc<Store>,
    /// Resolved once, so that a command cannot redirect it with a symlink.
    scope: OnceLock<Scope>,
}

pub fn store(config: &Config) -> Store {
    Store::new(config.home.join("checkpoints"), Limits::default())
}

pub fn checkpoints(config: &Config) -> Option<Arc<dyn Checkpoints>> {
    let recorder = || Recorder { config: config.clone(), store: store(config).into(), scope: OnceLock::new() };
    config.values.checkpoints.unwrap_or(true).then(|| Arc::new(recorder()) as _)
}

#[async_trait]
impl Checkpoints for Recorder {
    async fn take(&self) -> io::Result<String> {
        let scope = self.scope.get_or_init(|| scope(&self.config));
        let (store, scope, waiting) = (self.store.clone(), scope.clone(), Arc::new(()));
        // Dropping this future drops `waiting`, which stops the work.
        let waiter = Arc::downgrade(&waiting);
        tokio::task::spawn_blocking(move || store.take(&scope, &|| waiter.strong_count() == 0)).await?
    }

    async fn changes(&self, before: &str, after: &str) -> io::Result<Vec<FileChange>> {
        let (store, before, after) = (self.store.clone(), before.to_owned(), after.to_owned());
        tokio::task::spawn_blocking(move || Ok(store.compare(&before, &after)?.files())).await?
    }
}

fn scope(config: &Config) -> Scope {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let mut other_folders = config.other_writable_folders();
    other_folders.push(config.cwd.clone());
    let mut excluded = hidden::paths(config);
    if !config.work_root.starts_with(&config.home) {
        excluded.push(config.home.clone());
    }
    Scope {
        project: real(config.work_root.clone()),
        other_folders: other_folders.into_iter().map(real).collect(),
        excluded: excluded.into_iter().map(real).collect(),
    }
}
