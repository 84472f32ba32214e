use std::os::unix::fs::symlink;
use std::sync::Arc;

use serde_json::json;
use uncut_protocol::OutputKind;
use uncut_sandbox::Policy;
use uncut_tools::{ListFiles, Search};

use crate::Workspace;

fn project() -> Workspace {
    Workspace::new(&[
        (".git/config", b"TAX\n"),
        (".gitignore", b"build/\n*.gen.py\n"),
        ("build/cart.py", b"TAX\n"),
        ("logo.png", b"\0TAX\n"),
        ("notes.md", b"tax (net)\r\n"),
        ("src/cart.gen.py", b"TAX\n"),
        ("src/cart.py", b"import os\nTAX = 1\nprint(TAX)\n"),
        ("src/deep/old.txt", b"\xFF\xFET\0A\0X\0\n\0"),
    ])
}

#[test]
fn a_search_prints_paths_lines_and_text() {
    let workspace = project();
    for (arguments, expected) in [
        (json!({"pattern": "TAX"}), "src/cart.py:2:TAX = 1\nsrc/cart.py:3:print(TAX)\nsrc/deep/old.txt:1:TAX\n"),
        (
            json!({"pattern": "^tax", "ignore_case": true, "glob": "*.{md,py}"}),
            "notes.md:1:tax (net)\nsrc/cart.py:2:TAX = 1\n",
        ),
        (json!({"pattern": r"net\)$", "path": "."}), "notes.md:1:tax (net)\n"),
        (json!({"pattern": "(net", "literal": true, "line_numbers": false}), "notes.md:tax (net)\n"),
        (
            json!({"pattern": "= 1", "path": "src/cart.py", "before": 1}),
            "src/cart.py-1-import os\nsrc/cart.py:2:TAX = 1\n",
        ),
        (json!({"pattern": "os\nTAX", "multiline": true}), "src/cart.py:1:import os\nsrc/cart.py:2:TAX = 1\n"),
        (json!({"pattern": "TAX", "type": "py", "output_mode": "count"}), "src/cart.py:2\n"),
        (json!({"pattern": "TAX", "glob": "!deep", "output_mode": "files_with_matches"}), "src/cart.py\n"),
        (json!({"pattern": "TAX", "path": "build"}), "build/cart.py:1:TAX\n"),
        (json!({"pattern": "TAX", "limit": 1}), "src/cart.py:2:TAX = 1\n[Results 1-1 of 3 are shown, as asked.]\n"),
    ] {
        let called = workspace.call(Search::new, arguments.clone());
        assert_eq!(called.text, expected, "{arguments}");
        assert_eq!(called.outcome.unwrap().kind, OutputKind::Search);
    }
    workspace.call(Search::new, json!({"pattern": "absent"})).succeeds("No line matches in 5 file(s)");
    workspace.call(Search::new, json!({"pattern": "("})).fails("literal: true");
    workspace.call(Search::new, json!({"pattern": "a", "path": "srcs"})).fails("Did you mean src?");
}

#[test]
fn a_listing_has_one_path_a_line() {
    let workspace = project();
    for (arguments, expected) in [
        (json!({}), ".gitignore\nlogo.png\nnotes.md\nsrc/cart.py\nsrc/deep/old.txt\n"),
        (json!({"path": "src", "depth": 1}), "src/cart.py\nsrc/deep/\n"),
        (json!({"glob": "**/*.py", "no_ignore": true}), "build/cart.py\nsrc/cart.gen.py\nsrc/cart.py\n"),
        (json!({"glob": "./src/*"}), "src/cart.py\n"),
        (json!({"path": "src", "glob": "deep/*.txt"}), "src/deep/old.txt\n"),
        (json!({"exclude": ["src", "*.png", ".*"]}), "notes.md\n"),
    ] {
        assert_eq!(workspace.call(ListFiles::new, arguments.clone()).text, expected, "{arguments}");
    }
}

#[test]
fn what_the_sandbox_hides_is_neither_searched_nor_listed() {
    let mut workspace = Workspace::new(&[("keys/id", b"SECRET\n"), ("open", b"text\n")]);
    symlink("keys", workspace.path("folder")).unwrap();
    symlink("keys/id", workspace.path("link")).unwrap();
    let hidden = vec![workspace.path("keys").canonicalize().unwrap()];
    workspace.sandbox = Arc::new(Policy { confined: true, hidden, ..Policy::default() });
    workspace.call(Search::new, json!({"pattern": "SECRET", "no_ignore": true})).succeeds("No line matches in 1 file");
    assert_eq!(workspace.call(ListFiles::new, json!({})).text, "folder\nlink\nopen\n");
    for path in ["keys", "folder", "link"] {
        workspace.call(Search::new, json!({"pattern": "SECRET", "path": path})).fails("it is hidden");
    }
    workspace.call(ListFiles::new, json!({"glob": "folder/*"})).fails("it is hidden");
}

#[test]
fn an_interrupt_stops_a_search() {
    let workspace = project();
    workspace.cancel.cancel();
    workspace.call(Search::new, json!({"pattern": "TAX"})).fails("Interrupted");
}
