use uncut_testkit::*;

use crate::world;

const CONFIG: &str = "\u{feff}model_provider = 'openai'\r
developer_instructions = 'FROM CODEX'\r
personality = 'friendly'\r
approval_policy = { granular = { sandbox_approval = true } }\r
[profiles.old]\r
on_unread = 'fail'\r
[mcp_servers.docs]\r
command = 'true'\r
enabled = false\r
env = { TOKEN = 'a-secret' }\r
";

#[test]
fn codexs_settings_are_carried_over_and_the_rest_is_listed() {
    let world = world();
    for (name, text) in [
        ("config.toml", CONFIG),
        ("new.config.toml", "tool_output_token_limit = 1234"),
        ("AGENTS.md", "THE GLOBAL RULE"),
        ("rules/default.rules", "prefix_rule(pattern=['touch'], decision='forbidden')"),
        ("hooks.json", r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"echo THE HOOK"}]}]}}"#),
        ("skills/tidy/SKILL.md", "---\ndescription: THE SKILL\n---\n"),
        ("auth.json", "a-secret"),
    ] {
        world.write(world.home.join(".codex").join(name), text);
    }
    let codex = || Vec::from_iter(world.files_in("../home/.codex").into_iter().map(|file| (world.read(&file), file)));
    let before = codex();
    let import = world.uncut(&["import", "codex"]).ok();
    assert_eq!(codex(), before);
    let (carried, left) = import.stdout.split_once("Not carried over").unwrap();
    assert_in_order(carried, &["mcp_servers.docs", "old.config.toml", "skills/tidy"]);
    for name in ["personality", "model_provider", "auth.json"] {
        assert_has(left, name);
    }
    assert_lacks(&import.stdout, "a-secret");
    assert_has(&world.uncut(&["import", "codex"]).ok().stdout, "nothing");

    std::fs::remove_dir_all(world.home.join(".codex")).unwrap();
    let run = world.exec([shell("touch a")]).args(&["--strict-config", "-p", "old"]).ok();
    for text in ["FROM CODEX", "THE GLOBAL RULE", "THE HOOK", "THE SKILL", "forbids"] {
        assert_has(&run.last().text(), text);
    }
    assert_has(&world.uncut(&["doctor", "-p", "new"]).ok().stdout, "1,234");
    assert_has(&world.uncut(&["mcp", "list"]).ok().stdout, "docs");
    assert_has(&world.uncut(&["import", "codex"]).exits(2).stderr, "CODEX_HOME");
}

#[test]
fn a_file_that_would_keep_uncut_from_starting_is_left_with_its_line() {
    let world = world();
    for (name, text) in [
        ("config.toml", "model = 'a'\nmodel_verbosity = low"),
        ("rules/hosts.rules", "prefix_rule(pattern=['ls'])\nnetwork_rule(host='example.com')"),
        ("hooks.json", "{\n// Mine\n}"),
    ] {
        world.write(world.home.join(".codex").join(name), text);
    }
    let report = world.uncut(&["import", "codex"]).ok().stdout;
    assert_in_order(&report, &["Not carried over", "config.toml:2", "hooks.json", "line 2", "hosts.rules:2"]);
    world.exec([]).ok();
}

#[test]
fn completions_and_the_man_page_cover_the_subcommands() {
    let world = world();
    world.write(world.uncut_home.join("config.toml"), "not TOML");
    for command in [&["completion", "bash"][..], &["completion", "zsh"], &["completion", "fish"], &["man"]] {
        assert_has(&world.uncut(command).ok().stdout, "session-id");
    }
}

#[test]
fn a_permission_profile_is_never_loosened() {
    let profile = |files| format!("default_permissions = 'mine'\n[permissions.mine]\nextends = ':read-only'\n{files}");
    let world = world();
    world.write("../home/.codex/config.toml", profile("filesystem = { ':root' = 'deny' }"));
    assert_has(&world.uncut(&["import", "codex"]).exits(2).stderr, "nothing was imported");

    let private = world.write("../private", "THE SECRET");
    world.write("../home/.codex/config.toml", profile(&format!("filesystem = {{ {private:?} = 'deny' }}")));
    world.uncut(&["import", "codex"]).ok();
    let run = world.exec([shell("cat ../private; touch made")]).args(&["--strict-config"]).ok();
    assert_lacks(run.last().result(), "THE SECRET");
    assert!(!world.has("made"));
}
