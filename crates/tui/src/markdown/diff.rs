//! Unified diffs, with line numbers.

use crate::text::{Line, prefixed};
use crate::theme;

/// One side of a hunk.
#[derive(Default, Clone, Copy)]
struct Side {
    next: usize,
    left: usize,
}

impl Side {
    /// From `12,3` or `12`.
    fn parse(range: &str) -> Option<Self> {
        let (next, left) = range.split_once(',').unwrap_or((range, "1"));
        Some(Self { next: next.parse::<u32>().ok()? as usize, left: left.parse::<u32>().ok()? as usize })
    }

    fn advance(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        self.next += 1;
        Some(self.next - 1)
    }
}

/// The two sides, and the heading after them.
fn hunk(line: &str) -> Option<(Side, Side, &str)> {
    let (ranges, heading) = line.strip_prefix("@@ -")?.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    Some((Side::parse(old)?, Side::parse(new)?, heading))
}

/// A unified diff, coloured. It may be bare hunks, or several files with their headers.
pub fn diff(unified: &str, width: usize) -> Vec<Line> {
    let ends = unified.lines().filter_map(hunk).map(|(old, new, _)| (old.next + old.left).max(new.next + new.left));
    let digits = ends.max().filter(|_| width >= 20).map_or(0, |end| end.saturating_sub(1).to_string().len());
    let (mut old, mut new) = (Side::default(), Side::default());
    let (mut rows, mut after_hunk, mut named) = (Vec::new(), false, "");
    let mut lines = unified.split_terminator('\n').peekable();
    // If every changed line ends in a carriage return, the returns are not what changed, and are hidden.
    let is_change_without_return = |line: &str| line.starts_with(['+', '-']) && !line.ends_with('\r') && !is_name(line);
    let hides_returns = !lines.clone().any(is_change_without_return);
    while let Some(line) = lines.next() {
        let line = line.strip_suffix('\r').filter(|_| hides_returns).unwrap_or(line);
        let is_header = old.left + new.left == 0 && line.starts_with("--- ");
        if let Some(after) = lines.next_if(|next| is_header && next.starts_with("+++ ")) {
            let (before, after) = (name(line, "a/"), name(after, "b/"));
            let title = match (before, after) {
                ("/dev/null", name) => Line::new(name, theme::BOLD).with(" (new)", theme::DIM),
                (name, "/dev/null") => Line::new(name, theme::BOLD).with(" (deleted)", theme::DIM),
                _ if before == after => Line::new(after, theme::BOLD),
                _ => Line::new(format!("{before} → {after}"), theme::BOLD),
            };
            if named.is_empty() {
                if !rows.is_empty() {
                    rows.push(Line::default());
                }
                rows.extend(title.wrap_anywhere(width));
            }
            (after_hunk, named) = (false, "");
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            named = names.rsplit_once(" b/").map_or(names, |names| names.1);
            if !rows.is_empty() {
                rows.push(Line::default());
            }
            rows.extend(Line::new(named, theme::BOLD).wrap_anywhere(width));
            (old, new) = Default::default();
        } else if let Some((before, after, heading)) = hunk(line) {
            (old, new) = (before, after);
            if after_hunk {
                rows.push(Line::new(format!("{:>digits$}{heading}", "⋮"), theme::DIM).clip(width));
            }
            after_hunk = true;
        } else if let (sign @ ("+" | "-" | " " | ""), text) = line.split_at(line.ceil_char_boundary(1)) {
            let (number, style) = match sign {
                "+" => (new.advance(), theme::GOOD),
                "-" => (old.advance(), theme::BAD),
                _ => (old.advance().and(new.advance()), theme::PLAIN),
            };
            let gutter = |number: Option<usize>| {
                let number = number.map(|number| number.to_string()).unwrap_or_default();
                let number = if digits > 0 { format!("{number:>digits$} ") } else { String::new() };
                Line::new(number, theme::DIM).with(format!("{sign:1} "), style)
            };
            let wrapped = Line::new(text, style).wrap_anywhere(width.saturating_sub(gutter(None).width()));
            rows.extend(prefixed(wrapped, &gutter(number), &gutter(None)));
        } else if !line.starts_with("index ") {
            rows.extend(Line::new(line, theme::DIM).wrap(width));
        }
    }
    rows
}

fn is_name(line: &str) -> bool {
    line.starts_with("--- ") || line.starts_with("+++ ")
}

fn name<'a>(header: &'a str, side: &str) -> &'a str {
    let name = header[4..].split(['\t', '\r']).next().unwrap_or_default();
    name.strip_prefix(side).unwrap_or(name)
}
