//! Recognising, in what a script prints, what its calls returned.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use uncut_protocol::Document;
use xxhash_rust::xxh3::xxh3_64;

use crate::quoted::replace_strings;
use crate::whole_texts::WholeTexts;

const PROBE_BYTES: usize = size_of::<u128>();
/// Any stretch of a document that is a little longer than this holds a probe. A prime, so that in lines of one
/// length the probes do not all straddle a line's end.
const PROBE_SPACING: usize = 61;
/// Shorter text stays as JSON wrote it.
const MIN_UNFOLDED_BYTES: usize = 2000;

#[derive(Default)]
pub struct Provenance {
    documents: Vec<Document>,
    /// Samples of each document, with its index.
    probes: HashMap<u128, usize>,
    /// Those documents that are reads of files, whose ranges hold only if all of their text is printed.
    whole_texts: WholeTexts,
    /// Files that a script gets as they are and the model sees in another form, such as notebooks. Each with that form.
    views: Vec<(String, String)>,
    /// The strings of results that read badly as JSON, by the hash of their JSON form.
    literals: HashMap<u64, Literal>,
}

enum Literal {
    Lines,
    Image,
}

impl Provenance {
    pub fn add_document(&mut self, document: Document, text: &str) {
        let index = self.documents.len();
        self.probes.extend(windows(text).step_by(PROBE_SPACING).map(|probe| (probe, index)));
        if !document.reads.is_empty() {
            self.whole_texts.add(index, significant_bytes(text).collect());
        }
        self.documents.push(document);
    }

    pub fn add_view(&mut self, file: &str, view: &str) {
        self.views.push((file.to_owned(), view.to_owned()));
    }

    /// Puts its view in place of each file that `text` holds whole, plain or as JSON.
    pub fn with_views<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for (file, view) in &self.views {
            if text.len() >= file.len() {
                text = text.replace(file, view).replace(&Value::from(file.as_str()).to_string(), view).into();
            }
        }
        text
    }

    /// The documents that `text` has a part of, whether plain, as JSON, or laid out anew.
    pub fn documents_in(&self, text: &str) -> Vec<Document> {
        if self.probes.is_empty() && self.whole_texts.is_empty() {
            return Vec::new();
        }
        let found: BTreeSet<_> = windows(text).filter_map(|window| self.probes.get(&window).copied()).collect();
        let whole = self.whole_texts.found_in(&significant_bytes(text).collect::<Vec<_>>());
        let mut documents = Vec::new();
        for index in found.union(&whole) {
            let mut document = self.documents[*index].clone();
            for read in document.reads.iter_mut().filter(|_| !whole.contains(index)) {
                read.spans.clear();
            }
            documents.push(document);
        }
        documents
    }

    pub fn add_result(&mut self, result: &Value) {
        let mut add = |string: &Value, literal| self.literals.insert(xxh3_64(string.to_string().as_bytes()), literal);
        match result {
            Value::String(text) if text.len() >= MIN_UNFOLDED_BYTES && text.contains('\n') => {
                add(result, Literal::Lines);
            }
            Value::Array(items) => {
                for item in items {
                    self.add_result(item);
                }
            }
            Value::Object(fields) => {
                let block_data = fields.get("data").filter(|_| result["type"] == "image");
                let url = fields.get("image_url").filter(|url| url.as_str().is_some_and(|u| u.starts_with("data:")));
                if let Some(data) = block_data.or(url) {
                    add(data, Literal::Image);
                }
                for field in fields.values() {
                    self.add_result(field);
                }
            }
            _ => {}
        }
    }

    /// Where a result was printed as JSON, gives its long text its own lines back, and hands its images to `attach`.
    ///
    /// On one line, a log could not be digested, nor a document matched with another reading of its file.
    pub fn unfold<'a>(&self, text: &'a str, mut attach: impl FnMut(&str) -> String) -> Cow<'a, str> {
        if self.literals.is_empty() {
            return text.into();
        }
        replace_strings(text, |quoted| {
            let literal = self.literals.get(&xxh3_64(quoted.as_bytes()))?;
            let plain: String = serde_json::from_str(quoted).ok()?;
            Some(match literal {
                Literal::Lines => format!("\"\"\"\n{}\n\"\"\"", plain.strip_suffix('\n').unwrap_or(&plain)),
                Literal::Image => Value::from(attach(&plain)).to_string(),
            })
        })
    }
}

/// One document that stands for several.
pub fn merge(documents: &[Document]) -> Option<Document> {
    let names: Vec<_> = documents.iter().map(|document| document.name.as_str()).collect();
    let mut files: Vec<_> = documents.iter().flat_map(|document| document.files.clone()).collect();
    // No files means that it may hold any.
    if documents.iter().any(|document| document.files.is_empty()) {
        files.clear();
    }
    let numbered = documents.iter().all(|document| document.numbered);
    let reads = documents.iter().flat_map(|document| document.reads.clone()).collect();
    (!documents.is_empty()).then(|| Document { name: names.join(", "), files, numbered, reads, first_line: None })
}

/// Leaves out the spaces, quotes and escapes that quoting or layout would change.
fn significant_bytes(text: &str) -> impl Iterator<Item = u8> {
    let mut after_backslash = false;
    text.bytes().filter(move |&byte| {
        let is_escaped = std::mem::replace(&mut after_backslash, byte == b'\\');
        !is_escaped && byte > b' ' && byte != b'"' && byte != b'\\'
    })
}

/// Each run of [`PROBE_BYTES`] significant bytes.
fn windows(text: &str) -> impl Iterator<Item = u128> {
    let shift_in = |window: &mut u128, byte| {
        *window = *window << 8 | u128::from(byte);
        Some(*window)
    };
    significant_bytes(text).scan(0, shift_in).skip(PROBE_BYTES - 1)
}
