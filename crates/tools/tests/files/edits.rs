use serde_json::json;
use uncut_protocol::Event;
use uncut_text::secrets::mask_text;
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
        (b"\ta \r\n\tb\r\n\tc \r\n", "  a\n  b\n  c", "  a\n  B\n  c", b"\ta \r\n\tB\r\n\tc \r\n"),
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
        ("let total = 6;", "y", "4\tlet total = 5;"),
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
    workspace.change(WriteFile::new, json!({"path": "f", "content": "b"})).succeeds("keeps its encoding");
    assert_eq!(workspace.read("f"), b"\xFF\xFEb\0");
    std::fs::File::create(workspace.path("f")).unwrap().set_len((32 << 20) + 1).unwrap();
    workspace.edit("a", "b", false).fails("32 MiB");
    Workspace::new(&[("f", &[b'a'; 1000])]).edit("a", &"b".repeat(1 << 20), true).fails("32 MiB");
}

#[test]
fn write_file_keeps_only_the_mark_and_line_endings_of_what_it_replaces() {
    let workspace = Workspace::new(&[]);
    let write = |path: &str, content: &str| workspace.change(WriteFile::new, json!({"path": path, "content": content}));
    write("a/b/f", "\u{feff}long\r\ntext").succeeds("A a/b/f");
    write("a/b/f", "x\n").succeeds("M a/b/f\nNote: a/b/f: it keeps its encoding and its line endings");
    assert_eq!(workspace.read("a/b/f"), "\u{feff}x\r\n".as_bytes());
    write("a", "x").fails("a folder");
    write("new/", "x").fails("a folder");
    write("", "x").fails("a folder");
    workspace
        .change(EditFile::new, json!({"file_path": "a/b/f", "old_string": "x", "new_string": "y"}))
        .succeeds("M a/b/f");
    assert_eq!(workspace.tree(), "a/ a/b/ a/b/f=\u{feff}y\r\n");
}

const CART: &str = "class Cart:\n    def total(self):\n        prices = self.prices()\n        return max(prices)\n";

#[test]
fn a_loose_match_is_indented_like_the_file() {
    let with_body = |body: &str| CART.replace("        return max(prices)\n", body);
    let nested = "        if prices:\n            log()\n            return 1\n        return 0\n";
    for (before, old, new, after) in [
        (
            CART,
            "prices = self.prices()\nreturn max(prices)",
            "prices = self.prices()\nreturn 0",
            with_body("        return 0\n"),
        ),
        (
            CART,
            "prices = self.prices()\nreturn max(prices)",
            "prices = self.prices()\nif prices:\n    log()\n    return 1\nreturn 0",
            with_body(nested),
        ),
        (CART, "    return max(prices)", "    log()\n    return 0", with_body("        log()\n        return 0\n")),
        (CART, "            return max(prices)", "            return 0", with_body("        return 0\n")),
        ("\tif a {\n\t\tb()\n", "    if a {\n        b()", "    if a {\n        c()", "\tif a {\n\t\tc()\n".into()),
    ] {
        let workspace = Workspace::new(&[("f", before.as_bytes())]);
        workspace.edit(old, new, false).succeeds("indented to fit the file");
        assert_eq!(workspace.read("f"), after.as_bytes(), "{new}");

        let workspace = Workspace::new(&[("f", before.as_bytes())]);
        let hunk = format!("-{}\n+{}", old.replace('\n', "\n-"), new.replace('\n', "\n+"));
        workspace.patch(&format!("*** Update File: f\n{hunk}")).succeeds("indented to fit the file");
        assert_eq!(workspace.read("f"), after.as_bytes(), "{hunk}");
    }
    let workspace = Workspace::new(&[("f", CART.as_bytes())]);
    workspace.patch("*** Update File: f\n        prices = self.prices()\n+        log()").succeeds("4\t        log()");
}

#[test]
fn a_loose_match_whose_indentation_is_unclear_is_refused() {
    for (before, hunk) in [
        (CART, "-return max(prices)\n+        return 0"),
        (CART, " def total(self):\n-prices = self.prices()\n+prices = []"),
        ("\tif a {\n\t\tb()\n", "     if a {\n-        b()\n+        if c {\n+            d()"),
    ] {
        let workspace = Workspace::new(&[("f", before.as_bytes())]);
        workspace.patch(&format!("*** Update File: f\n{hunk}")).fails("Use the file's own indentation:\n");
        assert_eq!(workspace.read("f"), before.as_bytes());
    }
}

