//! Files that look like they were meant for uncut, under a name that it does not read.

use std::path::{Path, PathBuf};

use crate::usage;

/// Those that can hold a restriction.
const SETTINGS: [&str; 3] = ["config.toml", "hooks.json", "rules"];
/// A folder with more entries is no place for settings, and listing it would slow the start.
const MAX_ENTRIES: usize = 2000;

/// Fails if `folder` lacks one of our files of settings, and has a look-alike of it.
pub fn check_settings(folder: &Path) -> anyhow::Result<()> {
    let names = names_in(folder);
    for wanted in SETTINGS.into_iter().filter(|wanted| !names.iter().any(|name| name == wanted)) {
        // Where the file system ignores letter case, the look-alike is the file.
        if let Some(name) = names.iter().find(|name| looks_like(name, wanted) && !folder.join(wanted).exists()) {
            return Err(error(&folder.join(name), wanted));
        }
    }
    Ok(())
}

pub fn error(path: &Path, wanted: &str) -> anyhow::Error {
    usage!("{} is not read, and may hold a restriction. Rename it to {wanted}, or move it away.", path.display())
}

/// The first file in `folder`, by name, for which `fits` holds.
pub fn find(folder: &Path, fits: impl Fn(&str) -> bool) -> Option<PathBuf> {
    names_in(folder).into_iter().filter(|name| fits(name)).map(|name| folder.join(name)).find(|path| path.is_file())
}

/// Each entry of `folder` that is one of `wanted` in another letter case, with that name. Where the file system ignores
/// case, there is none.
pub fn in_other_case<'a>(folder: &Path, wanted: &[&'a str]) -> Vec<(PathBuf, &'a str)> {
    let misspelt = |name: String| {
        let meant = wanted.iter().find(|wanted| wanted.eq_ignore_ascii_case(&name) && !folder.join(wanted).exists())?;
        Some((folder.join(name), *meant))
    };
    names_in(folder).into_iter().filter_map(misspelt).collect()
}

/// As `Config.toml`, `config.toml.txt`, `config.yaml`, `.config.toml` and `hook.json` are. A backup is not.
pub fn looks_like(name: &str, wanted: &str) -> bool {
    const ENDINGS: [&str; 8] = ["", "json", "jsonc", "markdown", "md", "toml", "yaml", "yml"];
    let name = name.trim().trim_start_matches('.').to_lowercase();
    let name = name.strip_suffix(".txt").unwrap_or(&name);
    let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
    let (wanted_stem, wanted_ending) = wanted.split_once('.').unwrap_or((wanted, ""));
    // A folder of scripts is often called `hooks`.
    let has_ending = ENDINGS.contains(&ending) && ending.is_empty() == wanted_ending.is_empty();
    let is_prose = |ending| ["md", "markdown"].contains(&ending);
    has_ending
        && is_prose(ending) == is_prose(wanted_ending)
        && strsim::osa_distance(stem, &wanted_stem.to_lowercase()) <= 1
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES);
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_file() {
        for name in ["Config.TOML", "config.toml.txt", "config.yaml", ".config.toml", "confg.toml", "config.toml "] {
            assert!(looks_like(name, "config.toml"), "{name}");
        }
        for name in ["config.toml.bak", "config.toml~", "work.config.toml", "config", "config.md", "catalog.toml"] {
            assert!(!looks_like(name, "config.toml"), "{name}");
        }
        assert!(["AGENT.md", "АGENTS.md", "AGENTS.md.txt"].iter().all(|name| looks_like(name, "AGENTS.md")));
        assert!(!looks_like("agents.toml", "AGENTS.md") && !looks_like("hooks", "hooks.json"));
    }
}
