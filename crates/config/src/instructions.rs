//! Finding AGENTS.md files. Each is loaded whole.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::input_file::read_text;
use crate::{hidden, usage};

/// Past any window.
pub const MAX_INSTRUCTION_BYTES: u64 = 16 << 20;
pub const NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];

pub struct InstructionFile {
    pub path: PathBuf,
    pub text: String,
}

/// The home's file, then one per folder from the project's root down to the working folder.
pub fn discover(config: &Config) -> anyhow::Result<Vec<InstructionFile>> {
    let mut files = Vec::from_iter(read_first(config, &config.home, &[])?);
    let folders: Vec<_> = config.cwd.ancestors().take_while(|folder| folder.starts_with(&config.work_root)).collect();
    for folder in folders.into_iter().rev() {
        files.extend(in_project_folder(config, folder)?);
    }
    Ok(files)
}

/// The file of one of the project's folders, unless it has none or the user distrusts the project.
pub fn in_project_folder(config: &Config, folder: &Path) -> anyhow::Result<Option<InstructionFile>> {
    if config.distrusts_project() || folder == config.home {
        return Ok(None);
    }
    read_first(config, folder, &config.values.project_doc_fallback_filenames)
}

/// An empty file hides the later names, and counts as none.
fn read_first(config: &Config, folder: &Path, fallbacks: &[String]) -> anyhow::Result<Option<InstructionFile>> {
    let names = NAMES.into_iter().chain(fallbacks.iter().map(String::as_str).filter(|name| !name.contains('/')));
    let Some(path) = names.map(|name| folder.join(name)).find(|path| path.is_file()) else { return Ok(None) };
    if path.is_symlink() && hidden::read_policy(config).check(&path.canonicalize()?, false).is_err() {
        return Err(usage!("{} is a link to a hidden file, which may hold secrets. Remove it.", path.display()));
    }
    let text = read_text(&path, MAX_INSTRUCTION_BYTES)
        .map_err(|error| usage!("cannot read the instructions in {}: {error}", path.display()))?;
    Ok((!text.trim().is_empty()).then_some(InstructionFile { path, text }))
}
