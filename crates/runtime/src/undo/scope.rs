//! What is recorded under a configuration, and where.

use std::path::PathBuf;

use uncut_checkpoint::{Limits, Scope, Store};
use uncut_config::{Config, SandboxMode, hidden};
use uncut_sandbox::Host;

use crate::sandbox;

pub fn store(config: &Config) -> Store {
    Store::new(config.home.join("checkpoints"), Limits::default())
}

/// Where edits note their steps.
pub fn edit_journals(config: &Config) -> PathBuf {
    config.home.join("edits")
}

pub fn scope(config: &Config) -> Scope {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let project = real(config.work_root.clone());
    let other_folders: Vec<_> =
        config.other_writable_folders().into_iter().chain([config.cwd.clone()]).map(real).collect();
    let mut git_folders = Vec::new();
    for work_tree in config.repository().into_iter().chain(other_folders.iter().map(PathBuf::as_path)) {
        let is_granted = |folder: &PathBuf| other_folders.iter().any(|other| folder.starts_with(other));
        let folder = sandbox::git_folder(work_tree).or_else(|| sandbox::named_git_folder(work_tree).filter(is_granted));
        git_folders.extend(folder.map(real).filter(|folder| !git_folders.contains(folder)));
    }

    // A hidden file that the sandbox cannot keep a command from deleting is recorded like any other.
    let is_confined = config.values.sandbox_mode != SandboxMode::DangerFullAccess;
    let is_guarded = is_confined && (Host::detect().namespaces || Host::detect().seatbelt);
    let (mut excluded, mut hidden) = (Vec::new(), hidden::paths(config));
    if is_guarded {
        excluded.append(&mut hidden);
    }
    if !project.starts_with(real(config.home.clone())) {
        excluded.push(real(config.home.clone()));
    }
    Scope { project, other_folders, git_folders, excluded, hidden }
}
