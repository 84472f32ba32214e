//! Random workspaces and turns, with a user who works between the calls, and kills.
//!
//! After an undo, the files and git's state must be the start plus the user's edits. After a redo, they must be the end.
//! `SEEDS=10000` runs more than the usual few, and `FIRST_SEED` says where to start.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use uncut_checkpoint::Recording;

use crate::workspace::{Ids, RUN, Tree, Workspace};

const NAMES: [&str; 9] = ["a", "b", "long", "sub", "sub/c", "with space", ".env", "notes/idea", "draft.bak"];
const REPOSITORY: &str = "printf '%s\\n' .env /notes '*.bak' >.gitignore; seq 20 >long; mkdir sub notes; echo a >a
    echo c >sub/c; echo key >.env; git init -q --template=; git add .; git commit -qm first; git tag first";
/// `$F` and `$G` are files, `$B` is a branch or tag, and `$N` is a number that comes only once.
const FILE_COMMANDS: [&str; 10] = [
    r#"echo $N >"$F""#,
    r#"echo $N >>"$F""#,
    r#"rm -rf "$F""#,
    r#"mv "$F" "$G""#,
    r#"cp -R "$F" "$G""#,
    r#"rm -rf "$F"; mkdir -p "$F"; echo $N >"$F/inner""#,
    r#"rm -rf "$F"; ln -s nowhere$N "$F""#,
    r#"chmod 750 "$F""#,
    r#"tail -n +2 long >shorter && mv shorter long"#,
    r#"mkdir -p new/deep; echo $N >new/deep/file"#,
];
const GIT_COMMANDS: [&str; 20] = [
    r#"git add -f "$F""#,
    r#"git rm -rf "$F""#,
    r#"echo $N >"$F"; git add -A; git commit -m $N"#,
    r#"git commit --amend -am $N"#,
    r#"git switch -c $B; echo $N >a; git commit -am $N"#,
    r#"git switch $B || git switch main"#,
    r#"git switch --detach"#,
    r#"git switch main; git branch -D $B"#,
    r#"git tag -fam $N tag-$B"#,
    r#"git tag -d tag-$B"#,
    r#"echo $N >>a; git stash -u"#,
    r#"git stash pop"#,
    r#"git stash clear"#,
    r#"git reset --hard HEAD~ || git reset --hard"#,
    r#"git merge $B"#,
    r#"git rebase $B"#,
    r#"git clean -fdx"#,
    r#"git pack-refs --all"#,
    r#"git reflog expire --expire=now --all; git gc --prune=now"#,
    r#"git status"#,
];
const WRECKING_COMMANDS: [&str; 4] =
    ["rm -rf .git", "rm -rf .git; git init --template=", "rm -rf ./* .[a-z]*", "rm -rf .git/objects/* .git/index"];
/// Longer than the tick of the clock that file times come from.
const TICK: Duration = Duration::from_millis(11);

#[test]
fn an_undo_leaves_the_start_plus_the_users_edits_and_a_redo_the_end() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, mut counts) = (number("FIRST_SEED", 0), BTreeMap::<&str, u64>::new());
    for seed in first..first + number("SEEDS", 60) {
        let events = std::panic::catch_unwind(|| Simulation::new(seed).run());
        for event in events.unwrap_or(vec!["failures"]) {
            *counts.entry(event).or_default() += 1;
        }
    }
    assert!(!counts.contains_key("failures"), "{counts:?}");
    #[allow(clippy::print_stdout, reason = "the manual gives these figures")]
    {
        println!("{counts:?}");
    }
}

struct Simulation {
    space: Workspace,
    random: Rng,
    /// What has been done, for the message of a failure.
    story: Vec<String>,
    events: Vec<&'static str>,
    /// The start plus the user's edits.
    tree: Tree,
    git: Vec<String>,
    edited: Vec<String>,
    lacks_last_note: bool,
    /// Edited after such a kill, which hides whether the turn had changed it too. An undo leaves it alone.
    edited_unseen: Option<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let (space, random, story) = (Workspace::with(REPOSITORY), Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let (events, tree, git, edited) = Default::default();
        Self { space, random, story, events, tree, git, edited, lacks_last_note: false, edited_unseen: None }
    }

    fn run(mut self) -> Vec<&'static str> {
        let preparation = self.script(5, false);
        self.space.shell(&preparation).output().unwrap();
        (self.tree, self.git) = (self.space.tree(), self.space.git_state());
        let turn = self.turn();

        let mut end = (self.space.tree(), self.space.git_state());
        let (changes, plan) = (self.space.changes(&turn), self.space.plan(&turn, &turn, false));
        // Only a path that the user has edited may be in conflict. The rest must be right even if that is overwritten.
        let is_edited = |path: &PathBuf| self.edited.iter().any(|name| self.space.path(name) == *path);
        // Nothing tells who deleted a file in the moment before a kill, once the user has changed its folder too.
        let is_explained = |path: &PathBuf| is_edited(path) || (self.lacks_last_note && !path.is_file());
        let (conflicts, unclear) = (plan.conflicts.clone(), changes.unclear());
        let are_named = conflicts.iter().all(|path| is_edited(path) || unclear.contains(path));
        assert!(are_named, "{conflicts:?} in conflict after {:#?}", self.story);
        assert!(unclear.iter().all(is_explained), "{unclear:?} unclear after {:#?}", self.story);
        let is_forced = !conflicts.is_empty() || !unclear.is_empty();
        let mut doubtful: Vec<_> = conflicts.into_iter().chain(unclear).filter(is_edited).collect();
        doubtful.extend(self.edited_unseen.iter().map(|name| self.space.path(name)));
        self.events.extend(is_forced.then_some("undos that named a doubt, and were forced"));
        self.events.extend(plan.merged.iter().map(|_| "merges"));
        let plan = if is_forced { self.space.plan(&turn, &turn, true) } else { plan };

