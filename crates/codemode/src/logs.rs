//! Tidies the logs in what a script prints. The gate cannot, where they are quoted as JSON or stand beside a document.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use uncut_protocol::{OutputId, READ_OUTPUT};
use xxhash_rust::xxh3::xxh3_64;

use crate::quoted::replace_strings;

const MAX_NAMED_OUTPUTS: usize = 5;

/// Lines are known by their hashes.
#[derive(Default)]
pub struct Logs {
    /// The lines of logs that have escape codes or redraws.
    untidy: HashSet<u64>,
    /// The lines of documents that look as if they had. They must stay as they are.
    kept: HashSet<u64>,
    /// The logs that have redraws.
    redrawn: BTreeSet<OutputId>,
    dropped_redraws: bool,
}

impl Logs {
    /// `output` is where it is stored, if that is known.
    pub fn add_log(&mut self, output: Option<OutputId>, text: &str) {
        for line in text.lines().filter(|line| is_untidy(line)) {
            self.untidy.insert(hash(line));
            if is_redrawn(line) {
                self.redrawn.extend(output);
            }
        }
    }

    pub fn add_document(&mut self, text: &str) {
        self.kept.extend(text.lines().filter(|line| is_untidy(line) || may_quote_a_log(line)).map(hash));
    }

    /// For a value that an earlier script stored.
    pub fn add_value(&mut self, value: &Value, is_document: bool) {
        let inner = match value {
            Value::String(text) if is_document => return self.add_document(text),
            Value::String(text) => return self.add_log(None, text),
            Value::Array(items) => Vec::from_iter(items),
            Value::Object(fields) => Vec::from_iter(fields.values()),
            _ => return,
        };
        for value in inner {
            self.add_value(value, is_document);
        }
    }

    pub fn tidy<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if self.untidy.is_empty() {
            return text.into();
        }
        let mut tidied = String::new();
        for line in text.split_inclusive('\n') {
            if self.kept.contains(&hash(line)) {
                tidied += line;
            } else if is_untidy(line) {
                tidied += &self.last_state(line);
            } else {
                tidied += &self.tidy_quoted(line);
            }
        }
        tidied.into()
    }

    /// Says where the raw bytes are, if redraws were left out since the last time.
    pub fn take_note(&mut self) -> Option<String> {
        if !std::mem::take(&mut self.dropped_redraws) {
            return None;
        }
        let calls = self.redrawn.iter().take(MAX_NAMED_OUTPUTS).map(|id| format!(r#"{READ_OUTPUT} {{"id":"{id}"}}"#));
        let calls = calls.collect::<Vec<_>>().join(", ");
        let raw = if calls.is_empty() { calls } else { format!(" Raw bytes: {calls}") };
        Some(format!("[Redrawn lines show their last state.{raw}]"))
    }

    /// Tidies each JSON string in `line` that holds an untidy line of a log.
    fn tidy_quoted<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if !may_quote_a_log(line) {
            return line.into();
        }
        replace_strings(line, |quoted| {
            let plain: String = serde_json::from_str(quoted).ok()?;
            let is_log = plain.lines().any(|line| self.untidy.contains(&hash(line)));
            is_log.then(|| Value::from(self.tidy(&plain)).to_string())
        })
    }

    /// What a terminal would leave of `line`.
    fn last_state(&mut self, line: &str) -> String {
        let body = line.trim_end_matches('\n');
        let states = body.rsplit('\r').map(|state| uncut_text::without_escapes(state).into_owned());
        let mut states = states.filter(|state| !state.is_empty());
        let last = states.next().unwrap_or_default();
        self.dropped_redraws |= states.next().is_some();
        last + &line[body.len()..]
    }
}

/// Scripts often trim an output.
fn hash(line: &str) -> u64 {
    xxh3_64(line.trim().as_bytes())
}

fn is_untidy(line: &str) -> bool {
    line.contains('\x1b') || is_redrawn(line)
}

fn is_redrawn(line: &str) -> bool {
    line.trim_end_matches(['\r', '\n']).contains('\r')
}

fn may_quote_a_log(line: &str) -> bool {
    line.contains("\\u001b") || line.contains("\\r")
}
