//! Earlier messages, shared by all sessions through a private file.

use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use uncut_protocol::front_end::Choice;

use super::buffer::Buffer;
use super::draft::{Draft, MARK};

/// Only this much of the file's end is read.
const RECALLED_BYTES: u64 = 8 << 20;

pub struct History {
    /// Each line is a JSON array of strings, typed and pasted by turns.
    file: Option<PathBuf>,
    /// The file's length at the start, until that part is first wanted.
    unread: Option<u64>,
    /// Oldest first.
    entries: Vec<Draft>,
    /// How far back the buffer is. The user's new draft is at 0.
    age: usize,
    /// What the buffer held when it left each age, so that browsing loses no edit.
    left: HashMap<usize, Draft>,
}

impl History {
    pub fn new(file: Option<PathBuf>) -> Self {
        let unread = file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| metadata.len());
        Self { file, unread, entries: Vec::new(), age: 0, left: HashMap::new() }
    }

    pub fn add(&mut self, draft: Draft) {
        if let Some(file) = &self.file {
            // The message is in the session's log in any case, so a failure here must not hold it up.
            let _ = append(file, &draft);
        }
        self.set_aside(draft);
    }

    /// Up brings it back during this run, and it is not written down.
    pub fn set_aside(&mut self, draft: Draft) {
        let unsent = self.left.remove(&0).filter(|unsent| self.age > 0 && !unsent.text().is_empty());
        for draft in unsent.into_iter().chain([draft]) {
            if self.entries.last() != Some(&draft) {
                self.entries.push(draft);
            }
        }
        self.age = 0;
        self.left.clear();
    }

    /// Whether the buffer is just as it was recalled, so that Up and Down pass over its rows.
    pub fn is_browsing(&self, buffer: &Buffer) -> bool {
        buffer.cursor() == buffer.text().len() && self.entry(self.age) == Some(buffer.draft())
    }

    /// Whether the buffer holds an earlier message, from which Down leads back.
    pub fn has_later(&self) -> bool {
        self.age > 0
    }

    pub fn step(&mut self, newer: bool, buffer: &mut Buffer) {
        if let Some(age) = self.age.checked_add_signed(if newer { -1 } else { 1 }) {
            self.load();
            self.go_to(age, buffer);
        }
    }

    /// Each text once, the latest first.
    pub fn choices(&mut self) -> Vec<Choice> {
        self.load();
        let mut seen = HashSet::new();
        let texts =
            self.entries.iter().rev().map(|draft| draft.to_input().text).filter(|text| seen.insert(text.clone()));
        texts.map(|label| Choice { label, ..Choice::default() }).collect()
    }

    pub fn choose(&mut self, choice: &Choice, buffer: &mut Buffer) {
        if let Some(newer) = self.entries.iter().rev().position(|draft| draft.to_input().text == choice.label) {
            self.go_to(newer + 1, buffer);
        }
    }

    fn go_to(&mut self, age: usize, buffer: &mut Buffer) {
        self.left.insert(self.age, buffer.draft().clone());
        if let Some(draft) = self.left.get(&age).or(self.entry(age)) {
            buffer.set(draft.clone());
            self.age = age;
        }
    }

    fn entry(&self, age: usize) -> Option<&Draft> {
        self.entries.get(self.entries.len().checked_sub(age)?)
    }

    fn load(&mut self) {
        if let (Some(file), Some(end)) = (&self.file, self.unread.take()) {
            self.entries.splice(0..0, read(file, end).unwrap_or_default());
            self.entries.dedup();
        }
    }
}

fn append(file: &Path, draft: &Draft) -> io::Result<()> {
    let mut chips = draft.chips().iter();
    let pieces = draft.text().split(MARK).flat_map(|typed| [Some(typed), chips.next().map(|chip| &*chip.text)]);
    // The break comes first, so that a torn line cannot spoil the next.
    let line = format!("\n{}", serde_json::to_string(&pieces.flatten().collect::<Vec<_>>())?);
    OpenOptions::new().append(true).create(true).mode(0o600).open(file)?.write_all(line.as_bytes())
}

fn read(file: &Path, end: u64) -> io::Result<Vec<Draft>> {
    let (mut file, mut bytes) = (File::open(file)?, Vec::new());
    let start = file.seek(SeekFrom::Start(end.saturating_sub(RECALLED_BYTES)))?;
    file.take(end - start).read_to_end(&mut bytes)?;
    let join = |pieces: Vec<String>| {
        let mut draft = Draft::default();
        for (index, piece) in pieces.iter().enumerate() {
            draft.append(if index % 2 == 0 { Draft::plain(piece) } else { Draft::pasted(piece) });
        }
        draft
    };
    Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).map(join).collect())
}
