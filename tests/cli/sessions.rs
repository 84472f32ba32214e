use std::os::unix::fs::MetadataExt;

use serde_json::json;
use uncut_testkit::*;

use crate::team::{cast, spawn, wait};
use crate::{assert_lines, document, session_id, world};

/// With each file counted once, however many names it has.
fn stored_bytes(world: &World) -> u64 {
    let files = world.files_in(&world.uncut_home).into_iter().map(|path| path.metadata().unwrap());
    files.map(|file| (file.ino(), file.len())).collect::<std::collections::HashMap<_, _>>().values().sum()
}

#[test]
fn sessions_are_listed_searched_shown_exported_compressed_and_deleted() {
    let world = world();
    let first = world
        .uncut(&["exec", "FIRST \x1b[2J ask"])
        .script([shell("seq 1 20; echo '```'"), say("<script>x</script>")])
        .ok();
    world.write("sub/file", "");
    let (id, other) = (session_id(&first), session_id(&world.exec([]).cwd("sub").ok()));
    let sessions = |arguments: &[&str]| world.uncut(&["sessions"]).args(arguments).ok().stdout;

    assert_in_order(&sessions(&[]), &[&id, "FIRST ␛[2J ask"]);
    assert_lacks(&sessions(&["list"]), &other);
    assert_in_order(&sessions(&["--all", "--json"]), &[&other, &id]);
    assert_eq!(sessions(&["compress"]), "Sessions compressed: 2\n");
    assert!(world.session_files().iter().all(|path| !path.ends_with("log.jsonl")));

    assert_in_order(&sessions(&["search", "^17$"]), &[&id, "output o1", "17"]);
    assert_in_order(&sessions(&["show"]), &["FIRST", "$ seq 1 20", "more lines"]);
    assert_in_order(&sessions(&["export", &id]), &["## User", "\n17\n", "```\n````", "```\n<script>"]);
    assert_extends(first.last(), world.uncut(&["exec", "resume", &id, "Go on."]).ok().first());

    assert_has(&world.uncut(&["sessions", "show", "--json"]).exits(2).stderr, "--format atif");
    world.uncut(&["sessions", "delete", &id, "unknown"]).exits(2);
    sessions(&["delete", &id]);
    assert_eq!(sessions(&["--all"]).lines().count(), 1);
}

#[test]
fn forks_and_sub_agents_share_their_parents_files_and_stay_whole_without_it() {
    let world = world();
    world.write("plan", document("plan", 3000));
    let parent = world.exec([shell("cat plan"), shell("seq 100000")]).args(&["--session-id", "parent"]).ok();
    let alone = stored_bytes(&world);
    let fork = world.uncut(&["exec", "fork", "parent", "Split it."]);
    let fork = fork.script(cast([("/root", vec![spawn("a").and(spawn("b")), wait()])])).ok();
    assert!(stored_bytes(&world) < alone + 100_000);
    assert_extends(parent.last(), fork.first());

    world.uncut(&["exec", "resume", "parent", "ONLY FOR THE PARENT"]).ok();
    world.uncut(&["sessions", "compress"]).ok();
    world.uncut(&["sessions", "delete", "parent"]).ok();
    let reread = call("read_output", json!({ "id": "o2", "from_line": 50_000, "to_line": 50_000 }));
    let next = world.uncut(&["exec", "resume", &session_id(&fork), "Go on."]).script([reread]).ok();
    assert_lines(&next.first().text(), "plan", 1..=3000);
    assert_lacks(&next.first().text(), "ONLY FOR THE PARENT");
    assert_has(next.last().result(), "50000");
}

#[test]
fn du_counts_and_prune_frees_all_but_running_sessions_and_unmerged_work() {
    let world = world();
    let git = ["-c", "user.name=u", "-c", "user.email=u@example.com", "commit", "-qm", "first", "--allow-empty"];
    assert!(world.command("git").args(git).status().unwrap().success());
    world.exec([shell("head -c 3000000 /dev/urandom | tee noise | base64")]).args(&["--session-id", "old"]).ok();
    std::fs::remove_file(world.project.join("noise")).unwrap();
    let unmerged = session_id(&world.exec([shell("touch feature")]).args(&["--worktree"]).ok());
    let sessions = |arguments: &[&str]| world.uncut(&["sessions"]).args(arguments).ok().stdout;
    assert_in_order(&sessions(&["du"]), &["outputs", "4.0", " MB\ncheckpoints", "3.0", " MB\nworktrees"]);

    assert_eq!(sessions(&["prune", "--older-than", "30d"]), "Freed 0 B.\n");
    let used = stored_bytes(&world);
    assert_in_order(&sessions(&["prune", "--older-than", "0s", "--dry-run"]), &["Would delete session old", "free 7."]);
    assert!(stored_bytes(&world) >= used);
    assert_has(&world.uncut(&["sessions", "prune", "--older-than", "soon"]).exits(2).stderr, "30d");
    assert_in_order(&sessions(&["prune", "--older-than", "0s"]), &["Deleted session old", "not merged", "Freed 7."]);
    assert!(stored_bytes(&world) < used - 7_000_000);
    assert_has(&world.uncut(&["undo", &unmerged]).ok().stdout, "feature");

    let running = world.exec([say("never").stalled()]).args(&["--session-id", "busy"]).spawn();
    running.wait_for_requests(1);
    let pruned = sessions(&["prune", "--older-than", "0s"]);
    assert_in_order(&pruned, &["Deleted worktree", "Keeping session busy: it is running"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_a_command_and_not_the_log_an_undo_or_a_resume() {
    let world = world();
    let unshare = || {
        let mut command = world.command("unshare");
        command.args(["--user", "--map-root-user", "--mount", "sh", "-ec"]);
        command
    };
    // Only with namespaces can a test have a small disk of its own.
    if !unshare().arg("true").status().is_ok_and(|status| status.success()) {
        return;
    }
    world.provider.play([shell("echo new >a; yes 'still waiting' | head -c 99000000")]);
    let script = r#"cp "$1/config.toml" ..; mount -t tmpfs -o size=24m small "$1"; cp ../config.toml "$1"
        "$0" exec --yolo --session-id job Go; cat /dev/zero >"$1/download" || true
        "$0" undo; "$0" exec resume job Again; "$0" sessions prune --older-than 0s"#;
    let output = unshare().args([script, env!("CARGO_BIN_EXE_uncut")]).arg(&world.uncut_home).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_in_order(&String::from_utf8_lossy(&output.stdout), &["D a", "Deleted session job"]);
    assert_has(world.provider.requests()[1].result(), "filled the disk");
}
