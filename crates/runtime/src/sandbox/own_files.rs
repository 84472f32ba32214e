//! A role's `writes`: the only files that its tools and commands may change.

use std::path::PathBuf;
use std::sync::Arc;

use uncut_config::Config;
use uncut_sandbox::{Access, Files, PathSet, Policy};
use uncut_tools::OpenOwnFiles;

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
        let (files, mut paths) = (Files::new("/", for_tools.clone()), Vec::<PathBuf>::new());
        for location in targets.iter().filter_map(|path| files.locate(path, Access::Write).ok()) {
            // If this fails, so does the command, which then says why.
            let _ = location.create_folders(&mut drop).and_then(|()| location.create());
            paths.extend(Some(location.path().to_owned()).filter(|path| path.is_file()));
        }
        let allowed = for_tools.write_limits.iter().flat_map(PathSet::existing);
        paths.extend(allowed.filter(|path| for_tools.check(path, true).is_ok()).take(MAX_OPENED));
        paths.sort();
        paths.dedup_by(|path, earlier| path.starts_with(earlier));
        Policy { writable: [for_commands.writable.clone(), paths].concat(), ..Policy::clone(&for_commands) }
    })
}

pub fn describe(config: &Config) -> String {
    let lists: Vec<_> =
        config.role_limits.iter().filter_map(|limits| Some(limits.writes.as_ref()?.join(", "))).collect();
    format!(
        "Your role may change only these files: {}. Create one with an edit tool or a redirect.",
        lists.join("; and of those only ")
    )
}
