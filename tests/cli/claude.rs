//! A project that is set up for Claude Code, and `uncut import claude`.

use serde_json::json;
use uncut_testkit::*;

use crate::{repository, sh, world};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_server.sh");

fn trusted(world: &World) -> Invocation<'_> {
    world.exec([]).args(&["--trust"])
}

#[test]
fn claude_md_comes_once_with_its_imports_however_it_was_saved() {
    for save in [|text: &str| text.to_owned(), |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let world = world();
        world.write("CLAUDE.md", save("ROOT\n\nSee @docs/style.md, not `@docs/old.md`.\n\n<!-- ASIDE -->\n"));
        world.write("docs/style.md", save("STYLE\n\n@../CLAUDE.md\n"));
        world.write("docs/old.md", "OLD\n");
        world.write("CLAUDE.local.md", save("LOCAL\n"));
        world.write(".claude/rules/api.md", save("---\npaths: [\"api/**\"]\n---\nSCOPED\n"));
        let text = world.exec([]).ok().first().text();
        let counts = ["ROOT", "STYLE", "LOCAL", "SCOPED", "OLD", "ASIDE"].map(|mark| text.matches(mark).count());
        assert_eq!(counts, [1, 1, 1, 1, 0, 0]);
        assert_has(&text, "only to the files api/**");
    }
}

#[test]
fn agents_md_comes_first_and_an_import_from_outside_needs_trust() {
    let world = world();
    world.write(world.home.join("notes.md"), "PRIVATE\n");
    world.write("CLAUDE.md", "FOR-CLAUDE @~/notes.md\n");
    assert_lacks(&world.exec([]).ok().first().text(), "PRIVATE");
    assert_has(&trusted(&world).ok().first().text(), "PRIVATE");
    world.write("AGENTS.md", "FOR-ALL\n");
    assert_lacks(&world.exec([]).ok().first().text(), "FOR-CLAUDE");
}

#[test]
fn denials_hold_at_once_and_the_rest_only_with_trust_and_inside_the_sandbox() {
    let world = repository();
    let hooked = world.root.join("hooked");
    let hook = json!([{"matcher": "Bash", "hooks": [{"type": "command", "if": "Bash(touch *)", "command": format!("cat >> {}", hooked.display())}]}]);
    let permissions = json!({"allow": ["Bash(touch:*)"], "deny": ["Bash(git tag:*)", "Read(./notes.txt)"]});
    world
        .write(".claude/settings.json", json!({"permissions": permissions, "hooks": {"PreToolUse": hook}}).to_string());
    world.write(".mcp.json", json!({"mcpServers": {"box": {"command": "sh", "args": ["${SCRIPT}"]}}}).to_string());
    world.write("notes.txt", "PRIVATE\n");
    let script = || ["touch listed", "touch ../outside", "cat notes.txt"].map(shell);
    let strict = || world.exec(script()).set("approval_policy=untrusted").env("SCRIPT", SERVER);

    let run = strict().ok();
    assert!(!world.has("listed") && !hooked.exists());
    assert_lacks(&run.last().text(), "PRIVATE");
    world.exec([shell("git tag v1")]).ok();
    assert_eq!(sh(&world, "git tag"), "");

    strict().args(&["--trust"]).ok();
    assert!(world.has("listed") && !world.has("../outside"));
    assert_has(&world.read(&hooked), "touch listed");
    assert_lacks(&world.read(&hooked), "cat notes");
    assert_has(&world.uncut(&["mcp", "list"]).env("SCRIPT", SERVER).ok().stdout, "box");
}

#[test]
fn a_settings_file_with_a_mistake_stops_the_run() {
    let world = world();
    world.write(".claude/settings.json", r#"{"permissions": {"deny": "Bash(rm *)"}}"#);
    assert_has(&world.exec([]).exits(2).stderr, "`permissions.deny` must be a list");
}

#[test]
fn a_file_in_another_encoding_is_named_with_the_cause() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let world = world();
    world.write(".claude/agents/auditor.md", utf16("---\nname: auditor\n---\nAUDIT\n"));
    assert_has(&world.exec([]).args(&["--agent", "auditor"]).exits(2).stderr, "auditor.md: line 1 is not valid UTF-8");
    world.write("CLAUDE.md", utf16("ROOT\n"));
    assert_has(&world.exec([]).exits(2).stderr, "CLAUDE.md: line 1 is not valid UTF-8");
    world.write("CLAUDE.md", utf16("\u{feff}ROOT\n"));
    assert_has(&world.exec([]).ok().first().text(), "ROOT");
}

