//! The store against real folders.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use uncut_checkpoint::{Limits, RestoreError, Scope, Store};

struct Bench {
    root: PathBuf,
    scope: Scope,
    store: Store,
    _folder: tempfile::TempDir,
}

fn bench(limits: Limits) -> Bench {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let scope = Scope { project: root.join("project"), ..Scope::default() };
    fs::create_dir(&scope.project).unwrap();
    Bench { store: Store::new(root.join("store"), limits), root, scope, _folder: folder }
}

impl Bench {
    fn take(&self) -> String {
        self.store.take(&self.scope, &|| false).unwrap()
    }

    /// Runs a script in the project, and takes a checkpoint.
    fn after(&self, script: &str) -> String {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&self.scope.project).status().unwrap().success());
        self.take()
    }

    fn tree(&self) -> Tree {
        tree(&self.scope.project)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.scope.project.join(path)).unwrap()
    }

    fn stored(&self, name: &str) -> PathBuf {
        fs::read_dir(self.root.join("store")).unwrap().next().unwrap().unwrap().path().join(name)
    }

    fn failure(&self, before: &str, after: &str) -> String {
        match self.store.restore(before, after, true) {
            Err(RestoreError::Failed(error)) => error.to_string(),
            _ => panic!("the restore did not fail"),
        }
    }
}

type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn tree(folder: &Path) -> Tree {
    let mut found = Tree::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name, metadata) = (entry.path(), PathBuf::from(entry.file_name()), entry.metadata().unwrap());
        let content = if metadata.is_dir() {
            found.extend(tree(&path).into_iter().map(|(inner, value)| (name.join(inner), value)));
            Vec::new()
        } else if metadata.is_symlink() {
            fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        found.insert(name, (metadata.mode(), content));
    }
    found
}

fn scramble(project: &Path, random: &mut fastrand::Rng) {
    const NAMES: [&str; 6] = ["a", "a.b", "with space", ".dot", "文\"\\", "new\nline"];
    const LINES: [&[u8]; 9] = [b"x\n", b"x\n", b"y\n", b"\n", b"z\r\n", b"\r", b"\xe9\n", b"-- a\n", b"no end"];
    for _ in 0..12 {
        let parts: Vec<_> = (0..random.usize(1..3)).map(|_| random.choice(NAMES).unwrap()).collect();
        let (path, holder) = (project.join(parts.join("/")), project.join(parts[0]));
        if parts.len() > 1 && !holder.is_dir() {
            let _ = fs::remove_file(&holder);
            fs::create_dir(&holder).unwrap();
        }
        let mut text = fs::read(&path).unwrap_or_default();
        let _ = (fs::remove_file(&path), fs::remove_dir_all(&path));
        match random.u8(..6) {
            0 => {}
            1 => symlink(format!("nowhere{}", random.u8(..2)), &path).unwrap(),
            _ => {
                for _ in 0..if text.is_empty() { random.usize(..3) * 30 } else { random.usize(..4) } {
                    let at = random.usize(..=text.len());
                    text.splice(at..text.len().min(at + random.usize(..2)), random.choice(LINES).unwrap().to_vec());
                }
                fs::write(&path, text).unwrap();
                fs::set_permissions(&path, PermissionsExt::from_mode(random.choice([0o600, 0o755]).unwrap())).unwrap();
            }
        }
    }
}

