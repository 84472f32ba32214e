//! Renders blocks, and finds the last place from which rendering can start afresh.
//!
//! Line breaks, blank lines and list numbers are the author's, so no row depends on a distant line.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::highlight::Highlighter;
use super::inline::Inline;
use super::table::Table;
use crate::text::Line;
use crate::theme::{self, Style};

/// Lists and quotes nested deeper are indented no further.
const MAX_DEPTH: usize = 12;
/// Filler for a line of a [`Context`]. After a heading, the next line starts a new block.
const HEADING_LINE: &str = "#\n";
/// Filler after which the next line goes on with the paragraph.
const PARAGRAPH_LINE: &str = "x\n";

/// A few lines of Markdown that open the same lists, quotes and fence as all the text before a restart.
#[derive(Default)]
pub struct Context {
    source: String,
    highlighter: Option<Highlighter>,
    /// A blank line came just before the restart.
    is_spaced: bool,
}

/// A place from which rendering can start afresh, with the count of rows and bytes before it.
pub struct Restart {
    pub rows: usize,
    pub bytes: usize,
    pub context: Context,
}

/// A list item or a quote.
struct Container {
    /// Its first line, up to its content.
    opener: Range<usize>,
    /// Taken by its first row.
    marker: Option<Line>,
    indent: Line,
}

struct Code {
    fence: Option<Range<usize>>,
    highlighter: Highlighter,
    text: String,
    end: usize,
}

#[derive(Default)]
struct Renderer<'a> {
    source: &'a str,
    /// Where the context ends.
    start: usize,
    starts_spaced: bool,
    width: usize,
    rows: Vec<Line>,
    restart: Option<Restart>,
    containers: Vec<Container>,
    /// Where the latest block's line starts, and where that line ends.
    line: Range<usize>,
    /// How far the source has been accounted for.
    covered: usize,
    inline: Option<Inline>,
    code: Option<Code>,
    table: Option<Table>,
    resumed: Option<&'a Highlighter>,
}

pub fn render(context: &Context, text: &str, width: usize) -> (Vec<Line>, Option<Restart>) {
    let source = [&context.source, text].concat();
    let (start, resumed) = (context.source.len(), context.highlighter.as_ref());
    let mut renderer =
        Renderer { source: &source, start, starts_spaced: context.is_spaced, width, resumed, ..Renderer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        renderer.event(event, range);
    }
    renderer.definitions(source.len());
    (renderer.rows, renderer.restart)
}

