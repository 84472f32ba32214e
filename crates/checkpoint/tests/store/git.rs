//! Git's state, in each of the forms that git keeps it in.

use crate::workspace::Workspace;

const HISTORY: &str = "echo 1 | tee a >b; git add .; git commit -qm first
    git switch -qc idea; echo idea >a; git commit -qam idea; git tag -am v1 v1; git switch -q main
    echo older >>b; git stash -q; echo newer >>b; git stash -q; echo 2 >a; git commit -qam second
    echo staged >b; git add b; echo unstaged >b";
const WIPE: &str = "git branch -D idea; git tag -d v1; git stash clear; git reset --hard HEAD~
    git reflog expire --expire=now --all; git gc -q --prune=now";

fn repository(options: &str) -> Workspace {
    Workspace::with(&format!("git init -q {options}; {HISTORY}"))
}

fn assert_comes_back(space: &Workspace, script: &str) {
    let start = (space.tree(), space.git_state());
    let turn = space.turn(script);
    let end = (space.tree(), space.git_state());
    assert_ne!(start, end, "{script}");
    let undo = space.undo(&turn);
    assert_eq!((space.tree(), space.git_state()), start, "{script}");
    space.run("git fsck --strict");
    space.redo(&undo, &turn);
    assert_eq!((space.tree(), space.git_state()), end, "{script}");
}

#[test]
fn what_git_can_destroy_comes_back_loose_or_packed() {
    let rebase = "git reset -q --hard; ! git rebase idea";
    for script in [WIPE, rebase, "rm -rf .git", "rm -rf .git; git init -q", "git switch -c new; git commit -am new"] {
        for tidy in ["true", "git gc -q; git commit-graph write --reachable", "git update-index --index-version 4"] {
            let space = repository("");
            space.run(tidy);
            assert_comes_back(&space, script);
        }
    }
    assert_comes_back(&repository("--object-format=sha256"), WIPE);
}

#[test]
fn changes_have_the_names_that_users_know_and_looking_or_tidying_is_none() {
    let space = repository("");
    assert!(space.changes(&space.turn("touch a; git status; git gc -q")).is_empty());
    let changes = space.changes(&space.turn("git commit -m third; git tag -d v1; git stash drop"));
    assert_eq!(changes.others(), ["git branch main", "git stashes", "git tag v1"]);
}

#[test]
fn the_users_later_staging_stash_and_gc_outlive_an_undo() {
    let space = repository("");
    let turn = space.turn("git branch -D idea; git stash clear; echo new >c; git add c");
    space.run("echo mine >d; git add d; git stash push -q -m mine a d; echo mine >e; git add e; git gc -q --prune=now");
    space.undo(&turn);
    assert_eq!(space.run("git ls-files; git show idea:a; git stash list | wc -l | tr -d ' '"), "a\nb\ne\nidea\n3\n");
    assert_eq!(space.run("git show stash:d; git fsck --no-dangling"), "mine\n");
}

#[test]
fn a_commit_on_top_of_the_turns_is_a_conflict_and_so_is_work_in_its_new_repository() {
    let space = repository("");
    let turn = space.turn("git commit -m theirs; git init -q inner");
    space.run("git commit -qam mine; cd inner; git commit -q --allow-empty -m mine");
    let conflicts = space.plan(&turn, &turn, false).conflicts;
    assert_eq!(conflicts, [".git/refs/heads/main", "inner/.git"].map(|name| space.path(name)));
}

#[test]
fn a_submodule_comes_back() {
    let space = repository("");
    space.run(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library libs/one
         cd libs/one; git commit -q --allow-empty -m unpushed",
    );
    space.undo(&space.turn("git rm -qf libs/one; rm -rf .git/modules"));
    assert_eq!(space.run("git -C libs/one log -1 --format=%s; git ls-files libs"), "unpushed\nlibs/one\n");
}

#[test]
fn what_is_done_in_another_work_tree_meanwhile_is_not_the_turns() {
    let mut space = repository("");
    space.run("git worktree add -q ../other idea");
    space.scope.git_folders = vec![space.path(".git")];
    space.undo(&space.turn("git branch new; cd ../other; echo theirs >a; git commit -qam theirs"));
    assert_eq!(space.run("git branch --list new; git show idea:a; git -C ../other status --short"), "theirs\n");
}

#[test]
fn a_dropped_stash_comes_back_after_the_user_has_taken_the_last_one() {
    let space = repository("");
    let turn = space.turn("git stash drop stash@{1}");
    space.run("git stash drop");
    space.undo(&turn);
    assert_eq!(space.run("git show stash:b; git stash list --format=%gd"), "1\nolder\nstash@{0}\n");
}

#[test]
fn a_branch_that_the_user_has_checked_out_or_worked_on_since_is_a_conflict() {
    for (turn, users, conflict) in [
        ("git branch new", "git switch -q new", ".git/refs/heads/new"),
        ("git branch new", "git worktree add -q ../other new", ".git/refs/heads/new"),
        ("git switch -qf idea", "git commit -q --allow-empty -m mine", ".git/HEAD"),
    ] {
        let space = repository("");
        let turn = space.turn(turn);
        space.run(users);
        assert_eq!(space.plan(&turn, &turn, false).conflicts, [space.path(conflict)], "{users}");
    }
    let space = Workspace::with("git init -q");
    space.undo(&space.turn("git commit -q --allow-empty -m first"));
    assert_eq!(space.run("git for-each-ref"), "");
}
