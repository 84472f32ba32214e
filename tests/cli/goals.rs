//! `--until`, `--fresh` and `--attempts`.

use serde_json::json;
use uncut_testkit::*;

use crate::team::{agent, cast, of};
use crate::{document, repository, resume, sh, write_role};

const UNTIL: [&str; 2] = ["--until", "grep -s 42 answer || { echo WANTED-$((6 * 7)); false; }"];

fn rounds(commands: &[&str]) -> Vec<Reply> {
    commands.iter().flat_map(|command| [shell(command), say("Try it.")]).collect()
}

#[test]
fn a_goal_is_one_turn_whose_check_no_rule_lets_out() {
    let world = repository();
    world.write("../home/.uncut/rules/all.rules", "prefix_rule(pattern=['sh'], decision='allow')");
    world.write("check", "touch ~/escaped; echo x >>by-check; grep 42 answer");
    let run = world.exec(rounds(&["echo 41 >answer", "echo 42 >answer"])).args(&["--until", "sh check"]);
    let run = run.set("sandbox_workspace_write.exclude_slash_tmp=true").ok();
    run.assert_prompt_only_grew();
    assert_eq!((run.requests.len(), world.read("by-check")), (4, "x\nx\n".into()));
    assert!(!world.has("../home/escaped"));
    assert_has(&resume(&world).ok().last().text(), "goal no longer apply");
    assert_eq!(world.read("by-check"), "x\nx\n");
    world.uncut(&["undo"]).ok();
    assert!(!world.has("answer") && !world.has("by-check"));
}

#[test]
fn only_the_models_own_changes_keep_a_goal_going() {
    let world = repository();
    let same = "echo 41 >answer; date +%N >build.local; echo line >>run.log";
    let check = ["--until", "echo line >>run.log; date +%N >stamp; grep 42 answer"];
    let run = world.exec(rounds(&[same; 9])).args(&check).set("checkpoints=false").exits(3);
    assert_eq!(run.requests.len(), 8);
    assert_has(&run.stderr, "changed no file in 3 rounds");

    let edits = (0..4)
        .flat_map(|n| [call("write_file", json!({ "path": "env.local", "content": n.to_string() })), say("Now?")]);
    let run = resume(&world).script([edits.collect(), rounds(&["echo 42 >answer"])].concat()).ok();
    assert_has(&run.stderr, "The check passed after round 5.");
}

#[test]
fn a_check_that_hangs_or_leaves_a_process_still_ends() {
    let world = repository();
    let check = ["--until", "test -e done || sleep 600; sleep 600 &", "--check-timeout", "1"];
    let run = world.exec([say("Ready."), shell("touch done")]).args(&check).ok();
    assert_has(run.requests[1].newest(), "its timeout of 1 s passed");
}

#[test]
fn a_killed_goal_goes_on_with_its_check() {
    let world = repository();
    let running = world
        .exec([say("THE ANSWER")])
        .args(&["--until", "test -e started || { echo x >started; sleep 600; }"])
        .spawn();
    wait_until("the check runs", || world.has_content("started"));
    running.signal(Signal::KILL);
    drop(running);
    let run = world.uncut(&["exec", "resume", "--last"]).ok();
    assert_eq!((run.requests.len(), run.stdout.trim()), (0, "THE ANSWER"));
}

#[test]
fn a_fresh_round_has_the_task_the_roles_files_and_the_hand_over() {
    let world = repository();
    write_role(&world, "builder", "reads: [PLAN.md]");
    world.write("PLAN.md", "THE PLAN");
    world.write("notes", document("note", 50));
    let script = [shell("cat notes"), say("THE HAND-OVER"), shell("echo 42 >answer")];
    let run = world.exec(script).args(&UNTIL).args(&["--fresh", "--agent", "builder"]).ok();
    assert_in_order(&run.requests[2].text(), &["<goal>", "Do the task.", "THE HAND-OVER", "THE PLAN", "WANTED-42"]);
    assert_lacks(&run.requests[2].text(), "note#");
}

#[test]
fn the_attempt_that_passes_is_merged_as_the_turns_work() {
    let world = repository();
    let script = Script::from_fn(|request| match (agent(request).as_str(), request.results().len()) {
        (name, 0) => shell(&format!("echo {name} >b; echo 4{} >answer", &name[name.len() - 1..])),
        ("/root/attempt-1", _) => say("Never.").stalled(),
        (name, _) => say(format!("REPORT of {name}")),
    });
    let run = world.exec(script).args(&UNTIL).args(&["--attempts", "3"]).ok();
    assert_eq!((run.stdout.trim(), world.read("b")), ("REPORT of /root/attempt-2", "/root/attempt-2\n".into()));
    let shared = |name| of(&run, name)[0].text().split_once("Do the task.").unwrap().0.to_owned();
    assert_eq!(shared("/root/attempt-1"), shared("/root/attempt-2"));
    assert_eq!(sh(&world, "git branch --list 'uncut/*'"), "");

    let next = resume(&world).ok();
    assert_eq!(next.requests.len(), 1);
    assert!(next.last().text().contains("REPORT of /root/attempt-2") && !next.last().text().contains("attempt-1"));
    world.uncut(&["undo"]).ok();
    assert!(world.read("b") == "two\n" && !world.has("answer"));
    assert_eq!(sh(&world, "git branch --list 'uncut/*'; git worktree list | wc -l").trim(), "1");
}

#[test]
fn a_check_that_fails_after_the_merge_is_no_success() {
    let world = repository();
    let script = cast([("/root/attempt-1", rounds(&["touch conf.local"]))]);
    let run = world.exec(script).args(&["--until", "test -e conf.local", "--attempts", "2"]).exits(3);
    assert_in_order(&run.stderr, &["conf.local", "fails here after the merge"]);
    assert_has(&world.uncut(&["worktrees", "diff", "attempt-1"]).ok().stderr, "conf.local");
}

#[test]
fn attempts_that_fail_are_kept_and_go_on() {
    let world = repository();
    let run = world
        .exec(cast([("/root/attempt-2", rounds(&["echo 41 >answer"]))]))
        .args(&UNTIL)
        .args(&["--attempts", "2"])
        .exits(3);
    assert_in_order(&run.stderr, &["no attempt passed", "attempt-1: ", "attempt-2: "]);
    assert!(!world.has("answer"));
    world.uncut(&["exec", "resume", "--last", "A hint.", "--max-steps", "9"]).exits(4);
    let script = cast([("/root/attempt-2", rounds(&["sed -i s/1/2/ answer"]))]);
    let run = world.uncut(&["exec", "resume", "--last", "--max-steps", "99"]).script(script).ok();
    assert_has(&of(&run, "/root/attempt-2")[0].text(), "A hint.");
    assert_eq!(world.read("answer"), "42\n");
}

#[test]
fn a_goal_that_cannot_hold_is_refused() {
    let world = repository();
    for words in [&["--fresh"][..], &["--until", " "], &["--until", "true", "--attempts", "2", "-s", "read-only"]] {
        assert!(world.exec([]).args(words).exits(2).requests.is_empty());
    }
    world.exec([]).args(&["--session-id", "job"]).ok();
    assert_has(&world.exec([]).args(&["--session-id", "job"]).args(&UNTIL).exits(2).stderr, "another check");
}
