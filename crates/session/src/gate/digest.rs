//! A long log in brief: its start, its end and the failures between, in one pass and bounded memory.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use uncut_protocol::READ_OUTPUT;
use xxhash_rust::xxh3::xxh3_64;

use super::frame::Frame;
use super::notice::push_line;
use super::tidy::{Row, Rows};
use crate::Ranges;
use crate::store::Stored;

const ROWS_BEFORE_FAILURE: usize = 2;
const ROWS_AFTER_FAILURE: usize = 6;
const NOTICE_BYTES: usize = 560;
const GAP_LABEL_BYTES: usize = 90;
const LINE_NUMBER_BYTES: usize = 13;

/// Words that often mark a failure, and also turn up in names and passing tests.
static SUSPECT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = "error|fail|fatal|panic|exception|traceback|assert|abort|denied|segmentation fault|core dumped|\
                 not ok|not found|no such file|undefined|timed out|killed|err!";
    Regex::new(&format!("(?i-u:{words})|✗|✘|✕|^E  ")).ok()
});
/// The forms in which compilers, test runners and runtimes report one.
static CERTAIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = r"(?i:\b(error|fatal|panic|failure)(\[\w+\]| [A-Z]+\d+)?:)|\b(ERROR|FAIL|FAILED|FAILURE|FATAL)\b|ERR!|\w(Error|Exception)(:|$)|panicked at|^Traceback|^\s*not ok\b|^E  |Segmentation fault|undefined reference|(?i:assertion.*failed)";
    Regex::new(&format!("(?-u:{forms})|✗|✘|✕")).ok()
});

fn matches(regex: &Option<Regex>, row: &Row) -> bool {
    regex.as_ref().is_some_and(|regex| regex.is_match(row.text.as_bytes()))
}

/// The digest of `span` in at most `budget` bytes, and the stored bytes that it shows.
pub(super) fn digest(stored: &Stored, span: Range<u64>, frame: &Frame, budget: usize) -> io::Result<(String, Ranges)> {
    let room = budget.saturating_sub(NOTICE_BYTES + GAP_LABEL_BYTES + frame.before.len()).max(budget / 5);
    let first_line = stored.line_at(span.start)?;
    let mut rows = Rows::new(stored, span.clone(), first_line, (room / 8).clamp(16, 1000))?;
    let mut scan = Scan::new(room);
    while let Some(row) = rows.next()? {
        scan.push(row);
    }
    let last_line = scan.tail.back().map_or(first_line, |row| row.line);
    let failures = scan.certain_count;
    let chosen = scan.choose();
    let missed = failures - chosen.rows.values().filter(|(row, _)| is_certain(row)).count();

    let (id, shown) = (stored.id, chosen.rows.values().map(|(row, _)| row.range.clone()).collect::<Ranges>());
    let (lines, bytes) = (last_line - first_line + 1, span.end - span.start);
    let mut text = format!(
        "[DIGEST of a long log ({lines} lines, {bytes} bytes, {} not shown): its start, its end and likely failures.]\n",
        bytes - shown.bytes()
    );
    let (body, first_gap) = render(&chosen, span.start, first_line);
    text.push_str(&frame.around(&body));
    let missed = if missed > 0 { format!("{missed} more lines look like failures. ") } else { String::new() };
    let notice = format!(
        r#"[{missed}The whole log is stored. Search it with {READ_OUTPUT} {{"id":"{id}","pattern":"error"}}, or page it with {READ_OUTPUT} {{"id":"{id}","from_line":{first_gap}}}]"#
    );
    push_line(&mut text, &notice);
    Ok((text, shown))
}

fn is_certain(row: &Row) -> bool {
    matches(&SUSPECT, row) && matches(&CERTAIN, row)
}

fn cost(row: &Row) -> usize {
    row.text.len() + LINE_NUMBER_BYTES
}

struct Failure {
    before: Vec<Row>,
    row: Row,
    after: Vec<Row>,
}

/// Candidates for the digest. No part holds much more than the digest has room for.
struct Scan {
    room: usize,
    head: Vec<Row>,
    head_bytes: usize,
    tail: VecDeque<Row>,
    tail_bytes: usize,
    /// Best first: certain failures, suspect lines, and repeats of a certain failure's shape.
    tiers: [(Vec<Failure>, usize); 3],
    shapes: HashSet<u64>,
    certain_count: usize,
}

