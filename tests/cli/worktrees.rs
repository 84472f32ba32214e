//! Worktrees, from start to merge.

use std::path::PathBuf;

use serde_json::{Value, json};
use uncut_testkit::*;

use crate::team::{cast, follow_up, last_text, on_worktree, spawn_with, wait};
use crate::{repository, resume, sh, write_role};

const COMMIT: &str = "git add . && git -c user.name=t -c user.email=t@t commit -qm work";

/// Runs a command in the worktree `job`.
fn work(world: &World, command: &str) -> Run {
    world.exec([shell(command)]).args(&["--worktree", "--session-id", "job"]).ok()
}

fn tree(name: &str) -> PathBuf {
    PathBuf::from("../home/.uncut/worktrees").join(name)
}

fn worktrees<'a>(world: &'a World, words: &[&str]) -> Invocation<'a> {
    world.uncut(&["worktrees"]).args(words)
}

#[test]
fn a_worktree_has_what_the_project_has_and_no_secret() {
    let world = repository();
    sh(&world, "git init -q ../lib; cd ../lib; echo inner >f; git add .; git commit -qm lib");
    sh(&world, "git -c protocol.file.allow=always submodule -q add ../lib lib; mkdir d; echo x >d/f; echo KEY >secret");
    sh(
        &world,
        "git add .; git commit -qm more; echo edited >>lib/f; rm -r b d; ln -s ../home d; echo OUTSIDE >../home/f",
    );
    sh(&world, "echo new >'új fájl'; chmod +x a; touch in.local out.local");
    world.write(".worktreeinclude", "\u{feff}in.local\r\n");
    world.configure("deny_read = ['secret']");
    let run = work(&world, "cat lib/f új*; test -x a && test -L d && ls; git status --short; echo more >>lib/f");
    assert_in_order(run.last().result(), &["inner\nedited\nnew", "in.local", " D b"]);
    for absent in ["out.local", "secret"] {
        assert_lacks(run.last().result(), absent);
        assert!(!world.has(tree("job").join(absent)));
    }
    assert_has(&worktrees(&world, &["merge", "job"]).ok().stdout, "job:\n  M lib/f\n");
    assert_eq!((world.read("lib/f"), world.read("secret")), ("inner\nedited\nmore\n".into(), "KEY\n".into()));
}

#[test]
fn an_interrupt_leaves_no_worktree_half_made() {
    let world = repository();
    sh(&world, "echo uncommitted >>a");
    let git = sh(&world, "command -v git");
    world
        .write("../bin/git", format!("#!/bin/sh\n[ \"$1\" = reset ] && kill -INT $PPID\nexec {} \"$@\"\n", git.trim()));
    sh(&world, "chmod +x ../bin/git");
    let path = format!("{}:{}", world.project.join("../bin").display(), std::env::var("PATH").unwrap());
    let listed = || serde_json::from_str::<Value>(&worktrees(&world, &["--json"]).ok().stdout).unwrap();

    world.exec([]).args(&["--worktree"]).env("PATH", &path).exits(130);
    assert_eq!(listed(), json!([]));
    assert_eq!(sh(&world, "git branch --list 'uncut/*'"), "");
    assert_eq!(world.uncut(&["sessions", "--all"]).ok().stdout, "");

    world.uncut(&["sandbox", "--worktree", "touch", "ran"]).env("PATH", &path).exits(130);
    assert_eq!(listed()[0]["unmerged_files"], 0);
}

#[test]
fn a_merge_keeps_the_users_edits_and_can_follow_another() {
    let world = repository();
    work(&world, &format!("sed -i s/1/one/ a; chmod +x b; mkdir -p x/y; printf '\\0' >x/y/z; ln -s a l; {COMMIT}"));
    sh(&world, "sed -i s/9/nine/ a");
    let listed: Value = serde_json::from_str(&worktrees(&world, &["--json"]).ok().stdout).unwrap();
    assert_eq!((&listed[0]["unmerged_files"], &listed[0]["branch"]), (&json!(4), &json!("uncut/job")));
    worktrees(&world, &["merge", "uncut/job"]).ok();
    assert_eq!(sh(&world, "test -x b; test -L l; test -s x/y/z; sed -n '1p;9p' a"), "one\nnine\n");

    resume(&world).script([shell("sed -i s/one/uno/ a; rm -r x")]).ok();
    assert_has(&worktrees(&world, &["diff", "job"]).ok().stdout, "-one\n+uno");
    worktrees(&world, &["merge", "job"]).ok();
    assert!(world.read("a").starts_with("uno\n") && !world.has("x"));
    assert_has(&worktrees(&world, &["remove", "job"]).ok().stdout, "The branch uncut/job stays");
    world.uncut(&["undo"]).ok();
    assert!(world.read("a").starts_with("one\n") && world.has("x/y/z"));
}

