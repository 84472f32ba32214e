//! The rules files of the user and of the project. A project's never lift the sandbox, and those that restrict need no trust.

mod parse;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use uncut_tools::{Rule, Rules, Verdict};

pub(crate) use self::parse::written;
use crate::config::Config;
use crate::input_file::read_text;
use crate::{misnamed, usage};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Loaded {
    pub files: Vec<(PathBuf, Vec<Rule>)>,
    pub warnings: Vec<String>,
}

pub fn load(config: &Config) -> anyhow::Result<Loaded> {
    let mut loaded = Loaded::default();
    if config.ignores_rules {
        return Ok(loaded);
    }
    for path in files_in(&config.home.join("rules"))? {
        let rules = read(&path)?.into_iter().map(|(_, rule)| rule).collect();
        loaded.files.push((path, rules));
    }
    let counts = |rule: &&Rule| rule.verdict != Verdict::Sandboxed || config.trusts_project();
    for settings in config.claude.settings.iter().filter(|settings| !settings.permissions.rules.is_empty()) {
        loaded.files.push((settings.path.clone(), settings.permissions.rules.iter().filter(counts).cloned().collect()));
    }
    let Some(folder) = config.project_folder().map(|folder| folder.join("rules")).filter(|folder| folder.exists())
    else {
        return Ok(loaded);
    };
    for path in files_in(&folder)? {
        let (allowing, kept): (Vec<_>, _) =
            read(&path)?.into_iter().partition(|(_, rule)| rule.verdict == Verdict::Allow);
        if let Some((line, _)) = allowing.first() {
            loaded.warnings.push(format!(
                "{}:{line}: a project's `allow` rules are ignored. Copy those that you want to {}.",
                path.display(),
                default_file(&config.home).display()
            ));
        }
        loaded.files.push((path, kept.iter().map(|(_, rule)| rule).filter(counts).cloned().collect()));
    }
    Ok(loaded)
}

impl Loaded {
    pub fn into_rules(self, home: &Path) -> Rules {
        let path = default_file(home);
        Rules::new(self.files.into_iter().flat_map(|(_, rules)| rules).collect(), move |prefix| {
            append(&path, prefix).map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
        })
    }
}

fn default_file(home: &Path) -> PathBuf {
    home.join("rules/default.rules")
}

/// One write in append mode, so that sessions do not overwrite each other's rules.
fn append(path: &Path, prefix: &[String]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut file = fs::OpenOptions::new().create(true).append(true).open(path)?;
    let before = fs::read(path)?;
    if before.contains(&0) {
        return Err(io::Error::other("it is not UTF-8. Save it as that first"));
    }
    let line_end = if before.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let ends_mid_line = before.last().is_some_and(|byte| *byte != b'\n');
    let words: Vec<_> = prefix.iter().map(|word| parse::quoted(word)).collect();
    let rule = format!("prefix_rule(pattern=[{}], decision=\"allow\"){line_end}", words.join(", "));
    file.write_all(format!("{}{rule}", if ends_mid_line { "\n" } else { "" }).as_bytes())
}

fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(|error| usage!("cannot read the rules in {}: {error}", folder.display()))?,
    };
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    if let Some(path) = paths.iter().find(|path| [".rule", ".rules.txt"].iter().any(|end| lower(path).ends_with(end))) {
        return Err(misnamed::error(path, "NAME.rules"));
    }
    paths.retain(|path| lower(path).ends_with(".rules") && path.is_file());
    paths.sort();
    Ok(paths)
}

/// Whether uncut could start with this file.
pub(crate) fn check(path: &Path) -> anyhow::Result<()> {
    read(path).map(drop)
}

fn read(path: &Path) -> anyhow::Result<Vec<(usize, Rule)>> {
    let text = read_text(path, MAX_FILE_BYTES).map_err(|error| usage!("cannot read {}: {error}", path.display()))?;
    parse::rules(&text).map_err(|(line, problem)| usage!("{}:{line}: {problem}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_prefix_reads_back_and_keeps_what_was_there() {
        let home = tempfile::tempdir().unwrap();
        let (path, prefix) = (default_file(home.path()), ["say".to_owned(), "\"é\\ #)\n\r\u{1b}".to_owned()]);
        append(&path, &["ls".into()]).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap() + "# no line break").unwrap();
        append(&path, &prefix).unwrap();
        let [(1, first), (3, second)] = &read(&path).unwrap()[..] else { panic!() };
        assert!(first.matches(&["ls"]) && second.matches(&prefix) && second.verdict == Verdict::Allow);
    }
}
