//! The parts of a git repository that a commit must write, and those that make git run programs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use uncut_config::hidden::in_home;
use uncut_config::input_file::{read_bytes, read_text};
use uncut_sandbox::git_config::{self, Setting};
use uncut_sandbox::join;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NESTING: usize = 8;
/// `commondir` tells git to take hooks and config from elsewhere.
const CONTROLS: [&str; 2] = ["hooks", "commondir"];
const CONFIGS: [&str; 2] = ["config", "config.worktree"];
/// Files that include each other must not hold up the start.
const MAX_FILES: usize = 4000;

#[derive(Default)]
pub struct Repository {
    pub writable: Option<PathBuf>,
    /// What tells git which programs to run, or where to look for that. Each may not exist.
    pub controls: Vec<PathBuf>,
    /// Those of them that hold settings.
    pub configs: Vec<PathBuf>,
    /// The repository's folder of hooks, which may not exist.
    pub hooks: Option<PathBuf>,
    /// Its `.git` if that leads elsewhere, and those of its submodules.
    pub links: Vec<PathBuf>,
}

impl Repository {
    pub fn at(work_tree: &Path) -> Self {
        let (dot_git, common) = (work_tree.join(".git"), common_folder(work_tree));
        // Its controls are protected even if nothing makes it writable yet.
        let folder = common.clone().or_else(|| named_folder(work_tree));
        let mut repository = Self { hooks: folder.as_ref().map(|folder| folder.join("hooks")), ..Self::default() };
        repository.links.extend(Some(dot_git.clone()).filter(|path| path.is_symlink() || path.is_file()));
        repository.protect(folder.as_ref().unwrap_or(&dot_git), MAX_NESTING);
        for file in users_configs().into_iter().chain(repository.configs.clone()) {
            repository.follow(file, work_tree, MAX_NESTING);
        }
        Self { writable: common, ..repository }
    }

    /// Protects a file of settings, each file that it includes under any condition, and each folder of hooks that they name.
    fn follow(&mut self, file: PathBuf, work_tree: &Path, nesting: usize) {
        for setting in settings(&file).into_iter().filter(|setting| !setting.value.is_empty()) {
            let path = Path::new(OsStr::from_bytes(&setting.value));
            match setting.name.as_str() {
                "core.hookspath" => self.controls.push(join(work_tree, path)),
                "include.path" | "includeif.*.path" if nesting > 0 && self.configs.len() < MAX_FILES => {
                    self.follow(join(file.parent().unwrap_or(&file), path), work_tree, nesting - 1);
                }
                _ => {}
            }
        }
        self.controls.push(file.clone());
        self.configs.push(file);
    }

    fn protect(&mut self, folder: &Path, nesting: usize) {
        self.controls.extend(CONTROLS.map(|name| folder.join(name)));
        self.configs.extend(CONFIGS.map(|name| folder.join(name)));
        for name in ["modules", "worktrees"] {
            self.protect_below(&folder.join(name), nesting);
        }
    }

    /// A submodule's name may have slashes in it.
    fn protect_below(&mut self, folder: &Path, nesting: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| nesting > 0) {
            if entry.path().join("HEAD").exists() {
                self.links.extend(work_tree_of(&entry.path()).map(|tree| tree.join(".git")));
                self.protect(&entry.path(), nesting - 1);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.protect_below(&entry.path(), nesting - 1);
            }
        }
    }
}

/// The folder of the repository that `work_tree` belongs to.
pub fn common_folder(work_tree: &Path) -> Option<PathBuf> {
    let dot_git = work_tree.join(".git");
    if dot_git.symlink_metadata().is_ok_and(|found| found.is_dir()) { Some(dot_git) } else { linked_folder(work_tree) }
}

/// The repository of a linked work tree or a submodule. It must name the work tree in turn: else a `.git` file in
/// a download could make any folder writable.
fn linked_folder(work_tree: &Path) -> Option<PathBuf> {
    let (dot_git, read) = (work_tree.join(".git"), |path: &Path| read_text(path, MAX_FILE_BYTES).ok());
    let folder = named_folder(work_tree)?;
    let leads_to = |link: &str, target: &Path| folder.join(link.trim()).canonicalize().is_ok_and(|real| real == target);
    if read(&folder.join("gitdir")).is_some_and(|link| leads_to(&link, &dot_git)) {
        return folder
            .parent()
            .filter(|parent| parent.ends_with("worktrees"))?
            .parent()
            .map(Path::to_owned)
            .filter(|common| common.join("HEAD").is_file());
    }
    (work_tree_of(&folder)? == work_tree).then_some(folder)
}

/// Where `.git` leads as a link or a file, whether or not that is this work tree's. A bare repository leads to itself.
pub fn named_folder(work_tree: &Path) -> Option<PathBuf> {
    let dot_git = work_tree.join(".git");
    if dot_git.is_file() {
        return work_tree
            .join(read_text(&dot_git, MAX_FILE_BYTES).ok()?.strip_prefix("gitdir:")?.trim())
            .canonicalize()
            .ok();
    }
    let is_bare = || work_tree.join("HEAD").is_file() && work_tree.join("objects").is_dir();
    dot_git.canonicalize().ok().or_else(|| is_bare().then(|| work_tree.to_owned()))
}

/// As a submodule's repository names it.
fn work_tree_of(folder: &Path) -> Option<PathBuf> {
    let named = settings(&folder.join("config")).into_iter().rfind(|setting| setting.name == "core.worktree")?;
    folder.join(OsStr::from_bytes(&named.value)).canonicalize().ok()
}

/// Those of the user and of the system.
fn users_configs() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut files = in_home(&[".gitconfig", ".config/git/config"]);
    files.extend(variable("XDG_CONFIG_HOME").map(|folder| folder.join("git/config")));
    files.extend(variable("GIT_CONFIG_GLOBAL"));
    files.push(variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()));
    files
}

fn settings(file: &Path) -> Vec<Setting> {
    read_bytes(file, MAX_FILE_BYTES).map(|bytes| git_config::parse(&bytes)).unwrap_or_default()
}
