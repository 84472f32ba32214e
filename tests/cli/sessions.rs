use uncut_testkit::*;

use crate::{session_id, world};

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
