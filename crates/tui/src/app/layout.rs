//! Stacks the live region: unfinished cells, what is under way, the composer or a list, and the status line.

use std::time::{Duration, Instant};

use super::state::App;
use crate::screen::{Frame, Size};
use crate::status::{self, TICK};
use crate::text::{Line, View, paragraph, prefixed};
use crate::theme::{self, DIM, PLAIN};
use crate::transcript::inside;

const TALLEST_INPUT: usize = 16;
const PAUSE_IN_WRITING: Duration = Duration::from_secs(3);

impl App {
    pub(super) fn resize(&mut self, size: Size) {
        (self.size, self.transcript.width) = (size, size.width);
    }

    /// When the screen will look different if nothing happens.
    pub fn next_change(&self) -> Option<Instant> {
        match &self.question {
            Some(question) => question.deadline(),
            None => self.activity.as_ref().map(|_| Instant::now() + TICK),
        }
    }

    pub fn frame(&mut self, size: Size) -> Frame {
        self.resize(size);
        let (finished, live) = match &self.pager {
            Some(pager) => {
                let alert = self.question.as_ref().map(|_| "A question waits for you · q closes");
                (Vec::new(), pager.view(&self.transcript.outputs, alert, size))
            }
            None => (self.transcript.take_finished(), self.live()),
        };
        let sequences = std::mem::take(&mut self.sequences);
        Frame { finished, live, full_screen: self.pager.is_some(), title: self.title(), sequences }
    }

    pub fn last_frame(&mut self, work_goes_on: bool) -> Frame {
        self.transcript.close(work_goes_on);
        for (text, _) in self.steering.iter().filter(|_| !work_goes_on) {
            self.transcript.warn(&format!("Not sent: {text}"));
        }
        Frame { finished: self.transcript.take_finished(), ..Frame::default() }
    }

    fn live(&self) -> View {
        let Size { width, height } = self.size;
        let (mut lines, below) = (self.above_input(), self.below_input());
        let room = height.saturating_sub(lines.len() + below.len() + 1).clamp(1, TALLEST_INPUT);
        let mut input = match &self.picker {
            Some((picker, _)) => picker.view(width, room),
            None => self.composer.view(width, room),
        };
        // While output flows, the terminal's cursor stays at the top, where no resize can mislead the next frame.
        // Whoever is writing gets it back, since input methods open at the cursor.
        let has_paused = self.question.is_none() && self.last_key.elapsed() > PAUSE_IN_WRITING;
        if self.activity.is_some()
            && (self.composer.is_empty() || has_paused)
            && let Some((row, column)) = input.cursor.take()
            && let Some(line) = input.lines.get_mut(row).filter(|_| self.question.is_none())
        {
            *line = line.clone().with_cursor(column);
        }
        if self.question.is_none() {
            // Half the height at most, so that these rows stay on the screen when a narrower one wraps them.
            let room = height.saturating_sub(lines.len() + input.lines.len() + below.len()).min(height / 2);
            let mut cells = self.transcript.live();
            lines.splice(..0, cells.split_off(cells.len().saturating_sub(room)));
        }
        let rows_too_many = (lines.len() + input.lines.len()).saturating_sub(height);
        lines.drain(..rows_too_many.min(lines.len()));
        let cursor = input.cursor.map(|(row, column)| (lines.len() + row, column));
        let lines = lines.into_iter().chain(input.lines).chain(below).take(height);
        View { lines: lines.map(|line| line.clip(width)).collect(), cursor }
    }

    fn above_input(&self) -> Vec<Line> {
        let mut lines = vec![Line::default()];
        match (&self.question, &self.activity) {
            (Some(question), _) => lines.extend(question.rows(self.writing(), self.size.width)),
            (_, Some(activity)) => lines.push(activity.line(self.transcript.doing(), self.size.width)),
            _ => {}
        }
        lines.extend(status::team(&self.team, self.size.height / 4));
        let messages = self.steering.iter().map(|(text, _)| ("next step", text));
        let mut waiting = messages.chain(self.waiting_orders.iter().map(|order| ("after this turn", order))).peekable();
        while let Some((when, text)) = waiting.next() {
            let start: String = text.lines().next().unwrap_or_default().chars().take(self.size.width).collect();
            let hint = if waiting.peek().is_none() && self.composer.is_empty() { " · ↑ takes back" } else { "" };
            lines.push(Line::new(format!("  ↳ {when}: "), DIM).with(start, PLAIN).with(hint, DIM));
        }
        if lines.len() > 1 {
            lines.push(Line::default());
        }
        lines
    }

    fn below_input(&self) -> Vec<Line> {
        let (width, indent) = (self.size.width, Line::new("  ", PLAIN));
        let mut lines = vec![Line::default()];
        match (&self.hint, &self.status) {
            (Some(hint), _) => lines.extend(prefixed(paragraph(hint, theme::WARNING, inside(width)), &indent, &indent)),
            (_, Some(status)) => lines.extend(status::rows(status, width)),
            _ => lines.push(Line::default()),
        }
        if let running @ 1.. = self.transcript.background_commands() {
            lines.push(indent.with(format!("{running} running in the background"), DIM));
        }
        lines
    }
}
