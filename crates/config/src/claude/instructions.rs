//! A folder's `CLAUDE.md`, with its imports, its rules and its personal notes.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::front_matter::FrontMatter;
use crate::{markdown_files, misnamed};

const MAX_IMPORT_DEPTH: usize = 4;

/// Gives a file's text, or `None` if there is no such file or it may not be read.
pub type Read<'a> = &'a dyn Fn(&Path) -> anyhow::Result<Option<String>>;

/// The files that hold a folder's instructions, in order. They need not exist.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let shared = [folder.join("CLAUDE.md"), folder.join(".claude/CLAUDE.md")];
    [&shared[..], &markdown_files::below(&folder.join(".claude/rules")), &[folder.join("CLAUDE.local.md")]].concat()
}

/// Such as `claude.md`, which Claude Code reads where the file system ignores letter case.
pub fn files_in_other_case(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let in_folder = misnamed::in_other_case(folder, &["CLAUDE.md", "CLAUDE.local.md"]);
    in_folder.into_iter().chain(misnamed::in_other_case(&folder.join(".claude"), &["CLAUDE.md"])).map(|(path, _)| path)
}

/// The first file that has text, and the text of all. Each of the others is named. `is_given` says which files the model has anyway.
pub fn gather(
    files: &[PathBuf],
    read: Read,
    is_given: &dyn Fn(&Path) -> bool,
) -> anyhow::Result<Option<(PathBuf, String)>> {
    let mut gatherer = Gatherer { read, is_given, seen: HashSet::new(), parts: Vec::new() };
    for file in files {
        gatherer.add(file, 0)?;
    }
    let mut parts = gatherer.parts.into_iter();
    let Some((path, mut text)) = parts.next() else { return Ok(None) };
    for (other, more) in parts {
        text = format!(
            "{}\n\n<included file=\"{}\">\n{}\n</included>\n",
            text.trim_end(),
            other.display(),
            more.trim_end()
        );
    }
    Ok(Some((path, text)))
}

struct Gatherer<'a> {
    read: Read<'a>,
    is_given: &'a dyn Fn(&Path) -> bool,
    seen: HashSet<PathBuf>,
    parts: Vec<(PathBuf, String)>,
}

impl Gatherer<'_> {
    /// Returns whether there is such a file.
    fn add(&mut self, path: &Path, depth: usize) -> anyhow::Result<bool> {
        let Some(text) = (self.read)(path)? else { return Ok(false) };
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if (self.is_given)(&real) || !self.seen.insert(real) {
            return Ok(true);
        }
        let text = without_comments(&with_scope_in_words(text));
        if !text.trim().is_empty() {
            self.parts.push((path.to_owned(), text.clone()));
        }
        for name in imports(&text).into_iter().filter(|_| depth < MAX_IMPORT_DEPTH) {
            let folder = path.parent().unwrap_or(path);
            let place = |name: &str| match (name.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => folder.join(name),
            };
            // A sentence may go on after the name.
            if !self.add(&place(name), depth + 1)? {
                self.add(&place(name.trim_end_matches(['.', ',', ';', ':', ')', '!', '?'])), depth + 1)?;
            }
        }
        Ok(true)
    }
}

/// Claude Code holds a rule with `paths` back until such a file is read. Here it is given at once, and says what it is for.
fn with_scope_in_words(text: String) -> String {
    match FrontMatter::split(&text).ok().and_then(|(front, body)| Some((front.list("paths")?, body))) {
        Some((paths, body)) => format!("These apply only to the files {}.\n\n{body}", paths.join(", ")),
        None => text,
    }
}

fn without_comments(text: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let block = text[range.clone()].trim();
        if event == Event::Start(Tag::HtmlBlock)
            && block.starts_with("<!--")
            && block.find("-->") == Some(block.len() - 3)
        {
            kept += &text[from..range.start];
            from = range.end;
        }
    }
    kept + &text[from..]
}

/// Each word that starts with `@`, outside code.
fn imports(text: &str) -> Vec<&str> {
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<Range<usize>> =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect();
    let is_in_code =
        |at: usize| code.get(code.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at));
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|before| before.is_whitespace() || before == '(');
    let marks = text.match_indices('@').map(|(at, _)| at).filter(|&at| starts_word(at) && !is_in_code(at));
    marks.filter_map(|at| text[at + 1..].split(char::is_whitespace).next()).filter(|name| !name.is_empty()).collect()
}
