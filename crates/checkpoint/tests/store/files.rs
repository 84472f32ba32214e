//! Files, links and folders.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use uncut_checkpoint::{Difference, Limits, Selection};

use crate::workspace::{Tree, Workspace, tree};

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
        let (space, mut random) = (Workspace::new(Limits::default()), fastrand::Rng::with_seed(seed));
        scramble(&space.scope.project, &mut random);
        let old = space.tree();
        let turn = space.turn_of(|| scramble(&space.scope.project, &mut random));
        let new = space.tree();
        let undo = space.undo(&turn);
        assert_eq!(space.tree(), old, "seed {seed}");
        space.redo(&undo, &turn);
        assert_eq!(space.tree(), new, "seed {seed}");

        let (copy, mut difference) = (space.root.join("copy"), Difference::default());
        space.store().write_out(&turn.0, &copy).unwrap();
        assert_eq!(tree(&copy), old, "seed {seed}");
        difference.extend(&space.changes(&turn)).unwrap();
        difference.write_patch(&mut File::create(space.root.join("patch")).unwrap()).unwrap();
        space.run(&format!("cd ../copy; git apply ../patch # seed {seed}"));
        // Git keeps no folders, and of a mode only the kind and whether it is executable.
        let as_git_sees = |tree: Tree| -> Tree {
            let files = tree.into_iter().filter(|(_, (mode, _))| mode & 0o170000 != 0o040000);
            files.map(|(path, (mode, content))| (path, (mode & 0o170100, content))).collect()
        };
        assert_eq!(as_git_sees(tree(&copy)), as_git_sees(new), "seed {seed}");
    }
}

#[test]
fn ignored_files_come_back_unless_they_are_large_or_can_be_built_again() {
    let space = Workspace::new(Limits { ignored_file_bytes: 30, ignored_folder_entries: 2, ..Limits::default() });
    space.run(
        "git init -q; printf '%s\\n' .env '*.db' notes build data >.gitignore; mkdir notes build data
         echo key >.env; seq 99 | tee large.db >large.txt; touch notes/a build/a.o build/make.sh data/1 data/2 data/3
         git add -f build/make.sh",
    );
    assert_eq!(space.record().too_large(), ["data", "large.db"].map(|name| space.path(name)));
    let turn = space.turn("rm -r .env large.* notes build data");
    assert_eq!(space.changes(&turn).left_out, ["build", "data", "large.db"].map(|name| space.path(name)).into());
    space.undo(&turn);
    let names = [".env", ".git", ".gitignore", "build", "build/make.sh", "large.txt", "notes", "notes/a"];
    assert_eq!(space.tree().into_keys().collect::<Vec<_>>(), names.map(Path::new));
}

#[test]
fn a_file_that_grows_or_becomes_ignored_in_the_turn_stays_recorded() {
    let space = Workspace::new(Limits { ignored_file_bytes: 30, ..Limits::default() });
    space.run("echo '*.db' >.gitignore; echo 1 >grows.db; mkdir out; echo 1 >out/a");
    let old = space.tree();
    space.undo(&space.turn("seq 99 >grows.db; echo out >.gitignore; echo 2 >out/a"));
    assert_eq!(space.tree(), old);
}

#[test]
fn the_only_copy_of_a_file_that_was_moved_in_is_not_deleted() {
    let space = Workspace::with("mkdir node_modules; echo mine >node_modules/fix.js; sleep 0.05");
    // Not every file system says when a file was made.
    if space.path("node_modules").metadata().unwrap().created().is_ok() {
        space.undo(&space.turn("mv node_modules/fix.js .; touch new"));
        assert_eq!((space.read("fix.js"), space.path("new").exists()), ("mine\n".into(), false));
    }
}

#[test]
fn a_file_larger_than_the_buffers_comes_back() {
    let space = Workspace::with("head -c 5000000 /dev/urandom >large");
    let old = space.tree();
    space.undo(&space.turn("rm large"));
    assert!(space.tree() == old);
}

#[test]
fn a_change_through_a_hard_link_is_seen_under_both_names() {
    let space = Workspace::with("mkdir sub; echo 1 >a; ln a sub/b");
    space.undo(&space.turn("echo 2 >a"));
    assert_eq!([space.read("a"), space.read("sub/b")], ["1\n", "1\n"]);
}

