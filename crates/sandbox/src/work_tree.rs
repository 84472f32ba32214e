//! Telling the root of a git work tree, as git does.

use std::path::Path;

/// Git passes over a `.git` folder that is no repository, such as an empty one. It never passes over a file.
pub fn is_work_tree(folder: &Path) -> bool {
    let dot_git = folder.join(".git");
    let is_repository = || ["objects", "commondir"].iter().any(|name| dot_git.join(name).exists());
    dot_git.metadata().is_ok_and(|found| found.is_file() || (dot_git.join("HEAD").exists() && is_repository()))
}
