//! The notebooks here were run by a kernel and written by `nbformat`. `notebooks/make.py` makes them again.

use serde_json::{Value, json};
use uncut_tools::{EditNotebook, ReadFile};

use crate::{Called, Workspace};

const SALES: &str = include_str!("notebooks/sales.ipynb");
const CHANGED: &str = include_str!("notebooks/sales-changed.ipynb");
const SOURCE: &str = "city = \"Köln\"\nprint(city)";

fn with_notebook(text: &str) -> Workspace {
    Workspace::new(&[("a.ipynb", text.as_bytes())])
}

fn edit(workspace: &Workspace, mut arguments: Value) -> Called {
    arguments["path"] = "a.ipynb".into();
    workspace.change(EditNotebook::new, arguments)
}

fn text(workspace: &Workspace) -> String {
    String::from_utf8(workspace.read("a.ipynb")).unwrap()
}

#[test]
fn a_notebook_is_shown_as_cells_with_their_text_outputs() {
    let workspace = with_notebook(SALES);
    let view = workspace.call(ReadFile::new, json!({"path": "a.ipynb"})).text;
    for part in [
        "4 cells in python",
        "edit_notebook",
        "--- cell 1 (markdown, id title) ---\n# Sales\nThey peak in März.\n",
        "6 * 7\n--- stdout ---\n100%\nmean is 41.5\n--- output ---\n42\n",
        "[A picture, image/png of 70 bytes, is not shown.]\n<Figure>\n",
        "KeyError: 'CHF'",
    ] {
        assert!(view.contains(part), "{part:?} is not in {view}");
    }
    assert!(!view.contains("AAAANSUhEUg") && !view.contains('\u{1b}'), "{view}");
    assert_eq!(workspace.call(ReadFile::new, json!({"path": "a.ipynb", "raw": true})).text, SALES);
}

#[test]
fn a_damaged_notebook_is_read_as_it_is_and_not_edited() {
    let damaged = format!("<<<<<<< HEAD\n{SALES}");
    let workspace = with_notebook(&damaged);
    assert_eq!(workspace.call(ReadFile::new, json!({"path": "a.ipynb"})).text, damaged);
    edit(&workspace, json!({"cell": 1, "source": "x"})).fails("not a notebook");
}

#[test]
fn edits_give_the_bytes_that_nbformat_writes() {
    for newline in ["\n", "\r\n"] {
        let workspace = with_notebook(&SALES.replace('\n', newline));
        for (arguments, note) in [
            (json!({"cell": "mean", "source": SOURCE}), "outputs are still"),
            (json!({"cell_id": "plot", "new_source": SOURCE, "cell_type": "markdown"}), "outputs are gone"),
            (json!({"cell": 4, "action": "delete"}), "leaves 3"),
            (json!({"cell_id": "cell-0", "edit_mode": "delete"}), "leaves 2"),
            (json!({"cell": 0, "action": "insert", "source": "First", "cell_type": "markdown"}), "number 1 of 3"),
            (json!({"cell": "3", "action": "insert", "source": SOURCE}), "number 4 of 4"),
        ] {
            edit(&workspace, arguments).succeeds(note);
        }
        let notebook: Value = serde_json::from_str(&text(&workspace)).unwrap();
        let id = |index: usize| notebook["cells"][index]["id"].to_string();
        let expected = CHANGED.replace("\"NEW\"", &id(0)).replace("\"NEW2\"", &id(3)).replace('\n', newline);
        assert_eq!(text(&workspace), expected);
    }
}

#[test]
fn an_old_notebook_on_one_line_keeps_its_form() {
    let empty = r#"{"cells":[],"metadata":{},"nbformat":4,"nbformat_minor":2}"#;
    let workspace = with_notebook(empty);
    edit(&workspace, json!({"action": "insert", "source": "a", "cell_type": "raw"})).succeeds("1 of 1");
    assert_eq!(text(&workspace), empty.replace("[]", r#"[{"cell_type":"raw","metadata":{},"source":["a"]}]"#));
    edit(&workspace, json!({"cell": 1, "action": "delete"})).succeeds("leaves 0");
    assert_eq!(text(&workspace), empty);
}

#[test]
fn an_edit_that_names_no_cell_changes_nothing() {
    let workspace = with_notebook(SALES);
    for (arguments, error) in [
        (json!({"cell": 5, "source": "x"}), "from 1 to 4"),
        (json!({"cell": 0, "action": "delete"}), "no cell 0"),
        (json!({"cell": "other", "action": "insert", "source": "x"}), "no cell \"other\""),
        (json!({"source": "x"}), "Set cell"),
        (json!({"cell": 1}), "source is missing"),
    ] {
        edit(&workspace, arguments).fails(error);
    }
    assert_eq!(text(&workspace), SALES);
}
