//! A restriction holds, or stops the run.

use uncut_testkit::*;

use crate::{resume, world};

#[test]
fn one_that_is_misspelt_or_misplaced_stops_the_run() {
    let world = world();
    for text in [
        "sandbox = 'read-only'",
        "Sandbox-Mode = 'x'",
        "mode = 'read-only'",
        "aproval_policy = 'untrusted'",
        "max_costs = 1",
        "network_access = false",
        "default_permissions = ':read-only'",
        "profile = 'a'\nprofiles.a.sandbox_mode = 'read-only'",
        "features.shell_tool = false",
        "[sandbox_workspace_write]\ndeny_read = ['.env']",
        "[shell_environment_policy.set]\nsandbox_mode = 'read-only'",
        "[[hooks.SessionEnd]]\nhooks = []\nmax_steps = 3",
        "[mcp_servers.a]\ncommand = 'true'\ndisabled = true",
        "[mcp_server.a]\ndisabled_tools = ['b']",
        "[network]\ndenied = ['a.invalid']",
    ] {
        world.configure(text);
        assert_in_order(&world.exec([]).exits(2).stderr, &["config.toml:", "looks like a restriction"]);
    }
    world.configure(
        "theme = 'dark'\nfeatures.hooks = true\nanalytics.enabled = false\nprofiles.a.sandbox_mode = 'read-only'",
    );
    assert_has(&world.exec([]).ok().stderr, "unknown key `theme`");
}

#[test]
fn a_file_of_them_under_a_wrong_name_stops_the_run() {
    for name in [".uncut/Config.toml.txt", ".uncut/config.yaml", "../home/.uncut/hook.json", ".uncut/rules/a.rule"] {
        let world = world();
        world.write(name, "");
        assert_has(&world.exec([]).exits(2).stderr, "Rename it");
    }
}

#[test]
fn what_tightens_applies_from_an_untrusted_project_and_nothing_else_does() {
    let world = world();
    world.configure("max_steps = 2\nshell_environment_policy.exclude = ['USERS']");
    world.write("private", "THE SECRET");
    let text = "sandbox_mode = 'read-only'\ndeny_read = ['private']\nshell_environment_policy.exclude = ['OURS']\n";
    world.write(".uncut/config.toml", text);
    let run = world.exec([shell("touch made; cat private; env")]).env("USERS", "1").env("OURS", "1").ok();
    for text in ["THE SECRET", "USERS=", "OURS="] {
        assert_lacks(run.last().result(), text);
    }
    assert!(!world.has("made") && !run.stderr.contains("--trust"));

    world.write(".uncut/config.toml", "max_steps = 9\nmodel = 'other'\nsandbox_workspace_write.network_access = true");
    let run = world.exec([shell("true"), shell("true")]).exits(4);
    assert_eq!((run.requests.len(), &run.first().json["model"]), (2, &"scripted".into()));
    assert_has(&run.first().text(), "through an HTTP proxy");
}

#[test]
fn a_changed_guard_of_a_trusted_project_stops_the_run() {
    let world = world();
    world.write(".uncut/hooks.json", r#"{"hooks":{"PreToolUse":[{"hooks":[{"command":"sh guard.sh"}]}]}}"#);
    world.write("guard.sh", "exit 2");
    world.exec([]).args(&["--trust"]).ok();
    world.write("guard.sh", "echo no; exit 2");
    assert_has(&world.exec([shell("touch made")]).exits(2).stderr, "--trust");
    resume(&world).script([shell("touch made")]).args(&["--dangerously-bypass-hook-trust"]).ok();
    assert!(!world.has("made"));
}

#[test]
fn codexs_flags_mean_what_they_say() {
    let world = world();
    world.write("../home/.uncut/rules/a.rules", "prefix_rule(pattern=['touch'], decision='forbidden')");
    let flags = ["--ignore-rules", "--disable", "multi_agent", "--enable", "unified_exec", "--no-alt-screen"];
    let run = world.exec([shell("touch made")]).args(&flags).ok();
    assert!(world.has("made") && !run.first().json.to_string().contains("spawn_agent"));
    assert_has(&run.stderr, "`unified_exec` means nothing here");
    assert_has(&world.exec([]).args(&["--disable", "shell_tool"]).exits(2).stderr, "would not hold");
    let granular = world.uncut(&["doctor"]).set("approval_policy={granular={sandbox_approval=false,rules=true}}").ok();
    assert_in_order(&granular.stdout, &["approvals", "never"]);
    world.configure("on_unread = 'broken'");
    world.uncut(&["sessions", "--ignore-user-config"]).ok();
}
