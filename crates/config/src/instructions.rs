//! Finding AGENTS.md files, or Claude Code's in their place. Each is loaded whole.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::input_file::{read_bytes, read_text};
use crate::{base_files, claude, hidden, markdown_files, misnamed, usage};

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
    let folders: Vec<_> = config.folders_up_to_root().collect();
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
    match read_first(config, folder, &config.values.project_doc_fallback_filenames)? {
        Some(file) => Ok(Some(file)),
        // An empty file says that the folder has none.
        None if NAMES.iter().any(|name| base_files::is_file(config.base_files.as_deref(), &folder.join(name))) => {
            Ok(None)
        }
        None => read_claudes(config, folder),
    }
}

fn read_claudes(config: &Config, folder: &Path) -> anyhow::Result<Option<InstructionFile>> {
    let policy = LazyCell::new(|| hidden::read_policy(config));
    let read_if_allowed = |path: &Path| {
        if !base_files::is_file(config.base_files.as_deref(), path) {
            return Ok(None);
        }
        // Otherwise a repository could have any of the user's files sent to the provider.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let may_name = real.starts_with(&config.work_root) || config.trusts_project();
        // An import may name an image. Markdown with a NUL in it is text in another encoding, and gets an error.
        let is_binary = || {
            !markdown_files::is_markdown(path)
                && read_bytes(path, MAX_INSTRUCTION_BYTES).is_ok_and(|bytes| uncut_text::decode(&bytes).contains('\0'))
        };
        if !may_name || policy.check(&real, false).is_err() || is_binary() {
            return Ok(None);
        }
        Ok(read(config, path.to_owned())?.map(|file| file.text))
    };
    // The prompt has the instructions of the folders above.
    let is_given = |path: &Path| {
        let Some(above) = path.parent().filter(|above| *above != folder && folder.starts_with(above)) else {
            return false;
        };
        let own_name = if above.join(NAMES[1]).exists() { NAMES[1] } else { "CLAUDE.md" };
        above.starts_with(&config.work_root) && path.ends_with(own_name)
    };
    let mut files = claude::instructions::files_in(folder);
    // Deeper down, `claude.md` is more likely to be a page about Claude.
    if config.cwd.starts_with(folder) {
        files.splice(..0, claude::instructions::files_in_other_case(folder));
    }
    let gathered = claude::instructions::gather(&files, &read_if_allowed, &is_given)?;
    Ok(gathered.map(|(path, text)| InstructionFile { path, text }))
}

/// Names each file that looks like an AGENTS.md, in a folder that has none.
pub fn look_alikes(config: &Config) -> Vec<String> {
    let folders = config.folders_up_to_root();
    let lacking = folders.chain([&*config.home]).filter(|folder| !folder.join(NAMES[1]).exists());
    let is_other = |name: &str| misnamed::looks_like(name, NAMES[1]) && !name.eq_ignore_ascii_case(NAMES[1]);
    let is_fallback = |name: &str| config.values.project_doc_fallback_filenames.iter().any(|other| other == name);
    let found = lacking.filter_map(|folder| misnamed::find(folder, |name| is_other(name) && !is_fallback(name)));
    found
        .map(|path| format!("{} is not read. If it holds instructions, rename it to {}.", path.display(), NAMES[1]))
        .collect()
}

/// In a project an empty file hides the later names, and counts as none. In the home it is passed over.
fn read_first(config: &Config, folder: &Path, fallbacks: &[String]) -> anyhow::Result<Option<InstructionFile>> {
    let is_home = folder == config.home;
    // Deeper down, `agents.md` is more likely to be a page about agents.
    let is_on_the_way = is_home || config.cwd.starts_with(folder);
    let in_other_case = |wanted: &str| {
        misnamed::find(folder, |name| {
            name.eq_ignore_ascii_case(wanted) && (is_on_the_way || name.starts_with("AGENTS"))
        })
    };
    let names = NAMES.into_iter().chain(fallbacks.iter().map(String::as_str).filter(|name| !name.contains('/')));
    let exact =
        names.map(|name| folder.join(name)).filter(|path| base_files::is_file(config.base_files.as_deref(), path));
    for path in exact.chain(NAMES.into_iter().filter_map(in_other_case)) {
        let file = read(config, path)?;
        if file.is_some() || !is_home {
            return Ok(file);
        }
    }
    Ok(None)
}

fn read(config: &Config, path: PathBuf) -> anyhow::Result<Option<InstructionFile>> {
    if let Some(text) = config.base_files.as_ref().and_then(|base| base.text(&path)) {
        return Ok(text.filter(|text| !text.trim().is_empty()).map(|text| InstructionFile { path, text }));
    }
    if path.is_symlink() && hidden::read_policy(config).check(&path.canonicalize()?, false).is_err() {
        return Err(usage!("{} is a link to a hidden file, which may hold secrets. Remove it.", path.display()));
    }
    let text = read_text(&path, MAX_INSTRUCTION_BYTES)
        .map_err(|error| usage!("cannot read the instructions in {}: {error}", path.display()))?;
    Ok((!text.trim().is_empty()).then_some(InstructionFile { path, text }))
}
