//! A notebook as text: each cell's source as it was typed, and its outputs.

use std::path::Path;

use serde_json::{Map, Value};
use uncut_sandbox::Files;

use crate::file_text::held;

pub(crate) const EDIT_TOOL: &str = "edit_notebook";
/// Pictures make a notebook large, and its view stays small.
const MAX_NOTEBOOK_BYTES: u64 = 128 << 20;
/// The forms of an output that read well as text, the best first.
const TEXT_TYPES: [&str; 5] = ["text/markdown", "text/latex", "application/json", "text/plain", "text/html"];

pub(crate) struct Notebook {
    pub json: String,
    pub view: String,
}

/// `None` if the file is no notebook in format 4. It is then read like any other.
pub(crate) fn read(files: &Files, path: &Path) -> Option<Notebook> {
    path.extension().filter(|extension| extension.eq_ignore_ascii_case("ipynb"))?;
    let json = uncut_text::decode(&held(files, path, MAX_NOTEBOOK_BYTES)?).into_owned();
    let notebook: Value = serde_json::from_str(&json).ok()?;
    let cells = notebook["cells"].as_array()?;
    let language = notebook["metadata"]["kernelspec"]["language"].as_str().map(|name| format!(" in {name}"));
    let mut view = format!(
        "[A notebook of {} cells{}. To change a cell, call {EDIT_TOOL} with path, cell (its number or id), action \
         (replace, delete, or insert after it; 0 is the start), source, and cell_type (code, markdown or raw). \
         For the file's own JSON, call read_file with \"raw\":true.]\n",
        cells.len(),
        language.unwrap_or_default()
    );
    for (index, cell) in cells.iter().enumerate() {
        add_cell(&mut view, index + 1, cell);
    }
    Some(Notebook { json, view })
}

fn add_cell(view: &mut String, number: usize, cell: &Value) {
    let kind = cell["cell_type"].as_str().unwrap_or("unknown");
    let id = cell["id"].as_str().map(|id| format!(", id {id}")).unwrap_or_default();
    let count = cell["execution_count"].as_u64().map(|count| format!(", run as [{count}]")).unwrap_or_default();
    add_line(view, &format!("\n--- cell {number} ({kind}{id}{count}) ---"));
    add_text(view, &text_of(&cell["source"]));
    for (name, forms) in cell["attachments"].as_object().into_iter().flatten() {
        add_line(view, &format!("--- attachment {name} ---"));
        add_forms(view, forms.as_object().unwrap_or(&Map::new()));
    }
    for output in cell["outputs"].as_array().into_iter().flatten() {
        match output["output_type"].as_str() {
            Some("stream") => {
                add_line(view, &format!("--- {} ---", output["name"].as_str().unwrap_or("output")));
                add_text(view, &tidy(&text_of(&output["text"])));
            }
            Some("error") => {
                add_line(view, &format!("--- error: {} ---", text_of(&output["ename"])));
                let (frames, message) =
                    (output["traceback"].as_array().into_iter().flatten(), text_of(&output["evalue"]));
                let traceback = tidy(&frames.map(text_of).collect::<Vec<_>>().join("\n"));
                add_text(view, &traceback);
                if !traceback.contains(&message) {
                    add_text(view, &message);
                }
            }
            _ => {
                add_line(view, "--- output ---");
                add_forms(view, output["data"].as_object().unwrap_or(&Map::new()));
            }
        }
    }
}

/// Shows the one form of an output that reads best, and names the others.
fn add_forms(view: &mut String, forms: &Map<String, Value>) {
    let shown = TEXT_TYPES.into_iter().find(|kind| forms.contains_key(*kind));
    for (kind, data) in forms {
        let text = if kind.ends_with("json") { data.to_string() } else { text_of(data) };
        if Some(kind.as_str()) == shown {
            add_text(view, &tidy(&text));
        } else if kind.starts_with("image/") {
            let is_base64 = !kind.ends_with("+xml");
            let bytes = if is_base64 { text.trim_end().trim_end_matches('=').len() * 3 / 4 } else { text.len() };
            add_line(view, &format!("[A picture, {kind} of {bytes} bytes, is not shown.]"));
        } else if kind != "text/plain" {
            add_line(view, &format!("[{kind} of {} bytes is not shown.]", text.len()));
        }
    }
}

/// A notebook's text is a string, or a list of its lines.
fn text_of(value: &Value) -> String {
    match value {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => value.as_str().unwrap_or_default().to_owned(),
    }
}

/// As Jupyter shows it: without colour codes, and with a redrawn line in its last state.
fn tidy(text: &str) -> String {
    let last_states = text.lines().map(|line| line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default());
    last_states.map(|line| format!("{}\n", uncut_text::without_escapes(line))).collect()
}

fn add_text(view: &mut String, text: &str) {
    if !text.is_empty() {
        add_line(view, text.strip_suffix('\n').unwrap_or(text));
    }
}

fn add_line(view: &mut String, line: &str) {
    view.push_str(line);
    view.push('\n');
}
