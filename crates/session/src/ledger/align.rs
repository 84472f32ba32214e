//! Finds one output's lines in another.
//!
//! Comparing text rather than parsing ranges out of commands works for every way to print a file,
//! and stays right when the file changed between the two reads.

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::account::Account;
use crate::store::Stored;
use crate::{Ranges, Store};

/// No window holds a larger document, so other reads cannot settle it.
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;
/// A shorter run of equal lines may be chance, unless it is all that was read.
const MIN_RUN: usize = 3;
const MAX_CANDIDATES: usize = 64;

pub(super) fn covered_elsewhere<'a>(
    store: &Store,
    debt: &Account,
    others: impl Iterator<Item = &'a Account>,
) -> io::Result<Ranges> {
    let stored = store.open(debt.output)?;
    let (mut index, mut covered) = (None, Vec::new());
    for other in others {
        let theirs = store.open(other.output)?;
        if identical(&stored, &theirs)? {
            if other.output < debt.output {
                return Ok(debt.owed.clone());
            }
            covered.extend(other.seen.iter());
        } else if stored.len <= MAX_DOCUMENT_BYTES {
            let index = match &mut index {
                Some(index) => index,
                None => index.insert(Index::new(lines(&stored, 0..stored.len, debt.document.numbered)?)),
            };
            for seen in other.seen.iter() {
                index.find_runs(&lines(&theirs, seen, other.document.numbered)?, &mut covered);
            }
        }
    }
    Ok(covered.into_iter().collect())
}

fn identical(a: &Stored, b: &Stored) -> io::Result<bool> {
    const STEP: u64 = 1 << 20;
    if a.len != b.len {
        return Ok(false);
    }
    for at in (0..a.len).step_by(STEP as usize) {
        if a.read(at..at + STEP)? != b.read(at..at + STEP)? {
            return Ok(false);
        }
    }
    Ok(true)
}

struct Line {
    hash: u64,
    range: Range<u64>,
}

fn lines(stored: &Stored, span: Range<u64>, numbered: bool) -> io::Result<Vec<Line>> {
    let (mut offset, mut reader) = (span.start, stored.reader(span)?);
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        let text = if numbered { without_number(&line) } else { &line };
        lines.push(Line { hash: xxh3_64(text.trim_ascii()), range: offset..offset + line.len() as u64 });
        offset += line.len() as u64;
        line.clear();
    }
    Ok(lines)
}

fn without_number(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_start();
    match line.iter().position(|byte| !byte.is_ascii_digit()) {
        Some(digits @ 1..) => &line[digits + 1..],
        _ => line,
    }
}

struct Index {
    lines: Vec<Line>,
    places: HashMap<u64, Vec<usize>>,
}

impl Index {
    fn new(lines: Vec<Line>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (at, line) in lines.iter().enumerate() {
            let places = places.entry(line.hash).or_default();
            if places.len() < MAX_CANDIDATES {
                places.push(at);
            }
        }
        Self { lines, places }
    }

    /// Places each run of `seen` once, at its longest match. A tie goes to the earliest, which errs towards unread.
    fn find_runs(&self, seen: &[Line], covered: &mut Vec<Range<u64>>) {
        let (mut at, mut unplaced) = (0, 0);
        while let Some(line) = seen.get(at) {
            let candidates = self.places.get(&line.hash).into_iter().flatten().rev();
            let runs = candidates.map(|&start| (start, common(self.lines[start..].iter(), seen[at..].iter())));
            let Some((start, ahead)) = runs.max_by_key(|&(_, len)| len) else {
                at += 1;
                continue;
            };
            // A run that begins with a common line, such as a blank one, is found from a later line.
            let behind = common(self.lines[..start].iter().rev(), seen[unplaced..at].iter().rev());
            if behind + ahead >= MIN_RUN.min(seen.len()) {
                covered.push(self.lines[start - behind].range.start..self.lines[start + ahead - 1].range.end);
                at += ahead;
                unplaced = at;
            } else {
                at += 1;
            }
        }
    }
}

fn common<'a>(a: impl Iterator<Item = &'a Line>, b: impl Iterator<Item = &'a Line>) -> usize {
    a.zip(b).take_while(|(a, b)| a.hash == b.hash).count()
}
