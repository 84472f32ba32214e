//! Changes one cell by splicing the notebook's JSON text, so that every other byte stays as it was.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    #[default]
    Replace,
    Insert,
    Delete,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CellType {
    Code,
    Markdown,
    Raw,
}

pub(crate) struct Change {
    pub action: Action,
    /// An id, or a number counted from 1. A cell is inserted after this one, or without one at the start.
    pub cell: Value,
    pub source: String,
    pub cell_type: Option<CellType>,
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// The bytes to replace, what to put there, and what to tell the model.
type Splice = (Range<usize>, String, String);

impl Change {
    /// Returns the new file, and a note for the model.
    pub fn apply(&self, content: &[u8]) -> Result<(Vec<u8>, Vec<String>), String> {
        let notebook = Notebook::parse(content).map_err(|why| format!("it is not a notebook in format 4: {why}."))?;
        let (range, text, note) = match self.action {
            Action::Replace => self.replace(&notebook, notebook.find(&self.cell)?)?,
            Action::Delete => notebook.delete(notebook.find(&self.cell)?),
            Action::Insert if self.cell.is_null() || self.cell == 0 || self.cell == "0" => self.insert(&notebook, 0),
            Action::Insert => self.insert(&notebook, notebook.find(&self.cell)? + 1),
        };
        Ok(([&content[..range.start], text.as_bytes(), &content[range.end..]].concat(), vec![note]))
    }

    fn replace(&self, notebook: &Notebook, index: usize) -> Result<Splice, String> {
        let (cell, number) = (notebook.cells[index], index + 1);
        let fields: Fields = serde_json::from_str(cell.get()).map_err(|error| format!("cell {number}: {error}."))?;
        let field = |name: &str| fields.get(name).and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
        let has_outputs = field("outputs").is_some_and(|outputs| outputs != json!([]));
        if let Some(kind) = self.cell_type.filter(|kind| field("cell_type") != Some(json!(kind))) {
            let attachments = field("attachments").filter(|_| kind != CellType::Code);
            let kept = [("attachments", attachments), ("id", field("id")), ("metadata", field("metadata"))];
            let dropped = if has_outputs { ", and its outputs are gone" } else { "" };
            let note = format!("cell {number} is now of type {}{dropped}.", json!(kind));
            return Ok((notebook.place(cell), notebook.write(&self.new_cell(kind, kept), 2), note));
        }
        let old =
            fields.get("source").ok_or_else(|| format!("cell {number} has no source. Delete it and insert one."))?;
        let source = if old.get().starts_with('"') { json!(self.source) } else { self.lines() };
        let stale = if has_outputs { " Its outputs are still those of its last run." } else { "" };
        Ok((notebook.place(old), notebook.write(&source, 3), format!("cell {number} was replaced.{stale}")))
    }

    fn insert(&self, notebook: &Notebook, index: usize) -> Splice {
        // Derived from the text, so that the change which the user approves is the one that is made.
        let seed = xxhash_rust::xxh3::xxh3_64(notebook.text.as_bytes());
        let id = format!("{:08x}", xxhash_rust::xxh3::xxh3_64_with_seed(self.source.as_bytes(), seed) as u32);
        let cell =
            self.new_cell(self.cell_type.unwrap_or(CellType::Code), [("id", notebook.has_ids.then(|| json!(id)))]);
        let (text, line) = (notebook.write(&cell, 2), notebook.line_start(2));
        let (place, text) = match (notebook.cells.get(index), notebook.cells.last()) {
            (Some(next), _) => (notebook.place(next).start..notebook.place(next).start, format!("{text},{line}")),
            (None, Some(last)) => (notebook.place(last).end..notebook.place(last).end, format!(",{line}{text}")),
            (None, None) => (notebook.place(notebook.list), notebook.write(&json!([cell]), 1)),
        };
        (place, text, format!("the new cell is number {} of {}.", index + 1, notebook.cells.len() + 1))
    }

