//! Finding `SKILL.md` files, in an order that does not depend on the file system.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::config::Config;

const MAX_DEPTH: usize = 6;
/// For each root.
const MAX_FOLDERS: usize = 5000;
const IN_PROJECT: [&str; 4] = [".uncut/skills", ".agents/skills", ".codex/skills", ".claude/skills"];

#[derive(Default)]
pub struct Found {
    /// Nearest to the working folder first.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// Real paths, so that a folder with many links to it is searched once.
    visited: HashSet<PathBuf>,
}

pub fn search(config: &Config) -> Found {
    let mut found = Found::default();
    for root in roots(config) {
        found.walk(root);
    }
    found
}

fn roots(config: &Config) -> Vec<PathBuf> {
    let folders = config.folders_up_to_root().filter(|_| !config.distrusts_project());
    let in_project = folders.flat_map(|folder| IN_PROJECT.map(|name| folder.join(name)));
    let shared = std::env::home_dir().map(|home| home.join(".agents"));
    let own = [Some(config.home.clone()), shared, crate::codex::home(), crate::claude::home()];
    in_project.chain(own.into_iter().flatten().map(|folder| folder.join("skills"))).collect()
}

impl Found {
    fn walk(&mut self, root: PathBuf) {
        if !root.is_dir() {
            return;
        }
        let (mut queue, mut searched) = (VecDeque::from([(root.clone(), 0, false)]), 0);
        while let Some((folder, depth, within_skill)) = queue.pop_front() {
            searched += 1;
            if searched > MAX_FOLDERS {
                return self.warnings.push(format!(
                    "the search for skills in {} stopped after {MAX_FOLDERS} folders. Move other files out of it.",
                    root.display()
                ));
            }
            let (file, inner) = self.list(&folder).unwrap_or_else(|error| {
                self.warnings.push(format!("cannot search {} for skills: {error}", folder.display()));
                Default::default()
            });
            let within_skill = within_skill || file.is_some();
            self.files.extend(file);
            if depth < MAX_DEPTH {
                queue.extend(inner.into_iter().map(|folder| (folder, depth + 1, within_skill)));
            } else if !within_skill && !inner.is_empty() {
                self.warnings.push(format!(
                    "skills are sought {MAX_DEPTH} folders deep, so any below {} are left out. Move them up.",
                    folder.display()
                ));
            }
        }
    }

    /// A folder's skill file and its folders. Nothing if it was listed before.
    fn list(&mut self, folder: &Path) -> io::Result<(Option<PathBuf>, Vec<PathBuf>)> {
        let real = folder.canonicalize().map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other("it is a link that leads nowhere"),
            _ => error,
        })?;
        if !self.visited.insert(real) {
            return Ok(Default::default());
        }
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in folder.read_dir()? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            let is_passed_over = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
            if name.eq_ignore_ascii_case("SKILL.md") {
                files.push(entry.path());
            } else if !is_passed_over && (kind.is_dir() || (kind.is_symlink() && !entry.path().is_file())) {
                folders.push(entry.path());
            }
        }
        folders.sort();
        Ok((files.into_iter().min(), folders))
    }
}
