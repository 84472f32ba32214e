use serde_json::json;
use uncut_tools::ApplyPatch;

use crate::{Workspace, escaped};

const CLASSES: &[u8] = b"class A:\n def f():\n  x\nclass B:\n def f():\n  x\n";

#[test]
fn a_hunk_changes_only_the_lines_it_names() {
    let cases: &[(&[u8], &str, &[u8])] = &[
        (b"one\r\ntwo\r\nthree", "@@\n-one\n+uno\n two", b"uno\r\ntwo\r\nthree"),
        (b"a\r\nb", "-b\n+c\n+d", b"a\r\nc\r\nd"),
        (b"a\r\nb", "+c", b"a\r\nb\r\nc"),
        (b"a\nb", " a\n-b", b"a"),
        (b"a\nb\r\nc\nd\r\n", " a\n-b\n+B\n c\n+x", b"a\nB\r\nc\nx\nd\r\n"),
        (b"\xEF\xBB\xBFa\nb\n", "-a\n+A", b"\xEF\xBB\xBFA\nb\n"),
        (b"\xEF\xBB\xBFa\nb\n", "-\u{FEFF}a\n+\u{FEFF}A", b"\xEF\xBB\xBFA\nb\n"),
        (b"caf\xE9\nb\n\xFF", " caf\u{FFFD}\n-b\n+B", b"caf\xE9\nB\n\xFF"),
        (b"\ta  \nb\n", " a\n-b\n+ B", b"\ta  \n B\n"),
        ("“a” – b\nc\n".as_bytes(), " \"a\" - b\n-c\n+d", "“a” – b\nd\n".as_bytes()),
        (b" a\na\n", "-a\n+b", b" a\nb\n"),
        (b"", "+a", b"a\n"),
        (b"", "-\n+a", b"a\n"),
        (b"a\n", "-a", b""),
        (b"a\n\nb\n", " a\n\n-b\n+c\n\n", b"a\n\nc\n"),
        (b"a\n", " a\n \n+b", b"a\n\nb\n"),
        (b"a\n\nb\n", "@@\n+c\n", b"a\n\nb\nc\n"),
        (b"x\ny\nx\n", "-x\n+z\n*** End of File", b"x\ny\nz\n"),
        (b"x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", b"1\n2\n"),
        (b"a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", b"A\nb\nC\n"),
        (b"a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", b"A\nb\nC\n"),
        (b"x\ny\nx\n", "@@ -3,1 +3,1 @@ y\n-x\n+z", b"x\ny\nz\n"),
        (b"a\nb\n", "@@ -1,0 +2 @@\n+x", b"a\nx\nb\n"),
        (b"a\nb\n", "@@ a\n+x", b"a\nx\nb\n"),
        (b"a\nb\n", "@@ a\n a\n+x", b"a\nx\nb\n"),
        (b"fn f(a) {\n1\n2\n", "@@ fn f\n-1\n+3\n@@ fn f\n-2\n+4", b"fn f(a) {\n3\n4\n"),
        (b"A\n1\n2\nAB\n2\n", "@@ A\n-1\n@@ A\n-2", b"A\nAB\n2\n"),
        (CLASSES, "@@ class B:\n@@  def f():\n-  x\n+  y", b"class A:\n def f():\n  x\nclass B:\n def f():\n  y\n"),
        (CLASSES, "@@ class A:\n@@  def f():\n-  x", b"class A:\n def f():\nclass B:\n def f():\n  x\n"),
        (b"*** End Patch\n@@\n", " *** End Patch\n-@@\n+*** Add File: x", b"*** End Patch\n*** Add File: x\n"),
    ];
    for (before, hunks, after) in cases {
        let workspace = Workspace::new(&[("f", before)]);
        let called = workspace.patch(&format!("*** Update File: f\n{hunks}"));
        assert_eq!(escaped(&workspace.read("f")), escaped(after), "{hunks}\n{}", called.text);
        assert!(!called.text.contains("ambiguous"), "{hunks}\n{}", called.text);
    }
}

#[test]
fn a_hunk_that_fits_several_places_equally_is_refused_with_them() {
    let twice = b"def f():\n a\n x\n b\n x\n";
    for (file, hunks, places) in [
        (CLASSES, "-  x\n+  y", [3, 6]),
        (CLASSES, "@@  def f():\n-  x\n+  y", [3, 6]),
        (CLASSES, " def f():\n- x\n+ y", [2, 5]),
        (twice, "@@ def f():\n- x\n+ y", [3, 5]),
    ] {
        for place in places {
            Workspace::new(&[("f", file)])
                .patch(&format!("*** Update File: f\n{hunks}"))
                .fails(&format!("At line {place}:"));
        }
    }
    for hunks in ["@@ class A:\n-  x\n+  y", "@@ -3,1 +3,1 @@\n-  x\n+  y", "-  x\n+  y\n@@\n-class B:\n+class B:"] {
        let workspace = Workspace::new(&[("f", CLASSES)]);
        workspace.patch(&format!("*** Update File: f\n{hunks}")).succeeds("M f");
        assert_eq!(workspace.read("f"), b"class A:\n def f():\n  y\nclass B:\n def f():\n  x\n");
    }
}