#[test]
fn an_edit_between_two_calls_comes_back_if_the_second_wiped_it() {
    let space = Workspace::with("seq 9 | tee a >original");
    let mut recording = space.record();
    for (command, users) in [("tail -n 8 original >a", "echo mine >>a"), ("cp original a", "true")] {
        recording.begin_work().unwrap();
        space.run(command);
        recording.end_work().unwrap();
        space.run(users);
    }
    space.undo(&recording.ids().unwrap());
    assert_eq!(space.read("a"), space.read("original") + "mine\n");
}

#[test]
fn a_selection_takes_the_folders_of_its_files_along() {
    let space = Workspace::with("mkdir old; touch old/a old/b");
    let turn = space.turn("rm -r old; mkdir new; touch new/a other");
    let only = vec![space.path("old/a"), space.path("new/a")];
    let changes = space.changes(&turn).select(&Selection { only, except: Vec::new() });
    space.restore(&space.store().plan(&changes, &turn.0, false).unwrap()).unwrap();
    assert_eq!(space.tree().into_keys().collect::<Vec<_>>(), ["old", "old/a", "other"].map(Path::new));
}

#[test]
fn a_new_folder_stays_if_it_holds_something_else_and_a_read_only_one_comes_back() {
    let space = Workspace::with("mkdir empty locked; echo 1 >locked/f; chmod 555 locked");
    let old = space.tree();
    let turn = space.turn("chmod 755 locked; rm -r empty locked; mkdir -p new gone/deep .uncut; touch new/f");
    space.run("echo mine >new/mine");
    space.undo(&turn);
    space.run("rm new/mine; rmdir new .uncut");
    assert_eq!(space.tree(), old);
    space.run("chmod 755 locked");
}

#[test]
fn a_symlink_in_the_way_is_not_followed_and_the_rest_is_rolled_back() {
    let space = Workspace::with("mkdir sub ../outside; echo 1 >a; echo 1 >sub/f; echo theirs >../outside/f");
    let turn = space.turn("echo 2 >a; echo 2 >sub/f; echo new >z");
    space.run("rm -r sub; ln -s ../outside sub");
    let tree = space.tree();
    let error = space.restore(&space.plan(&turn, &turn, true)).unwrap_err().to_string();
    assert!(error.contains("Nothing was changed"), "{error}");
    assert_eq!((space.tree(), space.read("../outside/f")), (tree, "theirs\n".into()));
}

#[test]
fn an_edit_after_the_plan_was_made_stops_the_restore() {
    let space = Workspace::with("echo 1 >a");
    let turn = space.turn("echo 2 | tee a >b");
    let plan = space.plan(&turn, &turn, true);
    space.run("echo mine >b");
    assert!(space.restore(&plan).unwrap_err().to_string().contains("changed just now"));
    assert_eq!([space.read("a"), space.read("b")], ["2\n", "mine\n"]);
}

#[test]
fn a_killed_restore_is_rolled_back_and_loses_no_edit() {
    let space = Workspace::with("echo 1 | tee a >b");
    let turn = space.turn("echo 2 | tee a >b");
    space.run("echo mine >a");
    let edited = space.tree();
    space.restore(&space.plan(&turn, &turn, true)).unwrap();
    // As a kill between the two files leaves it.
    space.run("echo 2 >b; touch .uncut-restoring");
    space.store().roll_back_unfinished(&turn.0, &space.job()).unwrap();
    assert_eq!(space.tree(), edited);
}

#[test]
fn a_moved_file_goes_even_if_its_old_name_has_the_same_content_again() {
    let space = Workspace::with("echo 1 >a; sleep 0.05");
    let old = space.tree();
    space.undo(&space.turn("mv a b; cp b a"));
    assert_eq!(space.tree(), old);
}

#[test]
fn a_file_where_a_folder_must_come_back_is_a_conflict() {
    let space = Workspace::with("mkdir a; touch a/inner");
    let turn = space.turn("rm -r a");
    space.run("echo mine >a");
    assert_eq!(space.plan(&turn, &turn, false).conflicts, [space.path("a")]);
}
