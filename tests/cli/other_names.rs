//! The tool names and arguments that models bring from other agents, and the tools that stand in for `rg`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use uncut_testkit::*;

use crate::{CLAUDE, GPT, resume, world};

#[test]
fn other_agents_calls_run() {
    let world = world();
    world.write("src/cart.py", "a = 1\nb = 1\nc = 2\n");
    let edits = json!([{"oldText": "a = 3", "newText": "a = 4"}, {"old_string": "c = 2", "new_string": "c = 5"}]);
    let calls = [
        (call("Bash", json!({"command": "echo $((6 * 7))nd", "timeout": 120000})), "42nd"),
        (call("shell", json!({"command": ["sh", "-c", "ls *.py"], "cwd": "src"})), "cart.py"),
        (call("run_shell_command", json!({"command": ["echo", "$a;", "b"], "is_background": false})), "$a; b"),
        (call("READ", json!({"filePath": "src/cart.py"})), "b = 1"),
        (
            call("Grep", json!({"pattern": "B =", "-i": true, "-n": true, "-A": "1"})),
            "cart.py:2:b = 1\nsrc/cart.py-3-c",
        ),
        (call("Glob", json!({"pattern": "**/*.py"})), "src/cart.py"),
        (call("LS", json!({"path": "."})), "src/\n"),
        (call("Write", json!({"file_path": "new", "content": "x"})), "A new"),
        (
            call(
                "replace",
                json!({"file_path": "src/cart.py", "old_string": "1", "new_string": "3", "expected_replacements": 2}),
            ),
            "2 occurrences",
        ),
        (call("edit", json!({"path": "src/cart.py", "edits": edits})), "1\ta = 4\n2\tb = 3\n3\tc = 5"),
        (call("TodoWrite", json!({"todos": [{"content": "Test", "status": "pending"}]})), "Plan updated"),
        (call("bash", json!({"command": "sleep 600", "timeout": 0.3})), "its timeout of 0.3 s passed"),
    ];
    let (replies, expected): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    let run = world.exec(replies).ok();
    assert_eq!(run.last().results().len(), expected.len());
    for (result, expected) in run.last().results().into_iter().zip(expected) {
        assert_has(result, expected);
    }
    assert_lacks(&run.last().text(), "Not used");
}

#[test]
fn no_argument_is_ignored_in_silence() {
    let world = world();
    let described = call("exec_command", json!({"cmd": "touch ran", "description": "Makes a file"}));
    let run = world.exec([call("exec_command", json!({"cmd": "touch kept-back", "dry_run": true})), described]).ok();
    assert_has(run.last().results()[0], "does not take `dry_run`");
    assert_has(run.last().newest(), "exec_command does not take it: `description`");
    assert!(world.has("ran") && !world.has("kept-back"));

    let script = r#"for (const n of [1, 2]) text((await tools.bash({command: "echo hi" + n, reason: "x"})).output);
        await tools.exec_command({cmd: "touch kept-back", host: "other"});"#;
    let run = world.exec([freeform("exec", script)]).set(GPT).ok();
    assert_in_order(run.last().result(), &["hi1", "hi2", "does not take `host`"]);
    assert_eq!(run.last().text().matches("does not take it: `reason`").count(), 1);
    assert!(!world.has("kept-back"));
}

#[test]
fn hooks_see_a_call_alike_under_every_name() {
    let world = world();
    let hook = json!([{"matcher": "Bash|Edit|Grep", "hooks": [{"type": "command", "command": "cat >> \"$TMPDIR/seen\"; exit 2"}]}]);
    world.write(world.uncut_home.join("hooks.json"), json!({"hooks": {"PreToolUse": hook}}).to_string());
    let edits = json!([{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": "d"}]);
    let calls = [
        call("shell", json!({"command": ["bash", "-c", "touch made"]})),
        call("MultiEdit", json!({"filePath": "f", "edits": edits})),
        call("grep", json!({"query": "x"})),
    ];
    world.exec(calls).ok();
    let seen = world.read(world.root.join("tmp/seen"));
    assert_in_order(
        &seen,
        &[r#""command":"touch made""#, r#""file_path":"f""#, r#""new_string":"b\nd""#, r#""pattern":"x""#],
    );
    assert!(!world.has("made"));
}

#[test]
fn a_command_cannot_overwrite_legacy_text_with_replacement_characters() {
    let world = world();
    let path = world.write("city", b"K\xF6ln\n");
    let run = world.exec([shell("cat > city <<'EOF'\nK\u{FFFD}ln!\nEOF")]).ok();
    assert_has(run.last().result(), "it is not UTF-8");
    assert_eq!(fs::read(path).unwrap(), b"K\xF6ln\n");
}

#[test]
fn the_search_tools_are_offered_where_rg_is_missing_or_the_model_is_unknown() {
    let world = world();
    let rg = world.write(world.root.join("with/rg"), "");
    fs::set_permissions(rg, fs::Permissions::from_mode(0o755)).unwrap();
    let path = |folder: &str| format!("shell_environment_policy.set.PATH='{}'", world.root.join(folder).display());
    for (model, folder, is_offered) in
        [(CLAUDE, "without", true), ("model=unknown", "with", true), (CLAUDE, "with", false)]
    {
        let run = world.exec([]).set(model).set(&path(folder)).ok();
        for tool in ["search", "list_files"] {
            assert_eq!(run.first().tools.contains(&tool.into()), is_offered, "{model} {folder}");
        }
        assert_eq!(run.first().text().contains("`rg`"), !is_offered);
    }

    let before = world.exec([]).set(CLAUDE).set(&path("with")).ok();
    let after = resume(&world).set(CLAUDE).set(&path("without")).ok();
    assert_extends(before.last(), after.first());
}
