//! The files that each run starts from, and making a copy of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use uncut_checkpoint::{Limits, Scope, Store};
use uncut_config::{Config, usage};

use super::script::Script;
use crate::runner::{Runner, git};

pub enum Start {
    Checkpoint { store: Store, id: String },
    Commit { repository: PathBuf, commit: String },
}

impl Start {
    /// `given` is the folder of `-C`.
    pub fn choose(runner: &Runner, script: &Script, given: Option<&Path>, scratch: &Path) -> anyhow::Result<Self> {
        let config = runner.config;
        if let Some(folder) = given {
            return Self::present_files(runner, folder, scratch);
        }
        if let Some(id) = script.first_checkpoint.clone() {
            runner.note("Starting from the checkpoint ahead of the session's first change.");
            return Ok(Self::Checkpoint { store: uncut_runtime::undo::store(config), id });
        }
        let Some(cwd) = script.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()) else {
            let cwd = script.cwd.as_ref().map_or("its folder".into(), |cwd| cwd.display().to_string());
            return Err(usage!(
                "the session has no checkpoint, and {cwd} is not here. Give -C the folder to start from."
            ));
        };
        let Some(commit) = script.commit.clone() else {
            runner.warn("the log names no checkpoint or commit, so the files may differ from the session's");
            return Self::present_files(runner, &cwd, scratch);
        };
        ensure!(commit.bytes().all(|byte| byte.is_ascii_hexdigit()), "{commit:?} is no commit. Give -C a folder.");
        let repository = config.values.project_root_of(&cwd).to_owned();
        runner.note(format!("Starting from commit {commit} of {}.", repository.display()));
        Ok(Self::Commit { repository, commit })
    }

    /// Recorded once, so that every run starts alike whatever the user does meanwhile.
    fn present_files(runner: &Runner, cwd: &Path, scratch: &Path) -> anyhow::Result<Self> {
        let config = runner.config;
        let project = config.values.project_root_of(cwd).to_owned();
        runner.note(format!("Starting from {} as it is now.", project.display()));
        let mut excluded = uncut_config::hidden::paths(config);
        excluded.extend([config.home.clone(), scratch.into(), project.join(".git")]);
        let store = Store::new(scratch.join("store"), Limits::default());
        let id = store.take(&Scope { project, excluded, ..Scope::default() }).context("cannot copy the project")?;
        Ok(Self::Checkpoint { store, id })
    }

    /// Makes `copy` a git repository of its own with these files. Returns where the project was.
    pub fn write_out(&self, config: &Config, copy: &Path) -> anyhow::Result<PathBuf> {
        let git = |arguments: &[&str]| git::run(config, copy, arguments);
        match self {
            Self::Checkpoint { store, id } => {
                let project = store.write_out(id, copy)?;
                git::commit_all(config, copy)?;
                Ok(project)
            }
            Self::Commit { repository, commit } => {
                // A linked object would be the user's own file, and a remote would lead back to it.
                git(&["clone", "--no-hardlinks", "--no-checkout", "--", &repository.to_string_lossy(), "."])?;
                git(&["remote", "remove", "origin"])?;
                git(&["checkout", "--quiet", "--detach", commit])?;
                Ok(repository.clone())
            }
        }
    }
}
