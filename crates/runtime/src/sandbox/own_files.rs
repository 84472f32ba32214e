//! A role's `writes`: the only files that its tools and commands may change.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use uncut_config::Config;
use uncut_sandbox::{Access, Files, PathSet, Policy};
use uncut_tools::{OpenOwnFiles, Placeholders};

/// Each is a mount in the sandbox. Any further file stays read-only for commands.
const MAX_OPENED: usize = 200;

/// `policy` with the role's limits, for the file tools.
pub fn for_tools(config: &Config, policy: &Policy) -> anyhow::Result<Policy> {
    let lists = config.role_limits.iter().filter_map(|limits| limits.writes.as_ref());
    let write_limits = lists.map(|names| PathSet::new(&config.cwd, names)).collect::<Result<_, _>>()?;
    Ok(Policy { write_limits, ..policy.clone() })
}

/// `policy` with nothing writable but temporary folders, and of those none that holds the work.
pub fn for_commands(config: &Config, policy: &Policy) -> Policy {
    let work = [config.other_writable_folders(), vec![config.cwd.clone(), config.project_root.clone()]].concat();
    let mut writable = super::workspace::temporary_folders(config);
    writable.retain(|folder| !work.iter().any(|work| work.starts_with(folder) || folder.starts_with(work)));
    Policy { writable, ..policy.clone() }
}

/// Adds the role's files to a command's policy. The kernel can open only a file that exists, so one that the command
/// redirects to is made first.
pub fn opener(for_tools: Arc<Policy>, for_commands: Arc<Policy>) -> OpenOwnFiles {
    Arc::new(move |targets| {
        let (files, mut paths, mut placeholders) =
            (Files::new("/", for_tools.clone()), Vec::new(), Placeholders::default());
        for location in targets.iter().filter_map(|path| files.locate(path, Access::Write).ok()) {
            placeholders.make(&location);
            paths.extend(Some(location.path().to_owned()).filter(|path| path.is_file()));
        }
        paths.extend(wholly_writable(&for_tools));
        paths.sort();
        paths.dedup_by(|path, earlier| path.starts_with(earlier));
        (
            Policy { writable: [for_commands.writable.clone(), paths].concat(), ..Policy::clone(&for_commands) },
            placeholders,
        )
    })
}

/// The role's files, and those of its folders that have no exception in them.
fn wholly_writable(policy: &Policy) -> Vec<PathBuf> {
    let (mut waiting, mut found): (VecDeque<_>, _) =
        (policy.write_limits.iter().flat_map(PathSet::existing).collect(), Vec::new());
    while let Some(path) = waiting.pop_front().filter(|_| found.len() < MAX_OPENED) {
        if path.is_symlink() || policy.check(&path, true).is_err() {
            continue;
        }
        if path.is_dir() && policy.write_limits.iter().any(|limit| limit.has_exception_in(&path)) {
            let inner = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            waiting.extend(inner.filter(|inner| !inner.ends_with(".git")));
        } else {
            found.push(path);
        }
    }
    found
}

pub fn describe(config: &Config) -> String {
    let lists: Vec<_> =
        config.role_limits.iter().filter_map(|limits| Some(limits.writes.as_ref()?.join(", "))).collect();
    format!(
        "Your role may change only these files: {}. Create one with an edit tool or a redirect.",
        lists.join("; and of those only ")
    )
}
