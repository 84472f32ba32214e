//! What `workspace-write` opens for writing, and what it keeps closed inside that.

use std::path::{Path, PathBuf};

use uncut_config::hidden::{denied_edits, in_home, with_targets};
use uncut_config::{Config, project_commands};
use uncut_sandbox::Policy;

use super::git::Repository;

/// Under the user's home: what shells run unasked.
const START_UP_FILES: &[&str] = &[".bashrc", ".bash_profile", ".profile", ".zshenv", ".zprofile", ".zshrc"];
/// Under uncut's home: what it runs, or lets out of the sandbox.
const OWN_CONTROLS: [&str; 3] = ["config.toml", "hooks.json", "rules"];

pub fn folders(config: &Config, warnings: &mut Vec<String>) -> Vec<PathBuf> {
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

pub fn temporary_folders(config: &Config) -> Vec<PathBuf> {
    let settings = &config.values.sandbox_workspace_write;
    let temporary = [
        std::env::var_os("TMPDIR").map(PathBuf::from).filter(|_| !settings.exclude_tmpdir_env_var),
        (!settings.exclude_slash_tmp).then(|| "/tmp".into()),
    ];
    temporary.into_iter().flatten().filter_map(|folder| folder.canonicalize().ok()).collect()
}

pub fn open(config: &Config, folders: &[PathBuf], policy: &mut Policy) {
    policy.writable.extend(temporary_folders(config));

    let mut controls = in_home(START_UP_FILES);
    controls.push(config.project_root.join(".uncut"));
    controls.extend(denied_edits(config));
    if config.trusts_project() {
        let scripts = project_commands::scripts(&config.project_root);
        // Hooks run in the folder that is worked in, which may be a worktree.
        let names = scripts.iter().filter_map(|script| script.strip_prefix(&config.project_root).ok());
        controls.extend(names.flat_map(|name| [config.project_root.join(name), config.work_root.join(name)]));
    }
    protect(controls, policy);
    policy.protected.extend(with_targets([config.home.clone()]));
    policy.watched.extend(with_targets(OWN_CONTROLS.map(|name| config.home.join(name))));
    add(folders, config.repository(), policy);
    // uncut itself writes in its home while commands run.
    let home = with_targets([config.home.clone()]);
    policy.watched.retain(|path| !home.contains(path));
    // Tools that set up a project want the folder empty.
    if config.project_root.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        policy.reserved.push(config.project_root.join(".uncut"));
    }
}

/// The policy under which commands may also write in `folders`.
pub fn widened(policy: &Policy, folders: &[PathBuf]) -> Result<Policy, String> {
    for folder in folders {
        let is_closed = |path: &PathBuf| folder.starts_with(path);
        if policy.check(folder, false).is_err() || policy.protected.iter().any(is_closed) || folder.is_file() {
            return Err("it is hidden, kept read-only or no folder".into());
        }
        if std::env::home_dir().is_some_and(|home| home.starts_with(folder)) {
            return Err("it holds the user's whole home. Name a folder inside that".into());
        }
    }
    let mut wider = policy.clone();
    add(folders, None, &mut wider);
    wider.caches.retain(|cache| !folders.iter().any(|folder| cache.starts_with(folder)));
    Ok(wider)
}

/// The user's own settings of git's are protected along with any folder.
fn add(folders: &[PathBuf], repository: Option<&Path>, policy: &mut Policy) {
    policy.writable.extend_from_slice(folders);
    protect(folders.iter().map(|folder| folder.join(".uncut")).collect(), policy);
    let above = repository.filter(|root| !folders.iter().any(|folder| folder == root));
    for work_tree in folders.iter().map(PathBuf::as_path).chain(above) {
        let git = Repository::at(work_tree);
        protect(git.controls, policy);
        // Not where they lead, which is what git writes to.
        policy.protected.extend_from_slice(&git.links);
        policy.watched.extend(git.links);
        policy.watched.push(work_tree.join(".git"));
        policy.git_configs.extend(with_targets(git.configs));
        policy.writable.extend(git.writable);
        let hooks = git.hooks.filter(|hooks| policy.writable.iter().any(|root| hooks.starts_with(root)));
        policy.reserved.extend(hooks);
    }
    for list in [&mut policy.protected, &mut policy.watched, &mut policy.git_configs] {
        list.sort();
        list.dedup();
    }
}

fn protect(controls: Vec<PathBuf>, policy: &mut Policy) {
    let controls = with_targets(controls);
    policy.protected.extend_from_slice(&controls);
    policy.watched.extend(controls);
}