#[test]
fn a_merge_that_was_taken_back_counts_as_unmerged() {
    let world = repository();
    work(&world, "sed -i s/1/one/ a");
    worktrees(&world, &["merge", "job"]).ok();
    world.uncut(&["undo"]).ok();
    sh(&world, "sed -i s/9/nine/ a");
    assert_has(&worktrees(&world, &["remove", "job"]).exits(1).stderr, "not merged:\n  M a");
    worktrees(&world, &["merge", "job"]).ok();
    assert_eq!(sh(&world, "sed -n '1p;9p' a; git checkout -q a"), "one\nnine\n");
    worktrees(&world, &["remove", "job"]).exits(1);
}

#[test]
fn a_conflict_changes_nothing_and_ignored_work_is_named() {
    let world = repository();
    work(
        &world,
        "echo A >a; rm b; echo same >c; echo theirs >d; echo notes >my.local; mkdir __pycache__; touch __pycache__/x",
    );
    sh(&world, "echo mine >>b; echo same >c; echo mine >d");
    assert_has(&worktrees(&world, &["merge", "job"]).exits(1).stderr, "too:\n  b\n  d\nNothing was changed");
    assert!(world.read("a").starts_with('1'));
    sh(&world, "rm b d");
    assert!(worktrees(&world, &["merge", "job"]).ok().stderr.ends_with("repository:\n  my.local\n"));
    assert_has(&worktrees(&world, &["remove", "job"]).exits(1).stderr, "my.local");
    worktrees(&world, &["remove", "job", "--force"]).ok();
    assert_eq!(sh(&world, "git branch --list 'uncut/*'; cat a d"), "A\ntheirs\n");
    assert_has(&worktrees(&world, &["diff", "../job"]).exits(2).stderr, "has no worktree");
}

#[test]
fn a_session_goes_on_from_its_branch_when_its_worktree_is_gone() {
    let world = repository();
    work(&world, &format!("echo kept >c; {COMMIT}"));
    sh(&world, "rm -r ../home/.uncut/worktrees/job; echo later >b; git commit -qam later");
    let run = resume(&world).script([shell("cp c d")]).ok();
    assert_has(&run.stderr, "has commits of its own");
    assert!(!world.has("d"));
    worktrees(&world, &["merge", "job"]).ok();
    assert_eq!(sh(&world, "cat b c d"), "later\nkept\nkept\n");

    sh(&world, "git init -q ../other; git -C ../other commit -qm c --allow-empty");
    let elsewhere = world.uncut(&["exec", "resume", "job", "Go on."]).cwd(world.root.join("other"));
    assert_has(&elsewhere.exits(2).stderr, "belongs to another repository");
}

#[test]
fn pruning_keeps_what_a_merge_needs() {
    let world = repository();
    work(&world, "echo A >a");
    assert_has(&world.uncut(&["sessions", "prune", "--older-than", "0s"]).ok().stdout, "Keeping worktree");
    worktrees(&world, &["merge", "job"]).ok();
    assert_has(&world.uncut(&["sessions", "prune", "--older-than", "0s"]).ok().stdout, "Deleted worktree");
    assert_eq!(world.read("a"), "A\n");
}

