//! Replacing one string by another in a file.
//!
//! Only what differs between the two strings is written, so whatever they share keeps the file's
//! own bytes, however loosely it matched.

use std::borrow::Cow;
use std::ops::Range;
use std::time::{Duration, Instant};

use memchr::memmem;
use similar::{Algorithm, DiffTag};

use super::commit::{MAX_FILE_BYTES, too_large};
use super::lines::{Lines, Splice, Tolerance, fold};
use super::{excerpt, indent, nearest};

/// Past this the diff turns coarse, which only means that more of `new` is written as given.
const DIFF_TIME: Duration = Duration::from_secs(1);
const MAX_LINES_LISTED: usize = 20;
const MAX_PLACES_SHOWN: usize = 5;
const LOOSE: &str = "old_string matched only with spacing or quote style ignored.";

/// How often the old string may occur.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occurrences {
    One,
    Any,
    Exactly(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Bytes,
    /// CRLF reads as LF.
    Text,
    /// Typographic characters also read as ASCII.
    Folded,
}

/// Returns the new content and notes for the model. `old` is not empty.
pub(crate) fn apply(
    content: &[u8],
    old: &str,
    new: &str,
    allowed: Occurrences,
) -> Result<(Vec<u8>, Vec<String>), String> {
    let (old_text, new_text) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    // Strings that spell out a CR are taken at their word first, so that endings can be edited too.
    let literal = old.contains('\r').then_some((Reading::Bytes, old, new));
    let readings = [Reading::Text, Reading::Folded].map(|reading| (reading, old_text.as_str(), new_text.as_str()));
    for (reading, old, new) in literal.into_iter().chain(readings) {
        let view = View::new(content, reading);
        let starts = view.find(&View::new(old.as_bytes(), reading).bytes, allowed)?;
        if starts.iter().any(|start| view.lacks_indentation(*start, old, new)) {
            return replace_lines(content, &old_text, &new_text, allowed);
        }
        if !starts.is_empty() {
            return Ok((view.replace(&starts, old, new)?, notes(starts.len(), reading == Reading::Folded)));
        }
    }
    replace_lines(content, &old_text, &new_text, allowed)
}

/// The last resort: whole lines that match but for the space around them.
fn replace_lines(content: &[u8], old: &str, new: &str, allowed: Occurrences) -> Result<(Vec<u8>, Vec<String>), String> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let lines = Lines::new(content).seeking(nearest::sought(&old));
    let has_text = old.iter().any(|line| !line.trim().is_empty());
    let mut found = Tolerance::ALL.iter().map(|tolerance| lines.find(&old, 0, *tolerance).collect::<Vec<_>>());
    let Some(mut starts) = found.find(|starts| has_text && !starts.is_empty()) else {
        return Err(format!("old_string was not found. {}", nearest::show(&lines, &old)));
    };
    if allowed != Occurrences::One {
        starts.dedup_by(|next, kept| *next < *kept + old.len());
    }
    check_count(content, allowed, starts.len(), starts.iter().copied())?;
    if starts.len().saturating_mul(new.iter().map(|line| line.len() + 1).sum()) > MAX_FILE_BYTES {
        return Err(too_large().to_string());
    }
    let differences = differences(&old, &new);
    let (mut splices, mut has_moved) = (Vec::new(), false);
    for start in &starts {
        let splice = |(removed, inserted): &(Range<usize>, Range<usize>)| Splice {
            range: start + removed.start..start + removed.end,
            lines: new[inserted.clone()].iter().copied().map(Cow::from).collect(),
        };
        let mut changes: Vec<_> = differences.iter().map(splice).collect();
        has_moved |= indent::fit_to_file(&lines, *start, &old, &mut changes)?;
        splices.extend(changes);
    }
    let mut notes = notes(starts.len(), true);
    notes.extend(has_moved.then(|| indent::MOVED.trim().to_owned()));
    Ok((lines.splice(&splices), notes))
}

/// A file as one reading sees it, and the way back to its real offsets.
struct View<'a> {
    content: &'a [u8],
    reading: Reading,
    bytes: Vec<u8>,
    /// Offsets in `bytes` and in `content`, just after each place where the two differ.
    shifts: Vec<(usize, usize)>,
}

impl<'a> View<'a> {
    fn new(content: &'a [u8], reading: Reading) -> Self {
        let (mut bytes, mut shifts, mut at) = (Vec::with_capacity(content.len()), Vec::new(), 0);
        while let Some(&first) = content.get(at) {
            let (byte, length) = match reading {
                Reading::Text | Reading::Folded if first == b'\r' && content.get(at + 1) == Some(&b'\n') => (b'\n', 2),
                Reading::Folded if !first.is_ascii() => fold_first(&content[at..]).unwrap_or((first, 1)),
                _ => (first, 1),
            };
            bytes.push(byte);
            at += length;
            if length > 1 {
                shifts.push((bytes.len(), at));
            }
        }
        Self { content, reading, bytes, shifts }
    }

    fn real(&self, offset: usize) -> usize {
        let before = &self.shifts[..self.shifts.partition_point(|(seen, _)| *seen <= offset)];
        before.last().map_or(offset, |(seen, real)| real + (offset - seen))
    }

    fn find(&self, wanted: &[u8], allowed: Occurrences) -> Result<Vec<usize>, String> {
        let mut starts: Vec<_> = memmem::find_iter(&self.bytes, wanted).collect();
        if let (Occurrences::One, &[only]) = (allowed, starts.as_slice()) {
            // A second match may overlap the first.
            starts.extend(memmem::find(&self.bytes[only + 1..], wanted).map(|offset| only + 1 + offset));
        }
        let line_of = |start: &usize| memchr::memchr_iter(b'\n', &self.bytes[..*start]).count();
        check_count(self.content, allowed, starts.len(), starts.iter().map(line_of))?;
        Ok(starts)
    }