#[test]
fn many_sections_for_one_file_apply_in_order_up_to_a_limit() {
    let section = |old: String, new: String| format!("*** Update File: f\n-{old}\n+{new}");
    let numbered = |word: &str| (0..500).map(|n| format!("{word}{n}\n")).collect::<String>();
    let workspace = Workspace::new(&[("f", numbered("a").as_bytes())]);
    let apart: Vec<_> = (0..500).rev().map(|n| section(format!("a{n}"), format!("b{n}"))).collect();
    workspace.patch(&apart.join("\n")).succeeds("M f");
    assert_eq!(workspace.read("f"), numbered("b").as_bytes());

    let chain: Vec<_> = (0..101).map(|n| section(format!("c{n}"), format!("c{}", n + 1))).collect();
    let workspace = Workspace::new(&[("f", b"c0\n")]);
    workspace.patch(&chain.join("\n")).fails("limit of 100");
    workspace.patch(&chain[..100].join("\n")).succeeds("M f");
    assert_eq!(workspace.read("f"), b"c100\n");
}

#[test]
fn a_patch_that_does_not_fit_says_why() {
    let workspace = Workspace::new(&[("main.rs", b"fn main() {\n    let total = 1;\n    done();\n}\n")]);
    let before = workspace.tree();
    for (hunks, error) in [
        (
            " fn main() {\n-    let total = 2;",
            "2\t    let total = 1;\n3\t    done();\n4\t}\nThe first difference is at line 2",
        ),
        ("-let totals = 2;", "2\t    let total = 1;"),
        ("-§§§§", "The whole file is:\n1\tfn main() {"),
        ("@@ fn mian() {\n-}", "anchor of hunk 1 was not found: fn mian() {\nThe whole file is:\n1\tfn"),
        ("@@ }\n-    done();", "They are at line 3"),
        ("-    done();\n*** End of File", "not the end of the file"),
        ("@@\n-}\n+a\n@@\n-}\n+b", "hunk 2"),
        ("@@\n-    done();\n-}\n@@\n-}\n+b", "two hunks change line 4"),
        ("@@\nfn main() {", "Line 4 of the patch is in a hunk"),
        ("@@", "must be followed by a hunk"),
        ("-}\n*** Add File: b\ntext", "must start with `+`"),
        ("-}\n*** Remove File: b", "should be `*** Add File: PATH`"),
        ("-}\n*** Delete File: mian.rs", "Did you mean main.rs?"),
    ] {
        let called = workspace.patch(&format!("*** Update File: main.rs\n{hunks}"));
        called.fails(error);
        assert!(called.text.starts_with("apply_patch verification failed: "));
        assert_eq!(workspace.tree(), before);
    }
    workspace.patch("").fails("patch rejected: ");
    workspace.change(ApplyPatch::new, json!({"input": "*** Begin Patch\n*** Add File: b\n+b\n"})).fails("cut off");
    workspace.change(ApplyPatch::new, json!({"input": "--- a/b\n+++ b/b"})).fails("first line must be");
    assert_eq!(workspace.tree(), before);
}

#[test]
fn loose_forms_are_accepted() {
    for (arguments, tree) in [
        (json!({"input": "\n  *** Begin Patch \n  *** Add File: a \n+1\n\n+2\n\n *** End Patch\n\n"}), "a=1\n\n2\n"),
        (json!({"input": "<<'EOF'\n*** Begin Patch\n*** Add File: a\n*** End Patch\nEOF\n"}), "a="),
        (json!({"input": "*** Begin Patch\r\n*** Add File: a\r\n+1\r\n*** End Patch\r\n"}), "a=1\n"),
        (json!({"input": "*** Begin Patch\n*** Add File: a\n+1\r\n*** End Patch"}), "a=1\r\n"),
        (json!({"input": "*** Begin Patch\n*** Add File: é a\n+1\n*** End Patch", "workdir": "d"}), "d/ d/é a=1\n"),
    ] {
        let workspace = Workspace::new(&[]);
        workspace.change(ApplyPatch::new, arguments).succeeds("Success.");
        assert_eq!(workspace.tree(), tree);
    }
}

#[test]
fn a_long_hunk_fails_helpfully_in_a_long_repetitive_file() {
    let workspace = Workspace::new(&[("f", format!("{0}unique\n{0}", "same\n".repeat(50_000)).as_bytes())]);
    let hunk = format!("{}-other\n unique", " same\n".repeat(5000));
    workspace.patch(&format!("*** Update File: f\n{hunk}")).fails("The nearest lines");
}