#[test]
fn any_change_can_be_undone_redone_written_out_and_applied_by_git() {
    for seed in 0..60 {
        let (bench, mut random) = (bench(Limits::default()), fastrand::Rng::with_seed(seed));
        let [(before, old), (after, new)] = [(); 2].map(|()| {
            scramble(&bench.scope.project, &mut random);
            (bench.take(), bench.tree())
        });
        let undone = bench.store.restore(&before, &after, false).unwrap();
        assert_eq!(bench.tree(), old, "seed {seed}");
        bench.store.restore(&undone.before, &undone.after, false).unwrap();
        assert_eq!(bench.tree(), new, "seed {seed}");

        let (copy, patch) = (bench.root.join("copy"), bench.root.join("patch"));
        bench.store.write_out(&before, &copy).unwrap();
        assert_eq!(tree(&copy), old, "seed {seed}");
        bench.store.compare(&before, &after).unwrap().write_patch(&mut File::create(&patch).unwrap()).unwrap();
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CEILING_DIRECTORIES", &bench.root);
        let applied = git.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&copy).arg("apply").arg(&patch).output().unwrap();
        assert!(applied.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&applied.stderr));
        // Git keeps no folders, and of a mode only the kind and whether it is executable.
        let as_git_sees = |tree: Tree| -> Tree {
            let files = tree.into_iter().filter(|(_, (mode, _))| mode & 0o170000 != 0o040000);
            files.map(|(path, (mode, content))| (path, (mode & 0o170100, content))).collect()
        };
        assert_eq!(as_git_sees(tree(&copy)), as_git_sees(new), "seed {seed}");
    }
}

#[test]
fn what_one_checkpoint_left_out_is_named_and_never_touched() {
    let bench = bench(Limits { file_bytes: 30, ..Limits::default() });
    let before = bench.after(
        "printf '.env\\nout/\\n' >.gitignore; mkdir out; echo key >.env; echo o >out/o; seq 99 >shrinks; echo 1 >grows
         echo 1 >later; mkfifo pipe",
    );
    let after = bench.after("echo later >.gitignore; echo 1 >shrinks; seq 99 >grows; echo 2 >later; rm pipe");
    let mut expected = bench.tree();
    expected.get_mut(Path::new(".gitignore")).unwrap().1 = b".env\nout/\n".into();
    let restored = bench.store.restore(&before, &after, true).unwrap();
    assert_eq!(bench.tree(), expected);
    let named = [".env", "grows", "later", "out", "pipe", "shrinks"].map(|name| bench.scope.project.join(name));
    assert_eq!(restored.difference.left_out, named.into());
}

#[test]
fn a_new_folder_stays_if_it_holds_something_else_and_a_read_only_one_comes_back() {
    let bench = bench(Limits::default());
    let before = bench.after("mkdir empty locked; echo 1 >locked/f; chmod 555 locked");
    let old = bench.tree();
    let after = bench.after("chmod 755 locked; rm -r empty locked; mkdir -p new gone/deep .uncut; touch new/f");
    bench.after("echo mine >new/mine");
    bench.store.restore(&before, &after, false).unwrap();
    assert_eq!(bench.read("new/mine"), "mine\n");
    bench.after("rm new/mine; rmdir new .uncut");
    assert_eq!(bench.tree(), old);
    bench.after("chmod 755 locked");
}

#[test]
fn a_symlink_in_the_way_is_not_followed_and_the_rest_is_rolled_back() {
    let bench = bench(Limits::default());
    let before = bench.after("mkdir sub ../outside; echo 1 >a; echo 1 >sub/f; echo theirs >../outside/f");
    let after = bench.after("echo 2 >a; echo 2 >sub/f; echo new >z");
    bench.after("rm -r sub; ln -s ../outside sub");
    let tree = bench.tree();
    assert!(bench.failure(&before, &after).contains("Nothing was changed"));
    assert_eq!((bench.tree(), bench.read("../outside/f")), (tree, "theirs\n".into()));
}

#[test]
fn a_later_edit_that_cannot_be_kept_is_not_overwritten_even_by_force() {
    let bench = bench(Limits { file_bytes: 30, ..Limits::default() });
    let (before, after) = (bench.after("echo 1 >a"), bench.after("echo 2 >a"));
    bench.after("seq 99 >a");
    assert!(bench.failure(&before, &after).contains("too large"));
    assert!(bench.read("a").ends_with("99\n"));
}

