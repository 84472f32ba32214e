//! Finds the files that a shell's pattern, such as `src/*/mod.rs`, stands for.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};

/// A pattern such as `/*/*/*/*` must not hold up its command.
const MAX_ENTRIES_COMPARED: usize = 20_000;

/// The paths that match, as far as a bounded search finds them. A path with no pattern stands for itself.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    let mut entries_left = MAX_ENTRIES_COMPARED;
    for part in pattern {
        let glob = compile(part);
        let mut longer = Vec::new();
        for folder in paths {
            let literal = folder.join(part);
            match &glob {
                // A name such as `[id]` looks like a pattern, and may be the working folder's.
                Some(glob) if !literal.exists() => longer.extend(matches_in(&folder, part, glob, &mut entries_left)),
                _ => longer.push(literal),
            }
        }
        paths = longer;
    }
    paths
}

/// `None` if this part of a path is no pattern.
fn compile(part: &OsStr) -> Option<GlobSet> {
    let text = part.to_str().filter(|text| text.contains(['*', '?', '[', '{']))?;
    // A set reports a pattern that is too large, where a single matcher would panic.
    GlobSetBuilder::new().add(Glob::new(text).ok()?).build().ok()
}

fn matches_in(folder: &Path, part: &OsStr, glob: &GlobSet, entries_left: &mut usize) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let names: Vec<_> = entries.flatten().take(*entries_left).map(|entry| entry.file_name()).collect();
    *entries_left -= names.len();
    // As in a shell, only a pattern that starts with a dot matches a hidden name.
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    let is_visible = |name: &OsStr| !is_hidden(name) || is_hidden(part);
    names.into_iter().filter(|name| is_visible(name) && glob.is_match(name)).map(|name| folder.join(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_path_may_be_a_pattern() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a/x.rs", "a/y.md", "a/.z.rs", "b/x.rs", "[ab]/x.rs"] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        for (pattern, expected) in [
            ("?/*.rs", "a/x.rs b/x.rs"),
            ("[b-c]/x.rs", "b/x.rs"),
            ("a/*.{md,rs}", "a/x.rs a/y.md"),
            ("a/.*", "a/.z.rs"),
            ("[ab]/*", "[ab]/x.rs"),
            ("a/[", "a/["),
            ("c/*", ""),
        ] {
            let paths = expand(&root.path().join(pattern));
            let mut names: Vec<_> =
                paths.iter().map(|path| path.strip_prefix(root.path()).unwrap().display().to_string()).collect();
            names.sort();
            assert_eq!(names.join(" "), expected, "{pattern}");
        }
    }
}