impl Scan {
    fn new(room: usize) -> Self {
        Self {
            room,
            head: Vec::new(),
            head_bytes: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            tiers: Default::default(),
            shapes: HashSet::new(),
            certain_count: 0,
        }
    }

    fn push(&mut self, row: Row) {
        for (failures, _) in &mut self.tiers {
            let waiting = failures.iter_mut().rev().take_while(|failure| failure.after.len() < ROWS_AFTER_FAILURE);
            for failure in waiting {
                failure.after.push(row.clone());
            }
        }
        if matches(&SUSPECT, &row) {
            self.consider(&row);
        }
        if self.head_bytes < self.room {
            self.head_bytes += cost(&row);
            self.head.push(row.clone());
        }
        self.tail_bytes += cost(&row);
        self.tail.push_back(row);
        while self.tail_bytes > self.room && self.tail.len() > 1 {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |row| cost(&row));
        }
    }

    /// Ranks a suspect row. Thousands of lines that differ only in their numbers must not crowd out the one that matters.
    fn consider(&mut self, row: &Row) {
        let certain = matches(&CERTAIN, row);
        self.certain_count += usize::from(certain);
        let shape = xxh3_64(&row.text.bytes().filter(|byte| !byte.is_ascii_digit()).collect::<Vec<_>>());
        let tier = match (certain, self.shapes.contains(&shape)) {
            (true, false) => 0,
            (false, false) => 1,
            (true, true) => 2,
            (false, true) => return,
        };
        let (failures, bytes) = &mut self.tiers[tier];
        if *bytes < self.room {
            *bytes += cost(row);
            self.shapes.insert(shape);
            let before = self.tail.iter().rev().take(ROWS_BEFORE_FAILURE).cloned().collect();
            failures.push(Failure { before, row: row.clone(), after: Vec::new() });
        }
    }

    fn choose(self) -> Chosen {
        let mut chosen = Chosen::default();
        let share = |percent: usize| self.room * percent / 100;
        // The last row always goes in, so that every gap lies between two rows.
        if let Some(last) = self.tail.back() {
            chosen.add([last], false, usize::MAX);
        }
        chosen.add(self.tail.iter().rev(), false, share(25));
        chosen.add(&self.head, false, share(40));
        // For each tier, how full its context and its bare failures may make the digest, in percent.
        for ((failures, _), (with_context, bare)) in self.tiers.iter().zip([(80, 100), (75, 75), (90, 100)]) {
            for Failure { before, row, after } in failures {
                if chosen.add_apart(row, share(bare)) {
                    chosen.add(after, true, share(with_context));
                    chosen.add(before, true, share(with_context));
                }
            }
        }
        chosen.add(&self.head, false, chosen.bytes + self.room.saturating_sub(chosen.bytes) / 3);
        chosen.add(self.tail.iter().rev(), false, self.room);
        chosen
    }
}

/// Rows by their offset, each with whether to show its line number.
#[derive(Default)]
struct Chosen {
    rows: BTreeMap<u64, (Row, bool)>,
    bytes: usize,
}

impl Chosen {
    /// Adds rows, in order, until the next would bring the digest over `up_to` bytes.
    fn add<'a>(&mut self, rows: impl IntoIterator<Item = &'a Row>, numbered: bool, up_to: usize) {
        for row in rows {
            if self.rows.contains_key(&row.range.start) {
                continue;
            }
            if self.bytes + cost(row) > up_to {
                return;
            }
            self.bytes += cost(row);
            self.rows.insert(row.range.start, (row.clone(), numbered));
        }
    }

    /// Adds a row from the middle, and pays for the gap label that it may need.
    fn add_apart(&mut self, row: &Row, up_to: usize) -> bool {
        if self.rows.contains_key(&row.range.start) {
            return true;
        }
        let adjoins =
            self.rows.range(..row.range.start).next_back().is_some_and(|(_, (r, _))| r.range.end == row.range.start);
        let label = if adjoins { 0 } else { GAP_LABEL_BYTES };
        let fits = self.bytes + label + cost(row) <= up_to;
        if fits {
            self.bytes += label;
            self.add([row], true, up_to);
        }
        fits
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
        (offset, line, at_line_start) = (row.range.end, row.line + u64::from(row.ends_line), row.ends_line);
    }
    (text, first_gap.unwrap_or(first_line))
}