#[test]
fn one_undo_takes_back_a_turn_in_every_worktree() {
    let world = repository();
    let lead = vec![
        shell("echo own >b"),
        spawn_with("x", json!({ "worktree": true })),
        wait(),
        on_worktree("diff", "x"),
        on_worktree("merge", "x"),
    ];
    let script = cast([("/root", lead), ("/root/x", vec![shell(&format!("echo child >a; {COMMIT}"))])]);
    let run = world.exec(script).args(&["--session-id", "team"]).ok();
    assert_in_order(&last_text(&run, "/root"), &["+child", "Merged. Files changed: 1\nM a"]);
    let state = || sh(&world, "head -qn1 a b ../home/.uncut/worktrees/team+x/a; git rev-list --count uncut/team+x");
    assert_eq!(state(), "child\nown\nchild\n2\n");
    world.uncut(&["undo"]).ok();
    assert_eq!(state(), "1\ntwo\n1\n1\n");
    world.uncut(&["undo", "--redo"]).ok();
    assert_eq!(state(), "child\nown\nchild\n2\n");
}

#[test]
fn a_follow_up_brings_the_new_plan_to_a_worktree() {
    let world = repository();
    write_role(&world, "builder", "reads: [PLAN.md]\nworktree: true");
    world.write("PLAN.md", "FIRST PLAN\n");
    let revise = |text: &str| [shell(&format!("echo {text} >PLAN.md")), follow_up("builder"), wait()];
    let lead =
        [&[spawn_with("builder", json!({})), wait()][..], &revise("SECOND PLAN"), &revise("THIRD PLAN")].concat();
    let lead = [lead, vec![shell("echo LAST >PLAN.md"), on_worktree("merge", "builder")]].concat();
    let script = cast([("/root", lead), ("/root/builder", vec![say("One."), shell("cp PLAN.md built")])]);
    let run = world.exec(script).ok();
    assert_in_order(&last_text(&run, "/root/builder"), &["FIRST PLAN", "SECOND PLAN", "THIRD PLAN"]);
    assert_eq!(sh(&world, "cat built PLAN.md"), "SECOND PLAN\nLAST\n");
}

#[test]
fn a_child_that_cannot_start_leaves_no_worktree() {
    let world = repository();
    write_role(&world, "builder", "reads: [PLAN.local]\nworktree: true");
    world.write("PLAN.local", "ignored");
    assert_has(world.exec([spawn_with("builder", json!({}))]).ok().last().result(), ".worktreeinclude");
    assert_eq!(sh(&world, "git branch --list 'uncut/*'; ls ../home/.uncut/worktrees"), "");
}

#[test]
fn a_file_that_has_no_room_is_a_conflict() {
    let world = repository();
    sh(&world, "mkdir d e; touch d/f e/f d/mine.local");
    work(&world, "echo A >a; rm -r d; echo file >d; touch e/new");
    sh(&world, "rm -r e; echo file >e");
    assert_has(&worktrees(&world, &["merge", "job"]).exits(1).stderr, "too:\n  d\n  e/new\nNothing was changed");
    assert!(world.has("d/f") && world.read("a").starts_with('1'));
}

#[test]
fn what_an_edit_tool_wrote_is_no_build_output() {
    let world = repository();
    world.write(".gitignore", "build/\n");
    let script = [
        call("write_file", json!({ "path": "src/build/mod.py", "content": "x" })),
        shell("mkdir build; touch build/out"),
    ];
    world.exec(script).args(&["--worktree", "--session-id", "job"]).ok();
    assert!(worktrees(&world, &["merge", "job"]).ok().stderr.ends_with("repository:\n  src/build/mod.py\n"));
    worktrees(&world, &["remove", "job"]).exits(1);
}

#[test]
fn an_undo_takes_back_a_merge_that_was_cut_off_and_nothing_else() {
    let world = repository();
    work(&world, "echo A >a; echo B >b");
    // A kill leaves the merge's journal, and neither its log nor its record.
    let record = world.read("../home/.uncut/worktree-records/job.json");
    worktrees(&world, &["merge", "job"]).ok();
    world.write("../home/.uncut/worktree-records/job.json", record);
    sh(&world, "rm -r ../home/.uncut/merges; git checkout -q b");
    assert_has(&world.uncut(&["undo"]).ok().stdout, "which was cut off");
    assert_eq!((sh(&world, "git status --short"), world.read(tree("job").join("a"))), (String::new(), "A\n".into()));
}
