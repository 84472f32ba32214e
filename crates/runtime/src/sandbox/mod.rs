//! The sandbox policy, from configuration.

mod caches;
mod git;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_config::hidden::{self, in_home, with_targets};
use uncut_config::{Config, SandboxMode, usage};
use uncut_sandbox::{Host, Policy};

/// Under the user's home: what git and shells run unasked.
const START_UP_FILES: &[&str] =
    &[".gitconfig", ".config/git", ".bashrc", ".bash_profile", ".profile", ".zshenv", ".zprofile", ".zshrc"];

/// The sandbox of a run.
#[derive(Default)]
pub struct Sandbox {
    pub policy: Arc<Policy>,
    /// Variables for confined commands, which lead tools to caches that they may write.
    pub env: Vec<(OsString, OsString)>,
    /// The sandbox's part of what the model is told about its permissions.
    pub description: String,
    /// The protections that are off on this host.
    pub warnings: Vec<String>,
}

/// Fails if the mode needs a sandbox and this host has none.
pub fn prepare(config: &Config) -> anyhow::Result<Sandbox> {
    if config.values.sandbox_mode == SandboxMode::DangerFullAccess {
        let description = "Sandbox mode: danger-full-access. Nothing confines your commands, so take care.".into();
        return Ok(Sandbox { description, ..Sandbox::default() });
    }
    let host = Host::detect();
    if !host.can_confine() {
        return Err(usage!(
            "commands cannot be confined here: this host offers neither Landlock nor namespaces. If it is already \
             isolated, as a throwaway container is, pass --sandbox danger-full-access (or --dangerously-bypass-approvals-and-sandbox)."
        ));
    }
    let mut policy = hidden::read_policy(config);
    if policy.check(&config.cwd, false).is_err() {
        return Err(usage!(
            "{} is hidden by `deny_read`. Work elsewhere, or list it in `allow_read`.",
            config.cwd.display()
        ));
    }
    let (mut warnings, mut description) = (Vec::new(), "Sandbox mode: read-only. No file can be changed.".to_owned());
    if config.values.sandbox_mode == SandboxMode::WorkspaceWrite {
        let folders = writable_folders(config, &mut warnings);
        let names: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        description = format!(
            "Sandbox mode: workspace-write. You can write in {} and the temporary folder, apart from git's hooks and \
             config, and .uncut.",
            names.join(", ")
        );
        open_workspace(config, &folders, &mut policy);
    }
    description += match (policy.network, host.namespaces) {
        (true, _) => " Commands can use the network.",
        (false, true) => " Commands have no network, only a loopback that they share.",
        (false, false) => " Commands have no network.",
    };
    let env = caches::provide(&mut policy, host);
    let gaps = host.gaps(&policy);
    if !gaps.is_empty() {
        warnings.push(format!("this host forbids namespaces, so the sandbox is {host} alone: {}", gaps.join("; ")));
    }
    Ok(Sandbox { policy: Arc::new(policy), env, description, warnings })
}

/// The folder of the repository that `work_tree` belongs to, which commands may write.
pub(crate) fn git_folder(work_tree: &Path) -> Option<PathBuf> {
    git::Repository::at(work_tree).writable
}

fn writable_folders(config: &Config, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    let mut folders = vec![config.cwd.clone()];
    for folder in config.other_writable_folders() {
        match folder.canonicalize() {
            Ok(real) if folders.contains(&real) => {}
            Ok(real) => folders.push(real),
            Err(error) => {
                warnings.push(format!("{} is not made writable: {error}. Create it first.", folder.display()))
            }
        }
    }
    folders
}

fn open_workspace(config: &Config, folders: &[PathBuf], policy: &mut Policy) {
    let settings = &config.values.sandbox_workspace_write;
    let temporary = [
        std::env::var_os("TMPDIR").map(PathBuf::from).filter(|_| !settings.exclude_tmpdir_env_var),
        (!settings.exclude_slash_tmp).then(|| "/tmp".into()),
    ];
    policy.network = settings.network_access;
    policy.writable = temporary.into_iter().flatten().filter_map(|folder| folder.canonicalize().ok()).collect();
    policy.writable.extend_from_slice(folders);

    let mut protected = in_home(START_UP_FILES);
    protected.extend([config.home.clone(), config.project_root.join(".uncut")]);
    protected.extend(folders.iter().map(|folder| folder.join(".uncut")));
    for work_tree in folders.iter().map(PathBuf::as_path).chain(config.repository()) {
        let git = git::Repository::at(work_tree);
        protected.extend(git.protected);
        policy.writable.extend(git.writable);
        policy.reserved.extend(git.hooks);
    }
    policy.protected = with_targets(protected);
    // Tools that set up a project want the folder empty.
    if config.project_root.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        policy.reserved.push(config.project_root.join(".uncut"));
    }
}
