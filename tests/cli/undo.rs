use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use uncut_testkit::*;

use crate::team::{cast, long, spawn, wait};
use crate::{resume, world};

/// Worlds are made in `target`, which may be inside a repository.
const NO_ROOT_ABOVE: &str = "project_root_markers = []";

const ANYWHERE: &[&str] = &["--skip-git-repo-check"];

/// Runs each command as a turn of one session.
fn turns(world: &World, commands: &[&str]) -> Run {
    let first = world.exec([shell(commands[0])]).args(ANYWHERE).ok();
    commands[1..].iter().fold(first, |_, command| resume(world).args(ANYWHERE).script([shell(command)]).ok())
}

fn out(world: &World, arguments: &[&str]) -> String {
    world.uncut(arguments).ok().stdout
}

/// Runs a script as the user, and returns what it printed.
fn sh(world: &World, script: &str) -> String {
    let output = world.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn world_with_a_commit() -> World {
    let world = world();
    sh(&world, "git config user.name user; git config user.email user@example.com; git switch -qc trunk");
    sh(&world, "echo one >a; printf '*.db\\nnode_modules\\n' >.gitignore; git add .; git commit -qm first");
    world
}

#[test]
fn undo_restores_what_a_command_changed_tells_the_model_and_leaves_git_alone() {
    let world = world();
    world.write("kept", "one\n");
    world.write("gone", "two\n");
    assert!(world.command("git").args(["add", "kept"]).status().unwrap().success());
    let git = || world.files_in(".git").into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect::<Vec<_>>();
    let run = turns(&world, &["echo more >>kept; rm gone; mkdir new; echo three >new/file"]);
    assert_has(&run.stderr, "files changed: D gone, M kept, A new/file");
    let git_before = git();

    assert_eq!(out(&world, &["undo"]), "Undid turn 1:\n  A gone\n  M kept\n  D new/file\n");
    assert_eq!([world.read("kept"), world.read("gone")], ["one\n", "two\n"]);
    assert!(!world.has("new"));
    assert_eq!(git(), git_before);
    assert_eq!(world.uncut_home.join("checkpoints").metadata().unwrap().permissions().mode() & 0o077, 0);
    let next = resume(&world).ok();
    assert_extends(run.last(), next.first());
    assert_in_order(&next.first().text(), &["The user undid", "D new/file", "Go on."]);
}

#[test]
fn undo_walks_back_and_redo_forward_outside_git() {
    let world = world();
    world.configure(NO_ROOT_ABOVE);
    fs::remove_dir_all(world.project.join(".git")).unwrap();
    turns(&world, &["echo 1 >a", "echo 2 >a", "cat a", "echo 4 >a"]);
    for (flags, turn, content) in [("", 4, 2), ("", 2, 1), ("--redo", 2, 2), ("--redo", 4, 4), ("", 4, 2)] {
        let arguments: Vec<_> = ["undo"].into_iter().chain(flags.split_whitespace()).collect();
        assert_has(&out(&world, &arguments), &format!("turn {turn}:"));
        assert_eq!(world.read("a"), format!("{content}\n"));
    }
    for (arguments, code, reason) in [
        (&["undo", "--turn", "4"][..], 1, "already undone"),
        (&["undo", "--turn", "3"], 1, "changed no recorded file"),
        (&["undo", "--turn", "2", "--redo"], 1, "not undone"),
        (&["undo", "--turn", "1"], 1, "edited since"),
        (&["undo", "--turn", "5"], 2, "has 4"),
        (&["diff", "--turn", "0"], 2, "--turn"),
        (&["diff", "nonsense"], 2, "no session"),
    ] {
        assert_has(&world.uncut(arguments).exits(code).stderr, reason);
    }
}

#[test]
fn later_edits_stop_an_undo_and_survive_a_forced_one() {
    let world = world();
    world.write("b", "old");
    turns(&world, &["echo new | tee a >b"]);
    world.write("b", "mine");
    world.write("unrelated", "mine too");
    assert_has(&world.uncut(&["undo"]).exits(1).stderr, "edited since:\n  b\nNothing was changed");
    assert_eq!([world.read("a"), world.read("b")], ["new\n", "mine"]);

    out(&world, &["undo", "--force"]);
    assert_eq!([world.read("b"), world.read("unrelated")], ["old", "mine too"]);
    assert_has(&world.uncut(&["undo"]).exits(1).stderr, "nothing to undo");
    out(&world, &["undo", "--redo"]);
    assert_eq!([world.read("a"), world.read("b")], ["new\n", "mine"]);
}

#[test]
fn diff_shows_a_turn_or_the_net_work_of_the_session_without_the_users() {
    let world = world();
    world.write(".gitignore", "*.log\n");
    turns(&world, &["echo 1 >a; touch passing"]);
    world.write("users", "between the turns");
    resume(&world).script([shell("echo 2 >>a; rm passing; printf 'x\\0' >image; echo line >run.log")]).ok();

    let whole = world.uncut(&["diff"]).ok();
    let patch = "diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1,2 @@\n+1\n+2\n";
    assert_eq!(whole.stdout, format!("{patch}# Binary file image changed\n"));
    assert_in_order(&whole.stderr, &["not shown", "run.log"]);
    assert_eq!(
        out(&world, &["diff", "--turn", "2", "--stat"]),
        "M a | +1 -0\nA image | binary\nD passing | +0 -0\nfiles changed: 3, +1 -0\n"
    );
    assert_in_order(&world.uncut(&["undo"]).ok().stderr, &["not restored", "run.log"]);
    assert_eq!(out(&world, &["diff"]), out(&world, &["diff", "--turn", "1"]));
}

#[test]
fn a_killed_turn_can_be_shown_and_undone_even_after_a_resume() {
    for resumes in [false, true] {
        let world = world();
        world.write("a", "old\n");
        let running = world.exec([shell("echo new >a"), say("never").stalled()]).spawn();
        running.wait_for_requests(2);
        wait_until("the diff has the edit", || out(&world, &["diff"]).contains("-old\n+new\n"));
        world.uncut(&["undo"]).exits(1);
        running.signal(Signal::KILL);
        running.exits(-9);
        world.write("users", "mine");
        if resumes {
            resume(&world).script([shell("touch b")]).ok();
            assert_has(&out(&world, &["undo"]), "D b");
        }
        assert_eq!(out(&world, &["undo"]), "Undid turn 1:\n  M a\n");
        assert_eq!([world.read("a"), world.read("users")], ["old\n", "mine"]);
        assert_has(&out(&world, &["diff", "--turn", "1"]), "-old\n+new\n");
    }
}

#[test]
fn added_folders_and_writable_roots_are_covered() {
    let world = world();
    let files = ["../added/a", "../writable/a"].map(|path| world.write(path, "old"));
    let run = world.exec([shell("echo new | tee ../added/a >../writable/a")]).args(&["--add-dir", "../added"]);
    run.set("sandbox_workspace_write.writable_roots=['../writable']").ok();
    assert_in_order(&out(&world, &["diff"]), &["+++ b/../added/a", "+++ b/../writable/a"]);
    out(&world, &["undo"]);
    assert_eq!(files.map(|path| world.read(path)), ["old", "old"]);
}

#[test]
fn uncuts_home_is_not_recorded() {
    let world = world();
    world.configure(NO_ROOT_ABOVE);
    world.exec([shell("echo new >a")]).args(ANYWHERE).cwd(&world.home).ok();
    let stat = world.uncut(&["diff", "--stat"]).cwd(&world.home).ok().stdout;
    assert_has(&stat, "A a");
    assert_lacks(&stat, ".uncut");
}

#[test]
fn nothing_is_stored_by_an_ephemeral_turn_or_when_switched_off() {
    let world = world();
    world.exec([shell("touch a")]).args(&["--ephemeral"]).ok();
    world.exec([shell("touch b")]).set("checkpoints=false").ok();
    assert!(world.has("b") && !world.uncut_home.join("checkpoints").exists());
}

#[test]
fn an_unrecorded_turn_says_so_and_undo_stops_at_it() {
    let world = world();
    turns(&world, &["touch a"]);
    let run = resume(&world).set("checkpoints=false").script([shell("touch b")]).ok();
    assert_has(&run.stderr, "files changed: not recorded");
    assert_has(&world.uncut(&["undo"]).exits(1).stderr, "turn 2 cannot be undone");
    assert_has(&world.uncut(&["diff"]).ok().stderr, "turn 2 is not recorded");
    assert_eq!(out(&world, &["undo", "--turn", "1"]), "Undid turn 1:\n  D a\n");
}

#[test]
fn undo_finds_the_last_change_behind_any_number_of_sessions_that_only_read() {
    let world = world();
    turns(&world, &["touch a"]);
    for _ in 0..25 {
        world.exec([]).ok();
    }
    world.exec([shell("true")]).ok();
    assert_has(&out(&world, &["undo"]), "D a");
}

#[test]
fn a_store_that_cannot_be_written_is_a_warning() {
    let world = world();
    world.write(world.uncut_home.join("checkpoints"), "in the way");
    assert_has(&turns(&world, &["touch a"]).stderr, "this turn cannot be undone");
    assert!(world.has("a"));
}

#[test]
fn an_ignored_working_folder_and_the_repository_above_it_are_covered() {
    let world = world();
    world.write(".gitignore", "*\n");
    let folder = world.write("scratch/a", "old").with_file_name("");
    world.exec([shell("echo new >a; touch ../.git/marker")]).cwd(&folder).args(&["--add-dir", "../.git"]).ok();
    assert_eq!(world.uncut(&["undo"]).cwd(&folder).ok().stdout, "Undid turn 1:\n  M a\n  git marker\n");
    assert!(!world.has(".git/marker"));
}

#[test]
fn a_file_that_the_sandbox_hides_is_not_copied() {
    let world = world();
    let secret = world.write("secret", "hidden");
    world.write("plain", "shown");
    world.exec([shell("touch a")]).set(&format!("deny_read=['{}']", secret.display())).ok();

    let log = world.read(world.session_files().iter().find(|path| path.extension() == Some("jsonl".as_ref())).unwrap());
    let id = log.split_once(r#""checkpoint":""#).unwrap().1.split_once('"').unwrap().0;
    let (store, copy) = (world.uncut_home.join("checkpoints"), world.root.join("copy"));
    uncut_checkpoint::Store::new(store, Default::default()).write_out(id, &copy).unwrap();
    assert_eq!(world.files_in(&copy), [copy.join("plain")]);
}

#[test]
fn commands_cannot_read_the_store() {
    let world = world();
    let store = world.uncut_home.join("checkpoints");
    let run = turns(&world, &["echo 1 >a", &format!("touch b; find {} -name '*.pack'", store.display())]);
    assert_lacks(run.last().result(), "1.pack");
    assert!(world.files_in(store).iter().any(|file| file.ends_with("1.pack")));
}

#[test]
fn a_commit_is_named_undone_and_redone() {
    let world = world_with_a_commit();
    let state = || sh(&world, "git log --all --format=%H%d; git status --short --branch; cat a");
    let start = state();
    let run = turns(&world, &["git switch -c fix && echo uno >a && git commit -am fix"]);
    assert_has(&run.stderr, "files changed: M a\nalso changed: git HEAD, git branch fix, git index");
    let end = state();
    assert_eq!(out(&world, &["undo"]), "Undid turn 1:\n  M a\n  git HEAD\n  git branch fix\n  git index\n");
    assert_eq!(state(), start);
    out(&world, &["undo", "--redo"]);
    assert_eq!(state(), end);
}

#[test]
fn a_dry_run_changes_nothing_and_paths_limit_an_undo() {
    let world = world();
    turns(&world, &["mkdir sub; touch a b sub/c"]);
    assert_eq!(out(&world, &["undo", "--dry-run"]), "To undo turn 1 would change:\n  D a\n  D b\n  D sub/c\n");
    assert_has(&world.uncut(&["undo", "a", "typo"]).exits(2).stderr, "no change to typo");
    assert_eq!(world.uncut(&["undo", "../a"]).cwd("sub").ok().stdout.lines().count(), 2);
    assert_eq!(out(&world, &["undo", "sub"]), "Undid turn 1:\n  D sub/c\n");
    assert_eq!(out(&world, &["undo"]), "Undid turn 1:\n  D b\n");
    assert_eq!(out(&world, &["undo", "--redo"]), "Redid turn 1:\n  A b\n");
}

#[test]
fn on_a_terminal_undo_asks() {
    let world = world();
    turns(&world, &["touch a"]);
    for (answer, code) in [("", 1), ("y", 0)] {
        let mut terminal = world.uncut(&["undo"]).terminal(80, 24);
        assert_has(&terminal.wait_for("Go ahead?"), "D a");
        terminal.press(&format!("{answer}\r"));
        terminal.exits(code);
        assert_eq!(world.has("a"), code == 1);
    }
}

#[test]
fn what_the_user_edits_while_the_model_thinks_is_merged_around() {
    let (world, hold) = (world(), Hold::default());
    let plan = world.write("plan", "1\n2\n3\n4\n");
    let script = [call("write_file", json!({"path": "new", "content": ""})), shell("printf '2\\n3\\n4\\n' >plan")];
    let running = world.exec([&script[..], &[shell("touch last").held(&hold)]].concat()).spawn();
    running.wait_for_requests(3);
    wait_until("the call is recorded", || out(&world, &["diff"]).contains("-1\n"));
    world.write(&plan, "2\n3\n4\nmine\n");
    world.write("letter", "mine");
    hold.release();
    assert_has(&running.exits(0).stderr, "files changed: A last, A new, M plan\n");

    assert_lacks(&out(&world, &["diff"]), "mine");
    assert_has(&out(&world, &["undo"]), "M plan (keeps the edits by others)");
    assert_eq!([world.read("plan"), world.read("letter")], ["1\n2\n3\n4\nmine\n", "mine"]);
}

#[test]
fn a_sub_agents_work_and_a_patch_to_a_dependency_are_the_turns() {
    let world = world_with_a_commit();
    world.write("node_modules/pad.js", "fixed by hand\n");
    let patch = "*** Begin Patch\n*** Update File: node_modules/pad.js\n@@\n-fixed by hand\n+broken\n*** End Patch";
    let child = vec![shell("touch made"), shell(&format!("apply_patch <<'END'\n{patch}\nEND"))];
    world.exec(cast([("/root", vec![spawn("a"), wait()]), ("/root/a", child)])).ok();
    assert_eq!(out(&world, &["undo"]), "Undid turn 1:\n  D made\n  M node_modules/pad.js\n");
    assert_eq!(world.read("node_modules/pad.js"), "fixed by hand\n");
}

#[test]
fn deleting_what_no_undo_could_bring_back_needs_approval() {
    let world = world_with_a_commit();
    fs::File::create(world.project.join("large.db")).unwrap().set_len(40 << 20).unwrap();
    world.write("node_modules/pad.js", "");
    let run = world.exec(["rm *.db", "git clean -fdx", "rm -r node_modules"].map(shell)).ok();
    for refused in &run.last().results()[..2] {
        assert_has(refused, "large.db, which is not recorded");
    }
    assert!(world.has("large.db") && !world.has("node_modules"));
}

/// The simulation in `crates/checkpoint` has far more cases. This one has the real processes, and a real kill.
#[test]
fn a_kill_in_the_middle_of_a_command_loses_nothing_of_the_turns_or_the_users() {
    let work =
        "for n in $(seq 999); do echo $n >a; echo $n >new$n; git add .; git commit -qm $n; echo >>../steps; done";
    for steps in [1, 3, 7] {
        let world = world_with_a_commit();
        let state = || sh(&world, "git log --all --format=%H%d; git status --short; cat a; ls .git");
        let start = state();
        let running = world.exec([long(work)]).args(&["--yolo"]).spawn();
        wait_until("it has committed", || world.has("../steps") && world.read("../steps").len() >= steps);
        running.signal(Signal::KILL);
        running.exits(-9);
        let runs = world.uncut_home.join("checkpoints/runs");
        wait_until("its commands are dead", || world.files_in(&runs).iter().all(|run| world.read(run).ends_with('\n')));
        world.write("users", "mine");

        assert_lacks(&world.uncut(&["undo"]).ok().stderr, "warning");
        fs::remove_file(world.project.join("users")).unwrap();
        assert_eq!(state(), start);
    }
}

#[test]
fn a_patch_that_was_killed_halfway_is_whole_or_gone_at_the_next_start() {
    let world = world();
    let files: Vec<_> = (0..1000).map(|number| world.write(format!("src/{number:03}"), "old\n")).collect();
    let hunks: String = (0..1000).map(|number| format!("*** Update File: src/{number:03}\n@@\n-old\n+new\n")).collect();
    let patch = shell(&format!("apply_patch <<'END'\n*** Begin Patch\n{hunks}*** End Patch\nEND"));
    let running = world.exec([patch, say("never").stalled()]).spawn();
    wait_until("it has begun", || world.read(&files[0]) != "old\n");
    running.signal(Signal::KILL);
    running.exits(-9);
    world.exec([]).ok();
    assert!(files.iter().all(|file| world.read(file) == world.read(&files[0])));
    assert_eq!(world.files_in("src"), files);
}

#[test]
fn the_loss_of_a_file_that_is_too_large_to_record_is_named_and_stops_an_undo() {
    for command in ["find . -name '*.db' -delete", "truncate -s 5 large.db"] {
        let world = world_with_a_commit();
        fs::File::create(world.project.join("large.db")).unwrap().set_len(40 << 20).unwrap();
        let run = turns(&world, &["echo uno >a", command]);
        assert_has(&run.stderr, " large.db\nalso changed: large.db (no undo can restore it)");
        assert_in_order(&world.uncut(&["undo"]).exits(1).stderr, &["turn 2", "large.db"]);
        assert_eq!(world.read("a"), "uno\n");
    }
}

#[test]
fn an_undo_that_would_change_nothing_does_not_count() {
    let world = world_with_a_commit();
    turns(&world, &["echo uno >a"]);
    sh(&world, "git stash -q");
    assert_has(&world.uncut(&["undo"]).exits(1).stderr, "would change nothing");
    sh(&world, "git stash pop -q");
    assert_has(&out(&world, &["undo"]), "M a");
}

#[test]
fn undo_and_redo_walk_through_the_projects_sessions() {
    let world = world();
    for command in ["touch a", "touch b"] {
        world.exec([shell(command)]).ok();
    }
    for (arguments, line) in
        [(&["undo"][..], "D b"), (&["undo"], "D a"), (&["undo", "--redo"], "A a"), (&["undo", "--redo"], "A b")]
    {
        assert_has(&out(&world, arguments), line);
    }
}
