//! Placing a patch's hunks in a file.

use std::borrow::Cow;
use std::collections::HashSet;

use super::anchors::Anchors;
use super::lines::{Lines, Splice, Tolerance};
use super::patch::{Hunk, Line};
use super::{excerpt, indent, nearest};

const MAX_CANDIDATES: usize = 5;

#[derive(Clone, Copy)]
struct Place {
    start: usize,
    /// Fewer than the hunk's old lines if its trailing blank ones are not in the file.
    length: usize,
    tolerance: Tolerance,
}

/// Returns the new content, and notes on any hunk that matched only loosely.
pub(crate) fn apply(content: &[u8], hunks: &[Hunk]) -> Result<(Vec<u8>, Vec<String>), String> {
    let sought = |hunk| [nearest::sought(&old_lines(hunk)), nearest::sought(&hunk.anchors)].concat();
    let lines = Lines::new(content).seeking(hunks.iter().flat_map(sought).collect());
    let anchors = Anchors::new(&lines, hunks.iter().flat_map(|hunk| hunk.anchors.iter().copied()));
    let (mut splices, mut notes, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    let mut taken = HashSet::new();
    let mut cursor = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let search = Search { lines: &lines, anchors: &anchors, hunk, old: old_lines(hunk) };
        let place = search.place(cursor, &taken).ok_or_else(|| search.explain(number))?;
        let mut changes = changes(hunk, place);
        if place.tolerance >= Tolerance::Indentation {
            let has_moved = indent::fit_to_file(&lines, place.start, &search.old[..place.length], &mut changes)
                .map_err(|why| format!("in hunk {number}, {why}"))?;
            let (line, moved) = (place.start + 1, if has_moved { indent::MOVED } else { "" });
            notes
                .push(format!("hunk {number} matched at line {line} only with spacing or quote style ignored.{moved}"));
        }
        placed.push((search, place, cursor));
        splices.extend(changes);
        if place.length > 0 {
            taken.insert(place.start);
        }
        if place.length > 0 || place.start < lines.len() {
            cursor = place.start + place.length;
        }
    }
    // A hunk must lie above the next one, unless that is out of order.
    let mut limit = usize::MAX;
    for (index, (search, place, cursor)) in placed.iter().enumerate().rev() {
        if limit < place.start {
            limit = usize::MAX;
        }
        let is_free = |rival: &usize| *rival < limit && !taken.contains(rival);
        if search.rival(*place, *cursor).filter(is_free).is_some() {
            return Err(search.explain_doubt(index + 1, *place, *cursor));
        }
        if place.length > 0 {
            limit = place.start;
        }
    }
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    if let Some(pair) = splices.windows(2).find(|pair| pair[1].range.start < pair[0].range.end) {
        return Err(format!("two hunks change line {}. Merge them into one.", pair[1].range.start + 1));
    }
    Ok((lines.splice(&splices), notes))
}

/// One splice for each run of removed and inserted lines, so that kept lines keep the file's bytes.
fn changes<'a>(hunk: &Hunk<'a>, place: Place) -> Vec<Splice<'a>> {
    let mut splices: Vec<Splice> = Vec::new();
    let (mut at, end) = (place.start, place.start + place.length);
    let last_insert = hunk.lines.iter().rposition(|line| matches!(line, Line::Insert(_)));
    for (index, line) in hunk.lines.iter().enumerate() {
        let (removed, inserted) = match *line {
            Line::Keep(_) if at < end => {
                at += 1;
                continue;
            }
            Line::Remove(_) if at < end => (1, None),
            Line::Insert(text) => (0, Some(text)),
            // A blank line that the file lacks still has to stand before what is inserted below it.
            Line::Keep(text) if Some(index) < last_insert => (0, Some(text)),
            Line::Keep(_) | Line::Remove(_) => continue,
        };
        let open = splices.pop_if(|splice| splice.range.end == at);
        let mut splice = open.unwrap_or(Splice { range: at..at, lines: Vec::new() });
        at += removed;
        splice.range.end = at;
        splice.lines.extend(inserted.map(Cow::from));
        splices.push(splice);
    }
    splices
}

/// The hunk's kept and removed lines.
fn old_lines<'a>(hunk: &Hunk<'a>) -> Vec<&'a str> {
    let old = hunk.lines.iter().filter_map(|line| match line {
        Line::Keep(text) | Line::Remove(text) => Some(*text),
        Line::Insert(_) => None,
    });
    old.collect()
}

struct Search<'a> {
    lines: &'a Lines<'a>,
    anchors: &'a Anchors<'a>,
    hunk: &'a Hunk<'a>,
    old: Vec<&'a str>,
}

impl<'a> Search<'a> {
    /// Looks below the previous hunk, whose anchors this one may repeat. Failing that, a hunk that
    /// is out of order is accepted if only one place fits it.
    fn place(&self, cursor: usize, taken: &HashSet<usize>) -> Option<Place> {
        let below = |from| self.pass_anchors(from).ok();
        if self.old.is_empty() {
            return below(cursor).or_else(|| below(0)).and_then(|from| self.find(from));
        }
        let in_order = below(cursor).and_then(|from| self.find(from));
        in_order.or_else(|| self.find(below(0)?.max(cursor)).filter(|place| place.start >= cursor)).or_else(|| {
            let place = self.find(below(0)?)?;
            (!taken.contains(&place.start) && self.rival(place, 0).is_none()).then_some(place)
        })
    }