#[test]
fn a_killed_restore_is_finished_by_the_next_and_loses_no_edit() {
    let bench = bench(Limits::default());
    let (before, after) = (bench.after("echo 1 | tee a >b"), bench.after("echo 2 | tee a >b"));
    bench.after("echo mine >a");
    let first = bench.store.restore(&before, &after, true).unwrap();
    // As a kill between the two files leaves it.
    bench.after("echo 2 >b; touch .uncut-restoring");
    fs::write(bench.stored("restoring"), format!("{before} {after} {}", first.before)).unwrap();
    let second = bench.store.restore(&before, &after, false).unwrap();
    assert_eq!((bench.read("b"), bench.tree().len()), ("1\n".into(), 2));
    bench.store.restore(&second.before, &second.after, false).unwrap();
    assert_eq!([bench.read("a"), bench.read("b")], ["mine\n", "2\n"]);
}

#[test]
fn past_a_limit_nothing_is_stored() {
    let limits = Limits::default();
    for (limits, named) in [(Limits { entries: 2, ..limits }, "2 files"), (Limits { total_bytes: 2, ..limits }, "MiB")]
    {
        let bench = bench(limits);
        for name in ["a", "b", "c"] {
            fs::write(bench.scope.project.join(name), name).unwrap();
        }
        let error = bench.store.take(&bench.scope, &|| false).unwrap_err().to_string();
        assert!(error.contains(named) && error.contains("checkpoints = false"), "{error}");
        assert!(!bench.root.join("store").exists());
    }
}

#[test]
fn a_torn_write_costs_nothing_and_damage_changes_no_file() {
    let bench = bench(Limits::default());
    let before = bench.after("echo 1 >z");
    for name in ["1.pack", "1.index", "latest"] {
        File::options().append(true).open(bench.stored(name)).unwrap().write_all(b"torn").unwrap();
    }
    assert!(bench.store.take(&bench.scope, &|| true).is_err());
    let after = bench.after("echo 2 | tee a >z");
    assert_eq!(bench.store.compare(&before, &after).unwrap().files().len(), 2);

    let tree = bench.tree();
    File::options().write(true).open(bench.stored("1.pack")).unwrap().write_all(b"rot").unwrap();
    assert!(bench.failure(&before, &after).contains("damaged"));
    assert_eq!(bench.tree(), tree);
}

#[test]
fn writers_at_the_same_time_each_get_a_whole_checkpoint() {
    let bench = &bench(Limits::default());
    std::thread::scope(|threads| {
        for writer in 0..6 {
            threads.spawn(move || {
                let copy = bench.root.join(format!("copy{writer}"));
                bench.store.write_out(&bench.after(&format!("echo {writer} >{writer}")), &copy).unwrap();
                assert_eq!(fs::read_to_string(copy.join(writer.to_string())).unwrap(), format!("{writer}\n"));
            });
        }
    });
    assert!(bench.store.write_out(&bench.take(), &bench.root).unwrap_err().to_string().contains("must be empty"));
}

#[test]
fn a_project_keeps_two_packs_and_an_unused_project_goes() {
    let bench = bench(Limits { pack_bytes: 1, ..Limits::default() });
    let [unused, recent] = [("unused", 31), ("recent", 29)].map(|(name, days)| {
        let folder = bench.root.join("store").join(name);
        fs::create_dir_all(&folder).unwrap();
        let then = SystemTime::now() - Duration::from_hours(24 * days);
        File::create(folder.join("lock")).unwrap().set_modified(then).unwrap();
        folder
    });
    let [first, second, third] = [1, 2, 3].map(|number| bench.after(&format!("echo {number} >a")));
    assert!(recent.exists() && !unused.exists());
    assert!(bench.failure(&first, &second).contains("expired"));
    bench.store.restore(&second, &third, false).unwrap();
    assert_eq!(bench.read("a"), "2\n");
}
