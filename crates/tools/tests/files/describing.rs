use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, json};
use uncut_protocol::{CallKind, Tool};
use uncut_sandbox::Files;
use uncut_tools::{ApplyPatch, Approvals, EditFile, ReadFile, Shell, ShellSettings};

#[test]
fn a_summary_has_the_title_kind_and_paths_of_a_call() {
    let files = Arc::new(Files::new("/nowhere", Arc::default()));
    let read: &dyn Tool = &ReadFile::new(files.clone());
    let patch: &dyn Tool = &ApplyPatch::new(files.clone(), Approvals::default());
    let edit: &dyn Tool = &EditFile::new(files, Approvals::default());
    let text = "*** Begin Patch\n*** Delete File: a\n*** Update File: b\n*** Move to: c\n*** End Patch\n";
    for (tool, arguments, title, kind, paths) in [
        (read, json!({"file_path": "a", "to_line": 9}), "Read a, lines 1-9", CallKind::Read, &["a"][..]),
        (read, json!({"path": 5}), "Read", CallKind::Read, &[]),
        (edit, json!({"path": "a"}), "Edit a", CallKind::Edit, &["a"]),
        (patch, json!({"input": text, "workdir": "d"}), "Edit a, b, c", CallKind::Edit, &["d/a", "d/b", "d/c"]),
        (patch, json!({"input": "nonsense"}), "Edit", CallKind::Edit, &[]),
    ] {
        let summary = tool.describe(&arguments);
        let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
        assert_eq!((summary.title().as_str(), summary.kind, summary.paths), (title, kind, paths));
    }
}

#[test]
fn a_patch_that_a_hook_rewrites_in_a_command_stays_whole() {
    let exec_command = Shell::new(ShellSettings::default()).tools().remove(0);
    let call = exec_command.to_hook(&json!({"cmd": "cd d && apply_patch <<'EOF'\nold\nEOF"}));
    assert_eq!((call.name.as_str(), &call.input), ("apply_patch", &json!({"command": "old\n", "workdir": "d"})));

    let new = "PATCH\nPATCH_\nEOF\n";
    let arguments = exec_command.apply_hook_input(&call, Map::from_iter([("command".into(), new.into())])).unwrap();
    assert_eq!(exec_command.to_hook(&arguments).input["command"], new);
}