    /// With its keys sorted, as Jupyter writes them.
    fn new_cell<const N: usize>(&self, kind: CellType, kept: [(&str, Option<Value>); N]) -> Value {
        let mut fields =
            BTreeMap::from([("cell_type", json!(kind)), ("metadata", json!({})), ("source", self.lines())]);
        if kind == CellType::Code {
            fields.extend([("execution_count", Value::Null), ("outputs", json!([]))]);
        }
        fields.extend(kept.into_iter().filter_map(|(name, value)| Some((name, value?))));
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect::<Map<_, _>>().into()
    }

    fn lines(&self) -> Value {
        self.source.split_inclusive('\n').collect()
    }
}

struct Notebook<'a> {
    text: &'a str,
    list: &'a RawValue,
    cells: Vec<&'a RawValue>,
    /// Format 4.5 requires them, and earlier ones forbid them.
    has_ids: bool,
    /// The line break and one level of indentation. `None` for a file on one line.
    layout: Option<(&'a str, &'a str)>,
}

impl<'a> Notebook<'a> {
    fn parse(content: &'a [u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(content).map_err(|error| error.to_string())?;
        let json = text.trim_start_matches('\u{feff}').trim_start();
        let fields: Fields = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let list = *fields.get("cells").ok_or("it has no cells")?;
        let cells = serde_json::from_str(list.get()).map_err(|error| error.to_string())?;
        let minor = fields.get("nbformat_minor").and_then(|minor| minor.get().parse::<u64>().ok());
        let before_first_key = json[1..].split('"').next().unwrap_or_default();
        let layout = before_first_key
            .rsplit_once('\n')
            .map(|(before, indent)| (if before.ends_with('\r') { "\r\n" } else { "\n" }, indent));
        Ok(Self { text, list, cells, has_ids: minor >= Some(5), layout })
    }

    /// The index of the cell with this id or number.
    fn find(&self, wanted: &Value) -> Result<usize, String> {
        let id_of = |cell: &RawValue| {
            let fields: Fields = serde_json::from_str(cell.get()).ok()?;
            serde_json::from_str::<String>(fields.get("id")?.get()).ok()
        };
        let index = match wanted {
            // Claude Code calls a cell without an id `cell-N`, and counts from 0.
            Value::String(id) => (self.cells.iter().position(|cell| id_of(cell).as_ref() == Some(id)))
                .or_else(|| id.strip_prefix("cell-")?.parse().ok())
                .or_else(|| id.parse::<usize>().ok()?.checked_sub(1)),
            _ => wanted.as_u64().and_then(|number| usize::try_from(number).ok()?.checked_sub(1)),
        };
        let count = self.cells.len();
        index.filter(|index| *index < count).ok_or_else(|| {
            format!("it has no cell {wanted}. Set cell to an id that read_file shows, or a number from 1 to {count}.")
        })
    }

    fn delete(&self, index: usize) -> Splice {
        let (own, before) = (self.place(self.cells[index]), self.cells[..index].last());
        let (place, text) = match (self.cells.get(index + 1), before) {
            (Some(next), _) => (own.start..self.place(next).start, ""),
            (None, Some(before)) => (self.place(before).end..own.end, ""),
            (None, None) => (self.place(self.list), "[]"),
        };
        (place, text.to_owned(), format!("cell {} was deleted, which leaves {}.", index + 1, self.cells.len() - 1))
    }

    /// Where a value is in the file. Every raw value here borrows from its text.
    fn place(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + value.get().len()
    }

    fn line_start(&self, depth: usize) -> String {
        self.layout.map(|(newline, indent)| format!("{newline}{}", indent.repeat(depth))).unwrap_or_default()
    }

    /// `value` in the file's layout, for a place that is `depth` levels deep.
    fn write(&self, value: &Value, depth: usize) -> String {
        let Some((_, indent)) = self.layout else { return value.to_string() };
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        match value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter)) {
            Ok(()) => uncut_text::decode(&bytes).replace('\n', &self.line_start(depth)),
            Err(_) => value.to_string(),
        }
    }
}
