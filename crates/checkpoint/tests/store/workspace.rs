//! A project and a store in a temporary folder.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use uncut_checkpoint::{Changes, Limits, Plan, Recording, Scope, Store};

pub const RUN: &str = "run";
const GIT_CONFIG: &str = "[user]\nname = user\nemail = user@example.com\n[init]\ndefaultBranch = main\n\
                          [gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\nfsync = none\n";

/// The ids of the workspace before a turn or an undo, and after it.
pub type Ids = (String, String);
/// Each path's mode and content.
pub type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub struct Workspace {
    pub root: PathBuf,
    pub scope: Scope,
    limits: Limits,
    undos: Cell<u32>,
    _folder: tempfile::TempDir,
}

impl Workspace {
    pub fn new(limits: Limits) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let scope = Scope { project: root.join("project"), ..Scope::default() };
        fs::create_dir(&scope.project).unwrap();
        fs::write(root.join(".gitconfig"), GIT_CONFIG).unwrap();
        Self { root, scope, limits, undos: Cell::new(0), _folder: folder }
    }

    /// After `script` has run in it.
    pub fn with(script: &str) -> Self {
        let workspace = Self::new(Limits::default());
        workspace.run(script);
        workspace
    }

    /// A new one each time, as in a new process.
    pub fn store(&self) -> Store {
        Store::new(self.root.join("store"), self.limits)
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.scope.project).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.root);
        command.env("GIT_CEILING_DIRECTORIES", &self.root).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        command
    }

    /// Returns what it printed. Every command in it must succeed.
    pub fn run(&self, script: &str) -> String {
        let output = self.shell(&format!("set -e\n{script}")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn record(&self) -> Recording {
        self.store().record(&self.scope, RUN, &|| false).unwrap()
    }

    /// A turn of one command.
    pub fn turn(&self, script: &str) -> Ids {
        self.turn_of(|| drop(self.run(script)))
    }

    pub fn turn_of(&self, work: impl FnOnce()) -> Ids {
        let mut recording = self.record();
        recording.begin_work().unwrap();
        work();
        recording.end_work().unwrap();
        recording.ids().unwrap()
    }

    pub fn changes(&self, (before, after): &Ids) -> Changes {
        self.store().changes(before, after).unwrap()
    }

    /// How to take back `step`, which is `turn` or an undo of it.
    pub fn plan(&self, step: &Ids, turn: &Ids, force: bool) -> Plan {
        self.store().plan(&self.changes(step), &turn.0, force).unwrap()
    }

    /// The name of the latest restore.
    pub fn job(&self) -> String {
        self.undos.get().to_string()
    }

    pub fn restore(&self, plan: &Plan) -> io::Result<Ids> {
        self.undos.set(self.undos.get() + 1);
        self.store().restore(plan, &self.job())
    }

    pub fn undo(&self, turn: &Ids) -> Ids {
        self.redo(turn, turn)
    }

    pub fn redo(&self, undo: &Ids, turn: &Ids) -> Ids {
        let plan = self.plan(undo, turn, false);
        assert_eq!(plan.conflicts, Vec::<PathBuf>::new());
        self.restore(&plan).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scope.project.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A file in the project's part of the store.
    pub fn stored(&self, name: &str) -> PathBuf {
        let folders = fs::read_dir(self.root.join("store")).unwrap().map(|entry| entry.unwrap().path());
        folders.into_iter().find(|folder| !folder.ends_with("runs")).unwrap().join(name)
    }

    pub fn tree(&self) -> Tree {
        tree(&self.scope.project)
    }

    /// What git says of the refs, `HEAD`, the index, the stashes and an unfinished merge or rebase, and whether it misses
    /// an object. Each line stands alone.
    pub fn git_state(&self) -> Vec<String> {
        let script = "git for-each-ref --format='%(refname) %(objectname)'; cat .git/HEAD; git ls-files --stage
            git log --walk-reflogs --format='%gd %H' refs/stash --; ls -d .git/MERGE_HEAD .git/rebase-merge .git/*.lock
            git rev-list --objects --all --reflog --indexed-objects --quiet || echo objects are missing";
        let mut lines: Vec<_> =
            String::from_utf8_lossy(&self.shell(script).output().unwrap().stdout).lines().map(String::from).collect();
        lines.sort();
        lines
    }
}

/// Of `.git` it has only the folder.
pub fn tree(folder: &Path) -> Tree {
    let mut found = Tree::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name, metadata) = (entry.path(), PathBuf::from(entry.file_name()), entry.metadata().unwrap());
        let mut content = Vec::new();
        if metadata.is_symlink() {
            content = fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes();
        } else if metadata.is_file() {
            content = fs::read(&path).unwrap();
        } else if metadata.is_dir() && name != Path::new(".git") {
            found.extend(tree(&path).into_iter().map(|(inner, value)| (name.join(inner), value)));
        }
        found.insert(name, (metadata.mode(), content));
    }
    found
}
