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
    let first_of = |folder: &Path, fallbacks: &[String]| {
        let names = NAMES.into_iter().chain(fallbacks.iter().map(String::as_str).filter(|name| !name.contains('/')));
        names.map(|name| folder.join(name)).find(|path| path.is_file())
    };
    let mut folders: Vec<_> =
        config.cwd.ancestors().take_while(|folder| folder.starts_with(&config.work_root)).collect();
    folders.retain(|folder| !config.distrusts_project() && *folder != config.home);
    let in_project =
        folders.into_iter().rev().filter_map(|folder| first_of(folder, &config.values.project_doc_fallback_filenames));

    let mut files = Vec::new();
    for path in first_of(&config.home, &[]).into_iter().chain(in_project) {
        if path.is_symlink() && hidden::read_policy(config).check(&path.canonicalize()?, false).is_err() {
            return Err(usage!("{} is a link to a hidden file, which may hold secrets. Remove it.", path.display()));
        }
        let text = read_text(&path, MAX_INSTRUCTION_BYTES)
            .map_err(|error| usage!("cannot read the instructions in {}: {error}", path.display()))?;
        if !text.trim().is_empty() {
            files.push(InstructionFile { path, text });
        }
    }
    Ok(files)
}
