//! A file as lines of bytes: finding a run of them, and replacing some while the rest stay as they are.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

const BOM: &str = "\u{FEFF}";
const NOT_SOUGHT: u32 = u32::MAX;

/// How much two lines may differ and still match. Line endings never count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tolerance {
    Exact,
    TrailingSpace,
    Indentation,
    /// Also typographic dashes, quotes and spaces, and bytes that the model saw as U+FFFD.
    Typography,
}

impl Tolerance {
    pub const ALL: [Self; 4] = [Self::Exact, Self::TrailingSpace, Self::Indentation, Self::Typography];

    fn key(self, line: &[u8]) -> Cow<'_, [u8]> {
        let line = line.strip_prefix(BOM.as_bytes()).unwrap_or(line);
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_ascii_end().into(),
            Self::Typography if !line.is_ascii() => {
                String::from_utf8_lossy(line).trim().chars().map(fold).collect::<String>().into_bytes().into()
            }
            Self::Indentation | Self::Typography => line.trim_ascii().into(),
        }
    }
}

/// The ASCII character that a typographic one stands for.
pub(super) fn fold(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201F}' => '"',
        '\u{A0}' | '\u{2002}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => ' ',
        other => other,
    }
}

/// Lines to remove, and what to put in their place.
pub(super) struct Splice<'a> {
    pub range: Range<usize>,
    pub lines: Vec<Cow<'a, str>>,
}

pub(super) struct Lines<'a> {
    bom: &'a [u8],
    body: &'a [u8],
    /// Where each line starts in `body`, and where the last ends. No file that can be edited needs more than 32 bits.
    bounds: Vec<u32>,
    /// The only texts that can be found.
    sought: Vec<&'a str>,
    indexes: [OnceCell<Index<'a>>; 4],
}

/// Gives equal lines one number, so that a search need not read the file again.
#[derive(Default)]
struct Index<'a> {
    ids: HashMap<Cow<'a, [u8]>, u32>,
    /// [`NOT_SOUGHT`] for most.
    id_of_line: Vec<u32>,
    lines_of_id: Vec<Vec<u32>>,
}

impl<'a> Lines<'a> {
    pub fn new(content: &'a [u8]) -> Self {
        let (bom, body) = content.split_at(if content.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 });
        let ends = memchr::memchr_iter(b'\n', body).map(|at| at + 1);
        let last_end = body.last().filter(|byte| **byte != b'\n').map(|_| body.len());
        let bounds = [0].into_iter().chain(ends).chain(last_end).map_while(|at| at.try_into().ok()).collect();
        Self { bom, body, bounds, sought: Vec::new(), indexes: Default::default() }
    }

    /// Makes these texts findable. An index of every line would take many times the file's size.
    pub fn seeking(self, sought: Vec<&'a str>) -> Self {
        Self { sought, ..self }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The line without its ending.
    pub fn text(&self, line: usize) -> &'a [u8] {
        split_ending(self.whole(line)).0
    }

    /// The lines that equal `text`, in order.
    pub fn positions(&self, text: &str, tolerance: Tolerance) -> &[u32] {
        let index = self.index(tolerance);
        index.ids.get(&*tolerance.key(text.as_bytes())).map_or(&[], |id| &index.lines_of_id[*id as usize])
    }

    /// Where the lines of `wanted` start, in order, at or after `from`.
    pub fn find(&self, wanted: &[&str], from: usize, tolerance: Tolerance) -> impl Iterator<Item = usize> + use<'_> {
        let index = self.index(tolerance);
        let ids: Option<Vec<u32>> =
            wanted.iter().map(|text| index.ids.get(&*tolerance.key(text.as_bytes())).copied()).collect();
        let ids = ids.unwrap_or_default();
        let places = ids.iter().map(|id| index.lines_of_id[*id as usize].as_slice()).enumerate();
        let (offset, rarest) = places.min_by_key(|(_, places)| places.len()).unwrap_or_default();
        let id_of_line = index.id_of_line.as_slice();
        rarest[rarest.partition_point(|line| (*line as usize) < from + offset)..]
            .iter()
            .map(move |line| *line as usize - offset)
            .filter(move |start| id_of_line[*start..].starts_with(&ids))
    }

    /// The file after `splices`, which must be in order and must not overlap.
    pub fn splice(&self, splices: &[Splice]) -> Vec<u8> {
        let mut content = self.bom.to_vec();
        let mut last_ending = 0;
        let mut push = |text: &[u8], ending: &[u8]| {
            content.extend_from_slice(text);
            content.extend_from_slice(ending);
            last_ending = ending.len();
        };
        let mut next = 0;
        let end = Splice { range: self.len()..self.len(), lines: Vec::new() };
        for Splice { range, lines } in splices.iter().chain([&end]) {
            for line in next..range.start {
                push(self.text(line), self.ending(line));
            }
            for (line, text) in (range.start..).zip(lines) {
                // The model may have copied the file's byte order mark, which is already written.
                let text = text.as_bytes().strip_prefix(self.bom).filter(|_| line == 0).unwrap_or(text.as_bytes());
                push(text, self.ending(line.min(range.end.saturating_sub(1))));
            }
            next = range.end;
        }
        if self.body.last().is_some_and(|byte| *byte != b'\n') {
            content.truncate(content.len() - last_ending);
        }
        content
    }

    /// The ending of a line, or of the one before it if it has none.
    fn ending(&self, line: usize) -> &'a [u8] {
        let lines = (0..=line).rev().take(if line < self.len() { 2 } else { 0 });
        lines.map(|line| split_ending(self.whole(line)).1).find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }

    fn whole(&self, line: usize) -> &'a [u8] {
        &self.body[self.bounds[line] as usize..self.bounds[line + 1] as usize]
    }

    fn index(&self, tolerance: Tolerance) -> &Index<'a> {
        self.indexes[tolerance as usize].get_or_init(|| {
            let mut index = Index::default();
            for text in &self.sought {
                let next = index.ids.len() as u32;
                index.ids.entry(tolerance.key(text.as_bytes())).or_insert(next);
            }
            index.lines_of_id.resize(index.ids.len(), Vec::new());
            for line in 0..self.len() {
                let id = index.ids.get(&*tolerance.key(self.text(line))).copied();
                index.id_of_line.push(id.unwrap_or(NOT_SOUGHT));
                if let Some(id) = id {
                    index.lines_of_id[id as usize].push(line as u32);
                }
            }
            index
        })
    }
}

fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
    line.split_at(text.len())
}