#[test]
fn another_letter_case_is_understood_or_named() {
    let world = world();
    world.write("claude.md", "ROOT\n");
    world.write(".claude/agents/x.md", "---\nname: auditor\nmodel: Sonnet\npermissionMode: Plan\n---\nAUDIT\n");
    let run = world.exec([shell("touch changed")]).args(&["--agent", "auditor"]).ok();
    assert_has(&run.first().text(), "ROOT");
    assert!(!world.has("changed"));

    world.write(".mcp.json", r#"{"mcpServers": {"box": {"command": "sh", "Args": []}}}"#);
    assert_has(&trusted(&world).ok().stderr, "`Args` must be written `args`");
    world.write(".claude/Settings.json", r#"{"Permissions": {"deny": ["Bash"]}}"#);
    // Some file systems ignore letter case.
    if !world.has(".claude/settings.json") {
        assert_has(&world.exec([]).ok().stderr, "Settings.json is not read. Rename it to settings.json.");
        world.write(".claude/settings.json", world.read(".claude/Settings.json"));
    }
    assert_has(&world.exec([]).exits(2).stderr, "`Permissions` must be written `permissions`");
}

#[test]
fn a_moved_home_gives_its_skills_and_hides_its_login() {
    let world = world();
    let home = world.home.join("elsewhere");
    world.write(home.join("skills/pdf/SKILL.md"), "---\ndescription: FILLS-FORMS\n---\n");
    let secrets = [home.join(".credentials.json"), home.join(".claude.json"), world.home.join(".claude.json")];
    for secret in &secrets {
        world.write(secret, r#"{"key": "PRIVATE"}"#);
    }
    let reads = secrets.map(|path| call("read_file", json!({ "path": path })));
    let text = world.exec(reads).env("CLAUDE_CONFIG_DIR", &home).ok().last().text();
    assert_has(&text, "FILLS-FORMS");
    assert_lacks(&text, "PRIVATE");
}

#[test]
fn an_agent_is_a_role_with_its_limits_on_the_sessions_model() {
    let world = world();
    world
        .write(".claude/agents/x.md", "---\nname: auditor\ntools: Read, Grep\nmodel: sonnet\ncolor: red\n---\nAUDIT\n");
    let run = world.exec([shell("touch changed")]).args(&["--agent", "auditor"]).ok();
    assert_has(&run.first().text(), "AUDIT");
    assert!(run.first().json["model"] != "sonnet" && !world.has("changed"));
}

#[test]
fn the_import_keeps_the_sandbox_for_allowed_commands_and_lists_what_it_leaves() {
    let world = world();
    let settings = json!({"permissions": {"allow": ["Bash(touch *)"], "deny": ["Bash(mkdir *)"]}, "statusLine": {}});
    world.write(world.home.join(".claude/settings.json"), settings.to_string());
    world.write(world.home.join(".claude/CLAUDE.md"), "PERSONAL\n");
    let server = json!({"command": "sh", "args": [SERVER], "env": {"TOKEN": "${TOKEN}"}});
    world.write(world.home.join(".claude.json"), json!({"mcpServers": {"box": server}}).to_string());

    let files = || world.files_in(&world.home).into_iter().map(|path| (world.read(&path), path)).collect::<Vec<_>>();
    let before = files();
    let preview = world.uncut(&["import", "claude", "--dry-run"]).ok().stdout;
    assert_in_order(&preview, &["box", "statusLine"]);
    assert_eq!(files(), before);

    world.uncut(&["import", "claude"]).ok();
    assert_has(&world.read(world.uncut_home.join("config.toml")), "env_vars = [\"TOKEN\"]");
    let run = world.exec(["touch in", "touch ../out", "mkdir no"].map(shell)).set("approval_policy=untrusted").ok();
    assert_has(&run.first().text(), "PERSONAL");
    assert!(world.has("in") && !world.has("../out") && !world.has("no"));
}

#[test]
fn a_command_of_ones_own_is_expanded_and_other_slashes_are_text() {
    let world = world();
    world.write(
        world.uncut_home.join("commands/move.md"),
        "---\ndescription: HIDDEN\n---\nMove <$1> to <$2> for $1,000.\n",
    );
    world.write(".claude/commands/git/fix.md", "Fix <$ARGUMENTS>.\n");
    for (typed, sent) in [
        ("/move 'a b' c", "Move <a b> to <c> for $1,000."),
        ("/git:fix the $1 price", "Fix <the $1 price>."),
        ("/etc/hosts is wrong", "/etc/hosts is wrong"),
    ] {
        assert_eq!(world.uncut(&["exec", typed]).script([]).ok().first().newest(), sent);
    }
}
