//! Long search results: the total, the count per file, and a first page.

mod form;
mod tally;

use std::io;
use std::ops::Range;

use self::form::Form;
use self::tally::Tally;
use super::frame::Frame;
use super::gated::View;
use super::notice::{next_call, push_line};
use super::tidy::Rows;
use crate::store::Stored;

const NOTICE_BYTES: usize = 560;
/// A longer match is shown up to here.
const MAX_LINE_BYTES: usize = 500;
/// How much of the results their form is judged from.
const SAMPLE_BYTES: u64 = 256 << 10;

/// The summary and first page of `span`, in at most `budget` bytes.
pub(super) fn summarise(stored: &Stored, span: Range<u64>, frame: &Frame, budget: usize) -> io::Result<View> {
    let room = budget.saturating_sub(NOTICE_BYTES + frame.before.len()).max(budget / 5);
    let mut sample = Vec::new();
    let sampled = span.start..span.end.min(span.start + SAMPLE_BYTES);
    each_line(stored, sampled, |line| sample.push(line.text))?;
    let form = Form::of(&sample);

    let (mut tally, mut first_lines, mut first_bytes) = (Tally::new(form), Vec::new(), 0);
    let (mut messages, mut message_bytes, mut message_count) = (Vec::new(), 0, 0);
    each_line(stored, span.clone(), |line| {
        if form.is_message(&line.text) {
            message_count += 1;
            message_bytes += line.cost();
            if message_bytes <= room / 6 {
                messages.push(line);
                return;
            }
        } else {
            tally.push(&line.text);
        }
        if first_bytes < room {
            first_bytes += line.cost();
            first_lines.push(line);
        }
    })?;

    let (total, mut body) = tally.report(room / 3);
    if message_count > 0 {
        body.push_str(&format!("[The search's own messages, {} of {message_count}:]\n", messages.len()));
        body.extend(messages.iter().map(Line::render));
    }
    body.push_str("[The first results:]\n");
    let (mut shown, mut next) = (messages.iter().map(|line| line.shown.clone()).collect::<Vec<_>>(), span.start);
    for line in &first_lines {
        if body.len() + line.cost() > room {
            break;
        }
        body.push_str(&line.render());
        shown.push(line.shown.clone());
        next = line.end;
    }
    // All the lines fit if long ones made up the size. What is left to read is then the rest of those.
    if next == span.end {
        next = first_lines.iter().find(|line| line.is_cut()).map_or(span.start, |line| line.shown.end);
    }
    let mut text = format!("[INCOMPLETE: the search found {total}. Narrow it, or read on as the last line says.]\n");
    text.push_str(&frame.around(&body));
    let call = next_call(stored, next, None)?;
    push_line(&mut text, &format!("[INCOMPLETE: only the first results are shown. Next: {call}]"));
    Ok(View { text, shown: shown.into_iter().collect(), ..View::default() })
}

/// A line, or the start of a long one.
struct Line {
    text: String,
    shown: Range<u64>,
    end: u64,
}

impl Line {
    fn is_cut(&self) -> bool {
        self.shown.end < self.end
    }

    fn render(&self) -> String {
        let Self { text, shown, end } = self;
        if self.is_cut() {
            format!("{text}[… bytes {}-{end} not shown …]\n", shown.end)
        } else {
            format!("{text}\n")
        }
    }

    fn cost(&self) -> usize {
        self.text.len() + if self.is_cut() { 60 } else { 1 }
    }
}

fn each_line(stored: &Stored, span: Range<u64>, mut visit: impl FnMut(Line)) -> io::Result<()> {
    let mut rows = Rows::new(stored, span, 1, MAX_LINE_BYTES)?.ending_lines_at_nul();
    let mut open: Option<Line> = None;
    while let Some(row) = rows.next()? {
        let line = open.get_or_insert_with(|| Line { text: row.text, shown: row.range.clone(), end: 0 });
        line.end = row.range.end;
        if let Some(line) = open.take_if(|_| row.ends_line) {
            visit(line);
        }
    }
    if let Some(line) = open {
        visit(line);
    }
    Ok(())
}
