//! The list under the draft, for a word that starts with `/`, `$` or `@`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use uncut_protocol::front_end::Choice;

use super::files::{FileSearch, MAX_PATHS, Wake};
use super::image;
use super::slash::COMMANDS;
use crate::picker;
use crate::text::Line;
use crate::theme;

const ROWS: usize = 8;
const MAX_WORD_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    Skill,
    File,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    pub kind: Kind,
    /// Where it starts, with any mark.
    pub start: usize,
    pub query: String,
}

impl Word {
    /// The one that `text` ends with.
    pub fn ending(text: &str) -> Option<Self> {
        let word = text.rsplit([' ', '\t', '\n', '\u{3000}', super::draft::MARK]).next()?;
        let word = Some(word).filter(|word| word.len() <= MAX_WORD_BYTES)?;
        // A mark may follow a bracket, or a script that puts no space between words.
        let opens = |at: usize| !word[..at].ends_with(|c: char| c.is_ascii() && !"([{\"'`".contains(c));
        let (at, kind) = match word.match_indices(['@', '$']).find(|(at, _)| opens(*at)) {
            _ if text.starts_with('/') && word == text => (0, Kind::Command),
            Some((at, "@")) => (at, Kind::File),
            Some((at, _)) if !text.starts_with('!') => (at, Kind::Skill),
            _ => return None,
        };
        Some(Self { kind, start: text.len() - word.len() + at, query: word[at + 1..].to_owned() })
    }

    /// The path that `text` ends with, for Tab to complete with no `@`. Other words leave Tab a character.
    pub fn bare_path(text: &str, in_shell: bool) -> Option<Self> {
        let word = text.rsplit([' ', '\t', '\n', super::draft::MARK]).next()?.trim_start_matches('!');
        let is_path = word.contains('/') || in_shell && !word.is_empty();
        let start = text.len() - word.len();
        (is_path && word.len() <= MAX_WORD_BYTES).then(|| Self { kind: Kind::File, start, query: word.to_owned() })
    }
}

pub struct Completion {
    pub word: Word,
    /// Each `id` is what follows the mark.
    choices: Vec<Choice>,
    /// What the user has moved to.
    picked: Option<String>,
    /// With the folder it is in, as typed.
    search: Option<(String, FileSearch)>,
}

pub struct Sources {
    pub cwd: PathBuf,
    pub skills: Vec<Choice>,
    /// The user's own, which the host expands.
    pub commands: Vec<Choice>,
    pub wake: Wake,
}

impl Completion {
    /// Goes on with the search of `earlier` where it can.
    pub fn new(word: Word, earlier: Option<Self>, sources: &Sources) -> Self {
        let choice = |mark: char, name: &str, detail: &str| Choice {
            id: name.to_owned(),
            label: format!("{mark}{name}"),
            detail: detail.to_owned(),
            current: false,
        };
        let mut search = None;
        let mut choices: Vec<_> = match word.kind {
            Kind::Command => {
                let fitting = COMMANDS.iter().filter(|command| command.1.starts_with(&word.query));
                let own = sources
                    .commands
                    .iter()
                    .filter(|own| own.id.contains(&word.query) && COMMANDS.iter().all(|command| command.1 != own.id));
                fitting
                    .map(|command| choice('/', command.1, command.2))
                    .chain(own.map(|own| choice('/', &own.id, &own.detail)))
                    .collect()
            }
            Kind::Skill => {
                let skills = sources.skills.iter().map(|skill| choice('$', &skill.id, &skill.detail));
                skills.filter(|skill| skill.id.contains(&word.query)).collect()
            }
            Kind::File => {
                let (folder, name) = split_outside(&word.query);
                let running = earlier.and_then(|earlier| earlier.search).filter(|search| search.0 == folder);
                let root = image::resolve(&sources.cwd, folder);
                let start = || (folder.to_owned(), FileSearch::start(root, folder.is_empty(), sources.wake.clone()));
                search.insert(running.unwrap_or_else(start)).1.ask(name);
                Vec::new()
            }
        };
        choices.sort_by_key(|choice| (choice.id != word.query, !choice.id.starts_with(&word.query)));
        let mut completion = Self { word, choices, picked: None, search };
        completion.refresh(Duration::ZERO);
        completion
    }

    pub fn refresh(&mut self, patience: Duration) {
        let Some((folder, search)) = &mut self.search else { return };
        search.collect(patience);
        let paths = search.found.paths.iter().map(|path| format!("{folder}{path}"));
        let paths = paths.filter(|path| !(path.ends_with('/') && *path == self.word.query));
        self.choices = paths.map(|path| Choice { id: path.clone(), label: path, ..Choice::default() }).collect();
    }

    pub fn is_shown(&self) -> bool {
        !self.choices.is_empty()
    }

    pub fn step(&mut self, down: bool) {
        let count = self.choices.len().max(1);
        let index = (self.index() + if down { 1 } else { count - 1 }) % count;
        self.picked = self.choices.get(index).map(|choice| choice.id.clone());
    }

    pub fn selected(&self) -> Option<&str> {
        self.choices.get(self.index()).map(|choice| &*choice.id)
    }

    /// Whether Enter is meant for the list. It is not after a whole name, or before the list has caught up.
    pub fn wants_enter(&self, cwd: &Path) -> bool {
        let query = &*self.word.query;
        let is_open = match &self.search {
            Some((_, search)) => search.is_current() && !image::resolve(cwd, query).exists(),
            None => self.word.kind == Kind::Command || !(query.is_empty() || self.selected() == Some(query)),
        };
        self.is_shown() && (self.picked.is_some() || is_open)
    }

    fn index(&self) -> usize {
        self.choices.iter().position(|choice| Some(&choice.id) == self.picked.as_ref()).unwrap_or(0)
    }

    pub fn view(&self, width: usize, height: usize) -> Vec<Line> {
        let shown = picker::window(self.choices.len(), self.index(), height.min(ROWS));
        let mut choices = self.choices[shown.clone()].to_vec();
        for choice in choices.iter_mut().filter(|_| self.word.kind == Kind::File) {
            choice.label = ending(&choice.label, width.saturating_sub(2));
        }
        let selected = self.index().saturating_sub(shown.start);
        let mut lines = picker::rows(&choices.iter().collect::<Vec<_>>(), selected, width);
        let note = match self.search.as_ref().map(|search| &search.1.found) {
            Some(found) if found.partial => format!("  Only the first {MAX_PATHS} paths were searched"),
            Some(found) if lines.is_empty() => (if found.walking { "  Searching…" } else { "  No such file" }).into(),
            None if shown.end < self.choices.len() => format!("  ↓ {} more", self.choices.len() - shown.end),
            _ => return lines,
        };
        lines.push(Line::new(note, theme::DIM).clip(width));
        lines.truncate(height);
        lines
    }
}

/// A path that leaves the project is completed one folder at a time.
fn split_outside(query: &str) -> (&str, &str) {
    let outside = ["/", "~/", "./", "../"].iter().any(|start| query.starts_with(start));
    query.split_at(query.rfind('/').filter(|_| outside).map_or(0, |at| at + 1))
}

/// The end of a path says the most.
fn ending(path: &str, width: usize) -> String {
    let fits = |text: &str| Line::new(text, theme::PLAIN).width() <= width;
    let mut shorter = path.char_indices().map(|(at, _)| format!("…{}", &path[at..]));
    if fits(path) { path.to_owned() } else { shorter.find(|text| fits(text)).unwrap_or_default() }
}