impl Renderer<'_> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::List(_)) | Event::End(TagEnd::List(_)) => self.flush(),
            Event::Start(tag @ (Tag::Item | Tag::BlockQuote(_))) => self.open_container(range.start, tag == Tag::Item),
            Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => {
                self.flush();
                self.definitions(range.end);
                if self.containers.last().is_some_and(|container| container.marker.is_some()) {
                    self.emit(self.line.start, vec![Line::default()]);
                }
                self.containers.pop();
            }
            Event::Start(Tag::Paragraph | Tag::HtmlBlock) => self.open_text(range.start, theme::PLAIN),
            Event::Start(Tag::Heading { level, .. }) => {
                self.open_text(range.start, if level <= HeadingLevel::H2 { theme::SELECTED } else { theme::BOLD });
            }
            Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock | TagEnd::Heading(_)) => {
                self.flush();
                self.covered = range.end;
            }
            Event::Rule => {
                self.begin(range.start);
                self.emit(range.start, vec![Line::new("─".repeat(self.room().min(40)), theme::DIM)]);
                self.covered = range.end;
            }
            Event::Start(Tag::CodeBlock(kind)) => self.open_code(range.start, &kind),
            Event::Text(text) if let Some(code) = &mut self.code => {
                code.text.push_str(&text);
                code.end = range.end;
            }
            Event::End(TagEnd::CodeBlock) => {
                self.close_code();
                self.covered = range.end;
            }
            Event::Start(Tag::Table(alignments)) => {
                self.begin(range.start);
                self.table = Some(Table::new(alignments));
            }
            Event::End(TagEnd::Table) => {
                let rows = self.table.take().map(|table| table.render(self.room()));
                self.emit(range.start, rows.unwrap_or_default());
                self.covered = range.end;
            }
            event if let Some(table) = &mut self.table => table.event(event, range, self.source),
            event => self.text(event, range),
        }
    }

    fn text(&mut self, event: Event, range: Range<usize>) {
        // The text of a tight list's item comes with no paragraph around it.
        if self.inline.is_none() {
            self.open_text(range.start, theme::PLAIN);
        }
        let breaks = matches!(event, Event::SoftBreak | Event::HardBreak);
        let Some(inline) = &mut self.inline else { return };
        inline.event(event, &self.source[range.clone()]);
        self.covered = self.covered.max(range.end);
        if breaks && inline.is_settled() {
            let lines = inline.take();
            self.emit_wrapped(lines);
            self.line = self.line_at(range.end);
            self.restart_at(self.line.start, PARAGRAPH_LINE);
        }
    }

    fn open_text(&mut self, at: usize, style: Style) {
        self.begin(at);
        self.inline = Some(Inline::new(style));
    }

    fn open_container(&mut self, at: usize, is_item: bool) {
        let at = self.begin(at);
        let rest = &self.source[at..self.line.end];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let (mark, rest) = rest.split_at(rest.ceil_char_boundary(digits + 1));
        let spaces = rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let has_content = is_item && spaces <= 4 && !rest[spaces..].starts_with('\n');
        let marker = match (is_item, digits) {
            (false, _) => Line::new("│ ", theme::DIM),
            (true, 0) => Line::new("- ", theme::ACCENT),
            (true, _) => Line::new(format!("{mark} "), theme::ACCENT),
        };
        let indent = if is_item { Line::new(" ".repeat(marker.width()), theme::PLAIN) } else { marker.clone() };
        self.covered = at + mark.len();
        let opener = self.line.start..self.covered + if has_content { spaces } else { 0 };
        self.containers.push(Container { opener, marker: (at >= self.start).then_some(marker), indent });
    }

    fn open_code(&mut self, at: usize, kind: &CodeBlockKind) {
        self.begin(at);
        let highlighter = match kind {
            _ if let Some(resumed) = self.resumed.filter(|_| at < self.start) => resumed.clone(),
            CodeBlockKind::Fenced(info) => Highlighter::new(info.split([' ', ',', ':']).next().unwrap_or_default()),
            CodeBlockKind::Indented => Highlighter::new(""),
        };
        let fence = kind.is_fenced().then(|| self.line.clone());
        self.code = Some(Code { fence, highlighter, text: String::new(), end: at });
    }

    fn close_code(&mut self) {
        let Some(Code { fence, mut highlighter, text, end }) = self.code.take() else { return };
        let margin = Line::new(if self.containers.is_empty() && self.width > 8 { "  " } else { "" }, theme::PLAIN);
        let room = self.room() - margin.width();
        let rows = text.lines().flat_map(|line| highlighter.line(line).wrap_anywhere(room));
        self.emit(end, rows.map(|row| margin.clone().join(row)).collect());
        let source = self.source;
        if let Some(fence) = fence.filter(|_| text.ends_with('\n'))
            && let Some(context) = self.restart_at(end, HEADING_LINE)
        {
            context.highlighter = Some(highlighter);
            context.source.push_str(&source[fence]);
        }
    }

    /// Ends what came before a block, and returns where the block's first mark or letter is.
    fn begin(&mut self, at: usize) -> usize {
        self.flush();
        let at = self.source.len() - self.source[at..].trim_start_matches([' ', '\t', '\n']).len();
        self.definitions(at);
        if at < self.line.end {
            return at;
        }
        self.line = self.line_at(at);
        let above = self.line_at(self.line.start.saturating_sub(1));
        let is_blank = above.start >= self.covered && self.source[above].chars().all(|c| " \t>\n".contains(c));
        let is_spaced = if self.line.start == self.start { self.starts_spaced } else { is_blank };
        if let Some(context) = self.restart_at(self.line.start, HEADING_LINE) {
            context.is_spaced = is_spaced;
        }
        if is_spaced && (self.start > 0 || !self.rows.is_empty()) {
            self.emit(at, vec![Line::default()]);
        }
        at
    }

    /// Records a restart at this offset, if rendering can start afresh there.
    fn restart_at(&mut self, at: usize, content: &str) -> Option<&mut Context> {
        let is_started = self.start > 0 || !self.rows.is_empty();
        let is_waiting = self.containers.last().is_some_and(|container| container.marker.is_some());
        if at <= self.start || !is_started || is_waiting || self.containers.len() > MAX_DEPTH {
            return None;
        }
        let mut source = String::new();
        for container in &self.containers {
            let opener = &self.source[container.opener.clone()];
            source.extend([HEADING_LINE, opener, if opener.ends_with([' ', '\t']) { "" } else { " " }]);
        }
        source.push_str(content);
        let context = Context { source, ..Context::default() };
        Some(&mut self.restart.insert(Restart { rows: self.rows.len(), bytes: at - self.start, context }).context)
    }

    fn line_at(&self, at: usize) -> Range<usize> {
        let (before, after) = self.source.as_bytes().split_at(at);
        let end = memchr::memchr(b'\n', after).map_or(self.source.len(), |length| at + length + 1);
        memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..end
    }

    /// The parser gives no event for `[name]: address`, which would vanish.
    fn definitions(&mut self, end: usize) {
        let skipped = self.source.get(self.covered..end).unwrap_or_default();
        let Some(first) = skipped.find('[').map(|at| self.covered + at) else { return };
        self.begin(first);
        let lines = self.source[first..end].lines().map(|line| line.trim_start_matches([' ', '\t', '>']));
        self.covered = first + self.source[first..end].trim_end_matches([' ', '\t', '\n', '>']).len();
        self.emit_wrapped(lines.filter(|line| !line.is_empty()).map(|line| Line::new(line, theme::PLAIN)).collect());
    }

    fn flush(&mut self) {
        if let Some(mut inline) = self.inline.take() {
            self.emit_wrapped(inline.take());
        }
    }

    fn emit_wrapped(&mut self, lines: Vec<Line>) {
        self.emit(self.line.start, lines.iter().flat_map(|line| line.wrap(self.room())).collect());
    }

    /// Rows that come from the context have been printed already.
    fn emit(&mut self, at: usize, rows: Vec<Line>) {
        let depth = self.indents().count();
        for row in rows.into_iter().filter(|_| at >= self.start) {
            let mut line = Line::default();
            for (index, container) in self.containers.iter_mut().enumerate().take(MAX_DEPTH) {
                let lead = container.marker.take().unwrap_or_else(|| container.indent.clone());
                if index < depth {
                    line = line.join(lead);
                }
            }
            // The innermost container may lie beyond `MAX_DEPTH`, and has now had its first row too.
            if let Some(innermost) = self.containers.last_mut() {
                innermost.marker = None;
            }
            self.rows.push(line.join(row));
        }
    }

    /// The running total for each container that has room to show.
    fn indents(&self) -> impl Iterator<Item = usize> {
        let totals = self.containers.iter().take(MAX_DEPTH).scan(0, |total, container| {
            *total += container.indent.width();
            Some(*total)
        });
        totals.take_while(|total| *total <= self.width / 2)
    }

    fn room(&self) -> usize {
        self.width - self.indents().last().unwrap_or(0)
    }
}
