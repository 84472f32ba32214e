//! A long log in brief: its start, its end and the failures between with their causes, in one pass and bounded memory.

mod scan;
pub(crate) mod signs;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use uncut_protocol::READ_OUTPUT;

use self::scan::{Failure, Scan, cost};
use self::signs::Sign;
use super::blobs::Blob;
use super::frame::Frame;
use super::gated::View;
use super::notice::push_line;
use super::tidy::{Row, Rows};
use crate::store::Stored;

const NOTICE_BYTES: usize = 560;
const GAP_LABEL_BYTES: usize = 90;
/// How many causes get their wider context before the others get any.
const LEADING_CAUSES: usize = 2;

/// The digest of `span` in at most `budget` bytes.
pub(super) fn digest(
    stored: &Stored,
    span: Range<u64>,
    blobs: &[Blob],
    frame: &Frame,
    budget: usize,
) -> io::Result<View> {
    let room = budget.saturating_sub(NOTICE_BYTES + GAP_LABEL_BYTES + frame.before.len()).max(budget / 5);
    let first_line = stored.line_at(span.start)?;
    let mut rows = Rows::new(stored, span.clone(), first_line, (room / 8).clamp(16, 1000))?.describing(blobs);
    let mut scan = Scan::new(room);
    while let Some(row) = rows.next()? {
        scan.push(row);
    }
    let last_line = scan.tail.back().map_or(first_line, |row| row.next_line - u64::from(row.ends_line));
    let chosen = choose(&scan);
    let rows = || chosen.rows.values().map(|(row, _)| *row);
    let is_failure = |row: &&Row| matches!(signs::sign(&row.text), Some(Sign::Cause | Sign::Failure));
    let missed = scan.failure_count - rows().filter(is_failure).count();
    let ranges = |is_blob| rows().filter(move |row| row.is_blob == is_blob).map(|row| row.range.clone());
    let mut view = View { text: String::new(), shown: ranges(false).collect(), described: ranges(true).collect() };

    let (id, lines, bytes) = (stored.id, last_line - first_line + 1, span.end - span.start);
    view.text = format!(
        "[DIGEST of a long log ({lines} lines, {bytes} bytes, {} not shown): its start, its end and likely failures.]\n",
        bytes - view.shown.bytes()
    );
    let (body, first_gap) = render(&chosen, span.start, first_line);
    view.text.push_str(&frame.around(&body));
    let missed = if missed > 0 { format!("{missed} more lines look like failures. ") } else { String::new() };
    let notice = format!(
        r#"[{missed}The whole log is stored. Search it with {READ_OUTPUT} {{"id":"{id}","pattern":"error"}}, or page it with {READ_OUTPUT} {{"id":"{id}","from_line":{first_gap}}}]"#
    );
    push_line(&mut view.text, &notice);
    Ok(view)
}

/// Each step may fill the digest up to its share, so that what one leaves unused goes to the next.
fn choose(scan: &Scan) -> Chosen<'_> {
    let mut chosen = Chosen::default();
    let share = |percent: usize| scan.room * percent / 100;
    // The last row always goes in, so that every gap lies before a row.
    chosen.add(scan.tail.back(), false, usize::MAX);
    chosen.add(scan.tail.iter().rev(), false, share(12));
    chosen.add(&scan.head, false, share(18));
    chosen.add(scan.summaries.iter().rev(), true, share(28));

    let causes = scan.causes.best_first();
    let (leading, failures) = (&causes[..causes.len().min(LEADING_CAUSES)], scan.failures.best_first());
    chosen.add_failures(leading, share(75), share(100));
    chosen.add_wider_context(leading, share(45));
    chosen.add_failures(&causes, share(80), share(88));
    chosen.add_wider_context(&causes, share(65));
    chosen.add_failures(&failures, share(85), share(100));
    chosen.add_wider_context(&causes, share(85));
    chosen.add_failures(&scan.suspects.best_first(), share(75), share(80));
    chosen.add_failures(&scan.repeats.best_first(), share(85), share(95));
    chosen.add_wider_context(&failures, share(85));

    chosen.add(&scan.head, false, chosen.bytes + scan.room.saturating_sub(chosen.bytes) / 3);
    chosen.add(scan.tail.iter().rev(), false, scan.room);
    chosen
}

/// Rows by their offset, each with whether to show its line number.
#[derive(Default)]
struct Chosen<'a> {
    rows: BTreeMap<u64, (&'a Row, bool)>,
    /// With the labels of the gaps between them.
    bytes: usize,
}

impl<'a> Chosen<'a> {
    /// Adds rows, in order, until the next would bring the digest over `up_to` bytes. Returns whether all are in.
    fn add(&mut self, rows: impl IntoIterator<Item = &'a Rc<Row>>, numbered: bool, up_to: usize) -> bool {
        for row in rows {
            if self.rows.contains_key(&row.range.start) {
                continue;
            }
            let previous = self.rows.range(..row.range.start).next_back();
            let follows = previous.is_some_and(|(_, (previous, _))| previous.range.end == row.range.start);
            let bytes = match (follows, self.rows.contains_key(&row.range.end)) {
                (false, false) if !self.rows.is_empty() => self.bytes + cost(row) + GAP_LABEL_BYTES,
                (true, true) => self.bytes + cost(row) - GAP_LABEL_BYTES,
                _ => self.bytes + cost(row),
            };
            if bytes > up_to {
                return false;
            }
            self.bytes = bytes;
            self.rows.insert(row.range.start, (row, numbered));
        }
        true
    }

    /// Adds failures with their close context up to one size, and without it up to another.
    fn add_failures(&mut self, failures: &[&'a Failure], with_context: usize, bare: usize) {
        for failure in failures {
            if self.add([&failure.row], true, bare) {
                self.add(&failure.close, true, with_context);
            }
        }
    }

    fn add_wider_context(&mut self, failures: &[&'a Failure], up_to: usize) {
        for failure in failures {
            if self.rows.contains_key(&failure.row.range.start) {
                self.add(&failure.wider, true, up_to);
            }
        }
    }
}

/// The chosen rows with each gap labelled, and the first line that is not all there.
fn render(chosen: &Chosen, start: u64, first_line: u64) -> (String, u64) {
    let (mut text, mut first_gap) = (String::new(), None);
    let (mut offset, mut line, mut at_line_start) = (start, first_line, true);
    for (row, numbered) in chosen.rows.values() {
        let follows_gap = row.range.start > offset;
        if follows_gap {
            first_gap.get_or_insert(line);
            let lines = format!("lines {line}-{}", row.line - u64::from(row.starts_line));
            let label = if at_line_start && row.starts_line {
                format!("[… {lines} not shown …]\n")
            } else {
                format!("[… bytes {offset}-{} (in {lines}) not shown …]\n", row.range.start)
            };
            push_line(&mut text, &label);
        }
        if *numbered && (row.starts_line || follows_gap) {
            text.push_str(&format!("{}: ", row.line));
        }
        text.push_str(&row.text);
        if row.ends_line {
            text.push('\n');
        }
        (offset, line, at_line_start) = (row.range.end, row.next_line, row.ends_line);
    }
    (text, first_gap.unwrap_or(first_line))
}
