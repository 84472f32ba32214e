//! The model's words and reasoning, as they stream and when they arrive whole.

use uncut_protocol::Delta;

use super::cell::{self, inside};
use super::state::{Reply, Spacing, Transcript};
use crate::outputs::Content;
use crate::text::{Line, paragraph};
use crate::theme::{DIM, PLAIN};

const REASONING_LINES: usize = 6;
const LIVE_REASONING_ROWS: usize = 3;

impl Transcript {
    pub(super) fn delta(&mut self, delta: Delta) {
        if self.reply.ended {
            self.reply = Reply::default();
        }
        let (Delta::Text(text) | Delta::Reasoning(text)) = &delta;
        self.reply.streamed.extend(visible(text));
        if let Delta::Reasoning(_) = delta {
            self.close_message();
            self.reply.thinking.push_str(text);
        } else {
            self.close_reasoning();
            self.reply.stream.get_or_insert_default().push(text);
        }
    }

    pub(super) fn message(&mut self, text: &str) {
        if !self.was_streamed(text) {
            self.reply.stream.get_or_insert_default().push(text);
            self.close_message();
        }
    }

    pub(super) fn reasoning(&mut self, text: String) {
        if !self.was_streamed(&text) {
            self.reply.thinking = text;
            self.close_reasoning();
        }
    }

    fn was_streamed(&mut self, text: &str) -> bool {
        self.end_reply();
        let text: String = visible(text).collect();
        let Some(at) = self.reply.streamed.find(&text) else { return false };
        self.reply.streamed.replace_range(at..at + text.len(), "");
        true
    }

    pub(super) fn end_reply(&mut self) {
        self.close_reasoning();
        self.close_message();
        self.reply.ended = true;
    }

    /// Drops what has streamed. Returns whether some of it is printed already.
    pub(super) fn take_back_reply(&mut self) -> bool {
        let printed = std::mem::take(&mut self.reply).begun;
        self.print_deferred();
        printed
    }

    pub(super) fn settle_reply(&mut self) {
        if let Some(stream) = &mut self.reply.stream {
            let rows = stream.take_settled(inside(self.width));
            self.print_message(rows);
        }
    }

    fn close_message(&mut self) {
        if let Some(stream) = self.reply.stream.take() {
            self.print_message(stream.finish(inside(self.width)));
            self.reply.begun = false;
            self.print_deferred();
        }
    }

    fn print_message(&mut self, rows: Vec<Line>) {
        if !rows.is_empty() {
            let spacing = if self.reply.begun { Spacing::Attached } else { Spacing::Apart };
            self.append(self.as_message(rows), spacing);
            self.reply.begun = true;
        }
    }

    fn as_message(&self, rows: Vec<Line>) -> Vec<Line> {
        cell::marked(if self.reply.begun { " " } else { "•" }, PLAIN, rows)
    }

    fn close_reasoning(&mut self) {
        let text = std::mem::take(&mut self.reply.thinking);
        let (rows, abridged) = cell::head(text.trim(), REASONING_LINES, |text| self.as_reasoning(text));
        if abridged {
            self.outputs.add("Reasoning", Content::Text(text.into()));
        }
        self.print(cell::marked("∴", DIM, rows));
    }

    /// Summaries put their headings in Markdown's bold.
    fn as_reasoning(&self, text: &str) -> Vec<Line> {
        let style = DIM.italic();
        let line = |line: &str| match line.strip_prefix("**").and_then(|line| line.strip_suffix("**")) {
            Some(heading) => paragraph(heading, style.bold(), inside(self.width)),
            None => paragraph(line, style, inside(self.width)),
        };
        text.lines().flat_map(line).collect()
    }

    pub(super) fn live_reply(&self) -> Vec<Line> {
        let Reply { stream, thinking, begun, .. } = &self.reply;
        let rows = match stream {
            Some(stream) => self.as_message(stream.pending(inside(self.width))),
            None => {
                // The start moves in whole steps, or every word would shift with each new one.
                let start = thinking.floor_char_boundary((thinking.len() / 2048).saturating_sub(1) * 2048);
                let mut rows = self.as_reasoning(&thinking[start..]);
                cell::marked("∴", DIM, rows.split_off(rows.len().saturating_sub(LIVE_REASONING_ROWS)))
            }
        };
        if *begun || rows.is_empty() { rows } else { [vec![Line::default()], rows].concat() }
    }
}

/// Wires join the parts of a reply with white space that their deltas lack.
fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| !character.is_whitespace())
}
