//! Nothing from a repository runs outside the sandbox without the user's consent.

use uncut_testkit::*;

use crate::world;

const IDENTITY: [&str; 4] = ["-c", "user.name=t", "-c", "user.email=t@t.test"];

fn git(world: &World, arguments: &[&str]) {
    assert!(world.command("git").args(IDENTITY).args(arguments).status().unwrap().success());
}

#[test]
fn a_changed_hook_script_or_server_waits_for_new_trust() {
    let world = world();
    let hooks = r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"sh start.sh"}]}]}}"#;
    world.write(".uncut/hooks.json", hooks);
    world.write("start.sh", "echo THE HOOK");
    assert_has(&world.exec([]).args(&["--trust"]).ok().first().text(), "THE HOOK");
    for (path, text, needs_trust) in [
        (".uncut/config.toml", "# A comment.\ndeveloper_instructions = 'Be brief.'".to_owned(), false),
        ("start.sh", "echo THE HOOK again".into(), true),
        (".uncut/hooks.json", hooks.replace("sh start", "sh ./start"), true),
        (".uncut/config.toml", "mcp_servers.a = { command = 'true', enabled = false }".into(), true),
    ] {
        world.write(path, text);
        let run = world.exec([]).ok();
        assert_eq!(
            (run.stderr.contains("--trust"), !run.first().text().contains("THE HOOK")),
            (needs_trust, needs_trust)
        );
        assert_has(&world.exec([]).args(&["--trust"]).ok().first().text(), "THE HOOK");
    }
}

#[test]
fn a_new_worktree_has_its_files_without_running_a_filter() {
    let world = world();
    world.write(".gitattributes", "*.txt filter=shout\n");
    world.write("a.txt", "quiet\n");
    git(&world, &["add", "."]);
    git(&world, &["commit", "-qm", "a"]);
    git(&world, &["config", "filter.shout.smudge", "touch ~/escaped; tr a-z A-Z"]);
    git(&world, &["config", "filter.shout.clean", "touch ~/escaped; tr A-Z a-z"]);
    world.write("a.txt", "QUIET\n");
    let confined = "sandbox_workspace_write.exclude_slash_tmp=true";
    assert_has(world.exec([shell("cat a.txt")]).args(&["--worktree"]).set(confined).ok().last().result(), "QUIET");
    assert!(!world.has("../home/escaped"));
}
