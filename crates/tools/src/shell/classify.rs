//! Judges from its syntax whether a command prints a document: files or diffs that the model set out to read.

use std::collections::HashSet;
use std::path::PathBuf;

use uncut_protocol::Document;
use uncut_shell::{Part, Source};

const MAX_COMMAND_NAME_CHARS: usize = 120;

/// The document, and its files as far as they can be named, with any patterns. `None` means that the output is a log.
pub fn document(command: &str, printed: &[Part]) -> Option<(Document, Vec<PathBuf>)> {
    let mut parts: Vec<_> = printed.iter().filter(|part| part.is_document()).collect();
    if parts.is_empty() {
        return None;
    }
    let numbered = parts.iter().any(|part| part.numbered);
    let mut listed = HashSet::new();
    parts.retain(|part| listed.insert((&part.name, &part.source)));

    let (mut names, mut paths, mut paths_and_patterns) = (Vec::new(), Vec::new(), Vec::new());
    for part in &parts {
        if let Source::File { path, pattern } = &part.source {
            names.push(part.name.as_str());
            paths.extend(path.clone());
            paths_and_patterns.extend(path.as_ref().or(pattern.as_ref()).cloned());
        }
    }
    let name = if names.len() == parts.len() { names.join(", ") } else { command_name(command) };
    let files = if paths.len() == parts.len() { paths } else { Vec::new() };
    Some((Document { name, files, numbered, ..Document::default() }, paths_and_patterns))
}

fn command_name(command: &str) -> String {
    let line = command.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_COMMAND_NAME_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