    fn pass_anchors(&self, from: usize) -> Result<usize, &'a str> {
        self.anchors.pass(&self.hunk.anchors, from)
    }

    fn find(&self, from: usize) -> Option<Place> {
        let (hunk, end) = (self.hunk, self.lines.len());
        if self.old.is_empty() {
            let unanchored = hunk.hint.map_or(end, |hint| hint.min(end));
            let start = if hunk.anchors.is_empty() { unanchored } else { from };
            return Some(Place {
                start: if hunk.at_end { end } else { start },
                length: 0,
                tolerance: Tolerance::Exact,
            });
        }
        let without_blanks = self.old.iter().rposition(|text| !text.trim().is_empty()).map(|last| last + 1);
        let mut lengths = [self.old.len()].into_iter().chain(without_blanks.filter(|length| *length < self.old.len()));
        let place = lengths.find_map(|length| {
            Tolerance::ALL.into_iter().find_map(|tolerance| {
                Some(Place { start: self.best_start(&self.old[..length], from, tolerance)?, length, tolerance })
            })
        });
        // Models write the nothing of an empty file as one blank line.
        let empty = Place { start: 0, length: 0, tolerance: Tolerance::Exact };
        place.or((end == 0 && without_blanks.is_none()).then_some(empty))
    }

    fn best_start(&self, old: &[&str], from: usize, tolerance: Tolerance) -> Option<usize> {
        let find = |from| self.lines.find(old, from, tolerance);
        // A hunk may open with its own anchor line.
        let earliest = from.saturating_sub(usize::from(!self.hunk.anchors.is_empty()));
        if self.hunk.at_end {
            return find(self.lines.len().saturating_sub(old.len()).max(earliest)).next();
        }
        let start = match self.hunk.hint {
            Some(hint) => find(from).min_by_key(|start| start.abs_diff(hint)),
            None => find(from).next(),
        };
        start.or_else(|| find(earliest).next())
    }

    /// Another start that fits the hunk, anchors and line number included, as well as `place` does.
    fn rival(&self, place: Place, cursor: usize) -> Option<usize> {
        if self.hunk.at_end || self.hunk.hint == Some(place.start) {
            return None;
        }
        // A model's line numbers are often a little off.
        let is_as_near = |at: &usize| {
            self.hunk.hint.is_none_or(|hint| at.abs_diff(hint) < place.start.abs_diff(hint).saturating_mul(2))
        };
        let find = |from| self.lines.find(&self.old[..place.length], from, place.tolerance);
        if self.hunk.anchors.is_empty() {
            return find(cursor).filter(|at| *at != place.start).find(is_as_near);
        }
        let under_same_anchor = || {
            let (anchor, next) = (self.pass_anchors(cursor).ok()? - 1, find(place.start + 1).next()?);
            (place.start > anchor + 1 && self.anchors.block_end(anchor, next + 1) > next).then_some(next)
        };
        let under_later_anchor = || {
            let from = self.pass_anchors(place.start + place.length.min(1)).ok()?;
            if place.length == 0 { Some(from) } else { find(from - 1).next() }
        };
        under_same_anchor().or_else(under_later_anchor).filter(is_as_near)
    }

    fn explain_doubt(&self, number: usize, place: Place, cursor: usize) -> String {
        let mut starts: Vec<_> = [place.start].into_iter().chain(self.rival(place, cursor)).collect();
        if self.hunk.anchors.is_empty() {
            starts.extend(self.lines.find(&self.old[..place.length], cursor, place.tolerance).take(MAX_CANDIDATES));
        }
        starts.sort_unstable();
        starts.dedup();
        let shown = |start: &usize| {
            format!("\nAt line {}:{}", start + 1, excerpt::numbered(self.lines, start.saturating_sub(3)..start + 1))
        };
        let candidates: String = starts.iter().map(shown).collect();
        format!(
            "hunk {number} fits several places. Add kept lines, or an @@ line, that only one of them has.{candidates}"
        )
    }

    fn explain(&self, number: usize) -> String {
        if let Err(anchor) = self.pass_anchors(0) {
            let nearest = nearest::show(self.lines, &[anchor]);
            return format!("the anchor of hunk {number} was not found: {anchor}\n{nearest}");
        }
        let elsewhere = self.lines.find(&self.old, 0, Tolerance::Typography).next();
        let advice = match elsewhere.map(|start| start + 1) {
            Some(line) if self.hunk.at_end => format!("They are at line {line}, which is not the end of the file."),
            Some(line) => format!("They are at line {line}, but must be below the hunk's anchor and the hunk before."),
            None => nearest::show(self.lines, &self.old),
        };
        format!("the lines of hunk {number} were not found:\n{}\n\n{advice}", self.old.join("\n"))
    }
}