        let restore = |plan| self.space.restore(plan).unwrap_or_else(|error| panic!("{error} after {:#?}", self.story));
        let mut undo = restore(&plan);
        if self.random.u8(..8) == 0 {
            // As a kill leaves it before the session's log has the undo.
            self.events.push("undos killed");
            self.space.store().roll_back_unfinished(&turn.0, &self.space.job()).unwrap();
            self.assert_state(&end, &[], "a killed undo");
            undo = restore(&plan);
        }
        self.assert_state(&(self.tree.clone(), self.git.clone()), &doubtful, "the undo");
        self.space.redo(&undo, &turn);
        // The lock of a git that was killed is not worth bringing back.
        end.1.retain(|line| !line.ends_with(".lock"));
        self.assert_state(&end, &[], "the redo");
        self.events
    }

    fn turn(&mut self) -> Ids {
        let mut recording = self.space.record();
        let ids = recording.ids().unwrap();
        for _ in 0..self.random.usize(1..5) {
            self.user_works();
            recording.begin_work().unwrap();
            let script = self.script(3, true);
            self.events.push("calls");
            if self.random.u8(..8) == 0 {
                self.kill_during(&script, recording);
                break;
            }
            self.space.shell(&script).output().unwrap();
            recording.end_work().unwrap();
        }
        self.user_works();
        ids
    }

    fn kill_during(&mut self, script: &str, mut recording: Recording) {
        self.events.push("turns killed");
        let mut command = self.space.shell(script);
        let child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(self.random.u64(..12_000)));
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.wait_with_output().unwrap();
        self.lacks_last_note = self.random.bool();
        if !self.lacks_last_note {
            recording.note_activity().unwrap();
        }
        drop(recording);
        self.story.push(format!("killed, before its activity was noted: {}", self.lacks_last_note));

        // As the process that supervises commands does.
        std::thread::sleep(TICK);
        File::options().append(true).open(self.space.store().run_file(RUN)).unwrap().write_all(b"\n").unwrap();
        std::thread::sleep(TICK);
    }

    fn script(&mut self, max_commands: usize, can_wreck: bool) -> String {
        let mut script = String::new();
        for _ in 0..self.random.usize(1..=max_commands) {
            let commands = match self.random.u8(..20) {
                0 if can_wreck => &WRECKING_COMMANDS[..],
                0..9 => &FILE_COMMANDS,
                _ => &GIT_COMMANDS,
            };
            let [file, other] = [(); 2].map(|()| self.random.choice(NAMES).unwrap());
            let (branch, number) = (self.random.choice(["one", "two"]).unwrap(), 100 + self.story.len());
            let command = self.random.choice(commands).unwrap();
            let line = format!("F='{file}' G='{other}' B={branch} N={number}; {command}\n");
            script += &line;
            self.story.push(format!("{}: {line}", if can_wreck { "turn" } else { "before" }));
        }
        script
    }

    fn user_works(&mut self) {
        let text = format!("mine {}\n", self.story.len());
        let done = match self.random.u8(..8) {
            0 | 1 => self.user_writes(&format!("letter{}", self.story.len()), &text, false),
            2 => {
                let name = self.random.choice(["a", "b", ".env"]).unwrap();
                self.user_writes(name, &text, false)
            }
            3 => self.user_writes("long", &text, true),
            4 => self.user_tags(),
            _ => None,
        };
        self.events.extend(done.iter().map(|_| "edits by the user"));
        self.story.extend(done);
    }

    fn user_writes(&mut self, name: &str, text: &str, appends: bool) -> Option<String> {
        let path = self.space.path(name);
        if !path.symlink_metadata().map_or(!appends, |found| found.is_file()) {
            return None;
        }
        let old = if appends { fs::read(&path).unwrap() } else { Vec::new() };
        fs::write(&path, [&old, text.as_bytes()].concat()).unwrap();
        let (_, content) = self.tree.entry(name.into()).or_insert((path.metadata().unwrap().mode(), Vec::new()));
        if !appends {
            content.clear();
        }
        content.extend(text.as_bytes());
        self.edited.push(name.into());
        self.edited_unseen = self.lacks_last_note.then(|| name.into());
        Some(format!("user writes {name}"))
    }

    fn user_tags(&mut self) -> Option<String> {
        let name = format!("mine{}", self.story.len());
        self.space.shell(&format!("git tag {name} first")).output().unwrap().status.success().then_some(())?;
        let first = self.git.iter().find(|line| line.starts_with("refs/tags/first ")).unwrap();
        self.git.push(first.replace("first", &name));
        self.git.sort();
        Some(format!("user tags {name}"))
    }

    fn assert_state(&self, (tree, git): &(Tree, Vec<String>), skipped: &[PathBuf], step: &str) {
        let found = self.space.tree();
        let is_skipped = |name: &Path| skipped.iter().any(|path| self.space.scope.project.join(name).starts_with(path));
        for name in tree.keys().chain(found.keys()).filter(|name| !is_skipped(name)) {
            let [found, wanted] =
                [&found, tree].map(|tree| tree.get(name).map(|(mode, bytes)| (mode, String::from_utf8_lossy(bytes))));
            assert_eq!(found, wanted, "{} after {step}: {:#?}", name.display(), self.story);
        }
        // A redo brings back all that the turn made. It does not take away again the objects of a repository that it broke.
        if step == "the redo" && git.iter().any(|line| line == "objects are missing") {
            return;
        }
        assert_eq!(&self.space.git_state(), git, "after {step}: {:#?}", self.story);
    }
}
