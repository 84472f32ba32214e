//! The text within a paragraph, a heading or a table's cell.

use pulldown_cmark::{Event, LinkType, Tag};

use crate::text::Line;
use crate::theme::{self, Style};

#[derive(Default)]
pub struct Inline {
    lines: Vec<Line>,
    line: Line,
    base: Style,
    /// The style of each open span, and what is written at its end.
    spans: Vec<(Style, Line)>,
    /// A mark has been taken as text that a later line may close.
    has_loose_mark: bool,
}

impl Inline {
    pub fn new(base: Style) -> Self {
        Self { base, ..Self::default() }
    }

    /// `source` is what the event was made from.
    pub fn event(&mut self, event: Event, source: &str) {
        let style = self.spans.last().map_or(self.base, |span| span.0);
        match event {
            Event::Start(tag) => self.open(tag, source, style),
            Event::End(_) => {
                if let Some((_, ending)) = self.spans.pop() {
                    self.line.spans.extend(ending.spans);
                }
            }
            Event::Code(code) => self.line.push(&*code, style.fg_color(theme::ACCENT.get_fg_color())),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => self.end_line(),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.has_loose_mark |= text.contains(['*', '`', '[', '<']) || text.starts_with(['_', '~']);
                for piece in text.split_inclusive('\n') {
                    self.line.push(piece.trim_end_matches('\n'), style);
                    if piece.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            _ => self.line.push(source, style),
        }
    }

    fn open(&mut self, tag: Tag, source: &str, style: Style) {
        let mut between = |open: &str, close: &str| {
            self.line.push(open, style);
            (style, Line::new(close, style))
        };
        let span = match tag {
            // Far more often a name such as `__init__` than bold text.
            Tag::Strong if source.starts_with('_') => between("__", "__"),
            Tag::Strong => (style.bold(), Line::default()),
            Tag::Emphasis => (style.italic(), Line::default()),
            // Not every terminal draws the line, and without it the sense is reversed.
            Tag::Strikethrough if source.starts_with("~~") => (style.strikethrough(), between("~~", "~~").1),
            Tag::Strikethrough => between("~", "~"),
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => match link_type {
                // A file's name as a link to its path reads best as the path alone.
                LinkType::Inline if let Some((folder, line)) = around_label(&dest_url, source) => {
                    self.line.push(folder, theme::DIM);
                    (style.underline(), Line::new(line, theme::DIM))
                }
                LinkType::Inline => (style.underline(), Line::new(format!(" ({dest_url})"), theme::DIM)),
                LinkType::Autolink | LinkType::Email => (style.underline(), Line::default()),
                // A reference stays as written, as it does when its definition has not arrived yet.
                LinkType::Reference => between("[", &source[source.rfind("][").unwrap_or(0)..]),
                _ => between("[", "]"),
            },
            _ => (style, Line::default()),
        };
        self.spans.push(span);
    }

    fn end_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.line));
    }

    /// Whether the lines so far will look the same whatever follows.
    pub fn is_settled(&self) -> bool {
        self.spans.is_empty() && !self.has_loose_mark
    }

    pub fn take(&mut self) -> Vec<Line> {
        if !self.line.spans.is_empty() {
            self.end_line();
        }
        std::mem::take(&mut self.lines)
    }
}

/// What an address has before and after the link's label, if the label is all of it or the end of a local path.
fn around_label<'a>(address: &'a str, link: &str) -> Option<(&'a str, &'a str)> {
    let label = link.strip_prefix('[')?.split_once("](")?.0.trim_matches('`');
    let (before, after) = address.rsplit_once(label)?;
    let is_file = label.contains('.') && !address.contains("://") && (before.is_empty() || before.ends_with('/'));
    (label == address || is_file && (after.is_empty() || after.starts_with([':', '#']))).then_some((before, after))
}