#[test]
fn line_numbers_never_reach_a_file() {
    let workspace = Workspace::new(&[("f", CART.as_bytes())]);
    let before = workspace.tree();
    let numbered: String = (1..).zip(CART.lines()).map(|(number, line)| format!("{number:6}\t{line}\n")).collect();
    let write = |path: &str| workspace.change(WriteFile::new, json!({"path": path, "content": numbered}));
    for called in [
        workspace.edit("4\t        return max(prices)", "4\t        return 0", false),
        workspace.edit("self.prices()\n4\t        return max(prices)", "[]", false),
        workspace.edit("        return max(prices)", "4\t        return 0", false),
        workspace.patch("*** Update File: f\n-4\t        return max(prices)\n+4\t        return 0"),
        workspace.patch("*** Update File: f\n3\t        prices = self.prices()\n-        return max(prices)"),
        workspace.patch("*** Update File: f\n-        return max(prices)\n+4\t        return 0"),
        workspace.patch("*** Add File: g.py\n+1\timport os\n+2\t"),
        write("f"),
        write("copy.py"),
    ] {
        called.fails("The line number and the tab");
        assert_eq!(workspace.tree(), before);
    }
}

#[test]
fn rows_that_start_with_a_number_are_not_taken_for_numbered_lines() {
    let workspace = Workspace::new(&[("f", b"1\tAda\n2\tBob\n")]);
    workspace.edit("2\tBob", "2\tBea\n3\tCy", false).succeeds("M f");
    for path in ["ids.tsv", "ids.txt"] {
        workspace.change(WriteFile::new, json!({"path": path, "content": "1\tAda\n2\tBob\n"})).succeeds("A ids");
    }
}

#[test]
fn legacy_text_is_never_overwritten_with_replacement_characters() {
    let workspace = Workspace::new(&[("f", b"city=K\xF6ln\nretries=3\n")]);
    for called in [
        workspace.change(WriteFile::new, json!({"path": "f", "content": "city=K\u{FFFD}ln\nretries=5\n"})),
        workspace.edit("city=K\u{FFFD}ln", "town=K\u{FFFD}ln", false),
        workspace.patch("*** Update File: f\n-city=K\u{FFFD}ln\n+town=K\u{FFFD}ln"),
        workspace.patch("*** Delete File: f\n*** Add File: g\n*** Add File: f\n+K\u{FFFD}ln"),
    ] {
        called.fails("it is not UTF-8");
    }
    workspace.edit("city=K\u{FFFD}ln\nretries=3", "city=K\u{FFFD}ln\nretries=5", false).succeeds("M f");
    assert_eq!(workspace.read("f"), b"city=K\xF6ln\nretries=5\n");
}

#[test]
fn an_edit_shows_its_result_within_a_bound() {
    let lines: String = (1..=200).map(|number| format!("line {number}.\n")).collect();
    let workspace = Workspace::new(&[("f", lines.as_bytes())]);
    let expected =
        "M f\nf now has:\n6\tline 6.\n7\tline 7.\n8\tline 8.\n9\tnine\n10\tline 10.\n11\tline 11.\n12\tline 12.\n";
    assert!(workspace.edit("line 9.", "nine", false).text.ends_with(expected));
    workspace.edit("line", "row", true).succeeds("40\trow 40.\n[The rest, from line 41, is not shown.]");
    workspace.patch("*** Update File: f\n-nine\n+9").succeeds("f now has:\n8\trow 8.\n9\t9\n10\trow 10.\n");
    workspace.edit("§§§", "x", false).fails("Read the file, and copy");
}

/// Made up, and put together here so that no scanner takes this file for a leak.
fn file_with_a_private_key() -> String {
    format!(
        "-----BEGIN {0}-----\n{1}\n{1}\n{1}\n-----END {0}-----\nport = 1\n",
        "PRIVATE KEY",
        "FAKE0fake1Made2U".repeat(4)
    )
}

#[test]
fn an_edit_below_a_private_key_shows_no_line_of_it() {
    let called = Workspace::new(&[("f", file_with_a_private_key().as_bytes())]).edit("port = 1", "port = 2", false);
    let [Event::FilesChanged { diff, .. }] = &called.events[..] else { panic!() };
    for shown in [&called.text, diff] {
        assert!(shown.contains("[masked#") && !shown.contains("FAKE"), "{shown}");
    }
}

#[test]
fn a_utf16_file_that_is_replaced_keeps_its_secrets() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let before = file_with_a_private_key();
    let (workspace, after) = (Workspace::new(&[("f", &utf16(&before))]), before.replace("port = 1", "port = 2"));
    let write = |content: &str| workspace.change(WriteFile::new, json!({"path": "f", "content": content}));
    write("[… 4096 bytes of base64 not shown.]").fails("would destroy that part");
    let called = write(&mask_text(&after));
    assert_eq!(workspace.read("f"), utf16(&after));
    let [Event::FilesChanged { diff, .. }] = &called.events[..] else { panic!() };
    assert!(diff.ends_with("-port = 1\n+port = 2\n") && !diff.contains("FAKE"), "{diff}");
}
