//! The composer as rows on the screen.

use super::layout::Layout;
use super::state::Composer;
use crate::text::{Line, View};
use crate::{picker, theme};

const GUTTER: usize = 2;

impl Composer {
    /// The prompt mark and the draft, with any completions below, in at most `height` rows and with no frame.
    pub fn view(&self, width: usize, height: usize) -> View {
        if let Some(search) = &self.search {
            return search.view(width, height);
        }
        let margin = Line::new(" ".repeat(GUTTER.min(width)), theme::PLAIN);
        let list = self.completion.iter().flat_map(|list| list.view(width - margin.width(), height.saturating_sub(1)));
        let mut below: Vec<_> = list.map(|row| margin.clone().join(row)).collect();
        if below.is_empty() && self.is_shell() && height > 1 {
            below.push(Line::new("  Enter runs this in your shell", theme::DIM).clip(width));
        }
        self.width.set(width.saturating_sub(GUTTER));
        let layout = Layout::new(self.buffer.draft(), self.width.get());
        let (row, column) = layout.place(self.buffer.cursor());
        let shown = picker::window(layout.height(), row, height - below.len());
        let gutter = |row: usize| match row {
            0 => Line::new("› ", if self.is_shell() { theme::SPECIAL.bold() } else { theme::SELECTED }),
            _ if row == shown.start => Line::new("↑ ", theme::DIM),
            _ if row + 1 == shown.end && shown.end < layout.height() => Line::new("↓ ", theme::DIM),
            _ => Line::new("  ", theme::PLAIN),
        };
        let rows = shown.clone().map(|row| gutter(row).join(layout.line(row)).clip(width));
        let cursor = shown.contains(&row).then(|| (row - shown.start, (GUTTER + column).min(width.saturating_sub(1))));
        View { lines: rows.chain(below).collect(), cursor }
    }
}