    /// Whether `old` is a whole line with only part of its indentation. Lines that `new` adds would then lack the rest.
    fn lacks_indentation(&self, start: usize, old: &str, new: &str) -> bool {
        if old.lines().count() > 1 || new.lines().count() < 2 || !old.starts_with([' ', '\t']) {
            return false;
        }
        let (before, after) = self.bytes.split_at(start);
        let missing = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let line = after.split(|byte| *byte == b'\n').next().unwrap_or_default();
        !missing.is_empty() && missing.trim_ascii().is_empty() && line.trim_ascii() == old.trim().as_bytes()
    }

    fn replace(&self, starts: &[usize], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let old_view = View::new(old.as_bytes(), self.reading);
        let seen = |real: usize| {
            let before = &old_view.shifts[..old_view.shifts.partition_point(|(_, at)| *at <= real)];
            before.last().map_or(real, |(seen, at)| seen + (real - at))
        };
        let edits = narrow_edits(old, new);
        let newlines: Vec<_> = memchr::memchr_iter(b'\n', self.content).collect();
        let (mut result, mut next) = (Vec::with_capacity(self.content.len()), 0);
        for start in starts {
            for (removed, inserted) in &edits {
                let from = self.real(start + seen(removed.start));
                result.extend_from_slice(&self.content[next..from]);
                let newline = newlines.get(newlines.partition_point(|at| *at < from)).or(newlines.last());
                if self.reading != Reading::Bytes && newline.is_some_and(|at| self.content[..*at].ends_with(b"\r")) {
                    result.extend_from_slice(inserted.replace('\n', "\r\n").as_bytes());
                } else {
                    result.extend_from_slice(inserted.as_bytes());
                }
                next = self.real(start + seen(removed.end));
            }
            if result.len() > MAX_FILE_BYTES {
                return Err(too_large().to_string());
            }
        }
        result.extend_from_slice(&self.content[next..]);
        Ok(result)
    }
}

/// The ASCII form and the length of the typographic character that `bytes` starts with, if it does.
fn fold_first(bytes: &[u8]) -> Option<(u8, usize)> {
    let character = bytes[..bytes.len().min(3)].utf8_chunks().next()?.valid().chars().next()?;
    let folded = fold(character);
    (folded != character).then_some((folded as u8, character.len_utf8()))
}

/// The ranges of `old` to replace, in order, and the text for each.
fn narrow_edits<'a>(old: &str, new: &'a str) -> Vec<(Range<usize>, &'a str)> {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let (old_offsets, new_offsets) = (offsets(&old_lines), offsets(&new_lines));
    let edit = |(removed, inserted): (Range<usize>, Range<usize>)| {
        let (start, end) = (old_offsets[removed.start], old_offsets[removed.end]);
        let (removed, inserted) = (&old[start..end], &new[new_offsets[inserted.start]..new_offsets[inserted.end]]);
        let prefix = shared_bytes(removed.chars(), inserted.chars());
        let suffix = shared_bytes(removed[prefix..].chars().rev(), inserted[prefix..].chars().rev());
        (start + prefix..end - suffix, &inserted[prefix..inserted.len() - suffix])
    };
    differences(&old_lines, &new_lines).into_iter().map(edit).collect()
}

fn offsets(lines: &[&str]) -> Vec<usize> {
    let mut offsets = vec![0];
    for line in lines {
        offsets.push(offsets[offsets.len() - 1] + line.len());
    }
    offsets
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// The runs of lines that differ, as ranges of `old` and of `new`.
fn differences(old: &[&str], new: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIME));
    let (mut differences, mut old_at, mut new_at) = (Vec::new(), 0, 0);
    for (tag, removed, inserted) in operations.iter().map(|operation| operation.as_tag_tuple()) {
        let (old_end, new_end) = (old_at + removed.len(), new_at + inserted.len());
        if tag != DiffTag::Equal {
            differences.push((old_at..old_end, new_at..new_end));
        }
        (old_at, new_at) = (old_end, new_end);
    }
    differences
}

fn notes(count: usize, loose: bool) -> Vec<String> {
    let count = (count > 1).then(|| format!("{count} occurrences were replaced."));
    count.into_iter().chain(loose.then(|| LOOSE.to_owned())).collect()
}

/// `starts` gives the line of each of the `count` occurrences, counted from 0.
fn check_count(
    content: &[u8],
    allowed: Occurrences,
    count: usize,
    starts: impl Iterator<Item = usize>,
) -> Result<(), String> {
    let advice = match allowed {
        Occurrences::One if count > 1 => "Add the text around the one you mean, or set replace_all.".to_owned(),
        Occurrences::Exactly(expected) if count > 0 && count != expected => format!("You expected {expected}."),
        _ => return Ok(()),
    };
    let (lines, mut starts) = (Lines::new(content), starts.take(MAX_LINES_LISTED).collect::<Vec<_>>());
    let numbers: Vec<_> = starts.iter().map(|start| (start + 1).to_string()).collect();
    let more = if count > starts.len() { " and further on" } else { "" };
    let mut error = format!("old_string occurs {count} times, at lines {}{more}. {advice}", numbers.join(", "));
    starts.truncate(MAX_PLACES_SHOWN);
    let mut next = 0;
    for start in starts {
        error += &excerpt::numbered(&lines, start.saturating_sub(1).max(next)..start + 2);
        next = start + 2;
    }
    Err(error)
}
