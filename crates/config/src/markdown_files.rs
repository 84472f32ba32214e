//! The Markdown files below a folder.

use std::path::{Path, PathBuf};

/// Also bounds a loop of links.
const MAX_DEPTH: usize = 4;

/// Sorted. Hidden files and folders are passed over.
pub fn below(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for path in
            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path())
        {
            if path.is_dir() && depth < MAX_DEPTH {
                folders.push((path, depth + 1));
            } else if is_markdown(&path) && path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}
