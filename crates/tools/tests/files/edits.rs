use serde_json::json;
use uncut_tools::{EditFile, WriteFile};

use crate::{Workspace, escaped};

#[test]
fn an_edit_changes_only_the_bytes_it_names() {
    let cases: &[(&[u8], &str, &str, &[u8])] = &[
        (b"a\r\nb\r\nc", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb", "a", "A", b"A\nb"),
        (b"a\nb", "b", "b\n", b"a\nb\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"\xEF\xBB\xBFa \xE9\xFF", "a", "é", b"\xEF\xBB\xBF\xC3\xA9 \xE9\xFF"),
        ("x(“a”, 1) – ‘b’\n".as_bytes(), "\"a\", 1)", "\"a\", 2)", "x(“a”, 2) – ‘b’\n".as_bytes()),
        (b"x('a', 1)", "‘a’, 1", "‘a’, 2", b"x('a', 2)"),
        (b"\ta \r\n\tb\r\n\tc \r\n", "  a\n  b\n  c", "  a\n\tB\n  c", b"\ta \r\n\tB\r\n\tc \r\n"),
    ];
    for (before, old, new, after) in cases {
        let workspace = Workspace::new(&[("f", before)]);
        workspace.edit(old, new, false).succeeds("Success. Updated the following files:\nM f\n");
        assert_eq!(escaped(&workspace.read("f")), escaped(after), "{old:?}");
    }
}

#[test]
fn a_doubtful_edit_is_refused() {
    let workspace = Workspace::new(&[("f", b"x = 1\r\naaa\nx = 1\nlet total = 5;\n")]);
    let before = workspace.tree();
    for (old, new, error) in [
        ("x = 1", "y", "occurs 2 times, at lines 1, 3."),
        ("  x = 1", "y", "occurs 2 times, at lines 1, 3."),
        ("aa", "b", "occurs 2 times"),
        ("let total = 6;", "y", "4: let total = 5;"),
        ("", "y", "write_file"),
        ("aaa", "aaa", "the same"),
    ] {
        workspace.edit(old, new, false).fails(error);
        assert_eq!(workspace.tree(), before);
    }
    workspace.edit("x = 1\n", "y\nz\n", true).succeeds("2 occurrences");
    assert_eq!(workspace.read("f"), b"y\r\nz\r\naaa\ny\nz\nlet total = 5;\n");
}

#[test]
fn files_that_cannot_be_edited_safely_are_refused() {
    let workspace = Workspace::new(&[("f", b"\xFF\xFEa\0")]);
    workspace.edit("a", "bc", false).fails("UTF-16");
    assert_eq!(workspace.read("f"), b"\xFF\xFEa\0");
    workspace.change(WriteFile::new, json!({"path": "f", "content": "b"})).succeeds("it was UTF-16, and is now UTF-8");
    std::fs::File::create(workspace.path("f")).unwrap().set_len((32 << 20) + 1).unwrap();
    workspace.edit("a", "b", false).fails("32 MiB");
    Workspace::new(&[("f", &[b'a'; 1000])]).edit("a", &"b".repeat(1 << 20), true).fails("32 MiB");
}

#[test]
fn write_file_writes_exactly_what_it_is_given() {
    let workspace = Workspace::new(&[]);
    let write = |path: &str, content: &str| workspace.change(WriteFile::new, json!({"path": path, "content": content}));
    write("a/b/f", "long\r\ntext").succeeds("A a/b/f");
    write("a/b/f", "x\n").succeeds("M a/b/f\nNote: a/b/f: its line endings were CRLF");
    write("a", "x").fails("a folder");
    write("new/", "x").fails("a folder");
    write("", "x").fails("a folder");
    workspace
        .change(EditFile::new, json!({"file_path": "a/b/f", "old_text": "x", "new_text": "y"}))
        .succeeds("M a/b/f");
    assert_eq!(workspace.tree(), "a/ a/b/ a/b/f=y\n");
}
