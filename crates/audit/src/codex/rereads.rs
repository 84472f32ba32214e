//! Whether the model went back for what was cut. The log lacks the missing text, so this goes by the commands: which
//! lines of which file a cut removed, and which lines later commands printed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;
use uncut_session::Ranges;
use uncut_shell::{Part, Source, TextId, Window, syntax};

use super::call::Call;
use super::judge::Loss;
use super::markers::Hole;
use super::output::Printed;
use crate::label::shorten;
use crate::{Cut, Rest, Session};

/// For one source. A command that is cut over and over must not make each output slower than the last.
const MAX_OPEN_GAPS: usize = 64;
const ALL: Range<u64> = 0..u64::MAX;

#[derive(Default)]
pub struct Rereads {
    open: HashMap<TextId, Vec<Gap>>,
    /// The last word in the name of each file or program whose text was cut. Parsing is slow beside the rest of the
    /// audit, so a command that has none of these words is not parsed. The empty word matches every command.
    cut_names: HashSet<String>,
    /// For each cut, how many of its gaps are open.
    gaps_left: Vec<usize>,
}

struct Gap {
    cut: usize,
    unread: Ranges,
    /// The lines and bytes that were removed, if the output came from this source alone.
    place: Option<(Range<u64>, Range<u64>)>,
    source_lines: Option<u64>,
}

impl Rereads {
    /// Settles earlier cuts with this output, and adds its own.
    pub fn add_output(
        &mut self,
        session: &mut Session,
        call_id: String,
        call: &Call,
        printed: &Printed,
        loss: Option<Loss>,
        at: Option<Timestamp>,
    ) {
        if loss.is_none() && (self.open.is_empty() || printed.failed || printed.bytes() == 0) {
            return;
        }
        let commands = call.commands();
        if loss.is_none() && !commands.is_empty() && !commands.iter().any(|command| self.may_read_a_cut(command)) {
            return;
        }
        let parts = printed_parts(call, &commands, session.project.as_deref().unwrap_or(""));
        // A process that is polled prints what is new, and never what was cut before.
        if call.origin.is_none() && (loss.is_none() || parts.len() == 1) {
            for part in &parts {
                self.settle(&mut session.cuts, part, loss.as_ref().map(|loss| &loss.hole));
            }
        }
        let Some(Loss { hole, limit, limit_tokens, marked }) = loss else { return };
        let (gap, bytes) = (hole.head..hole.head + hole.missing, hole.head + hole.missing + hole.tail);
        self.gaps_left.push(parts.len());
        for part in &parts {
            self.open_gap(session.cuts.len(), part, (parts.len() == 1).then_some((&hole, gap.clone())));
        }
        session.cuts.push(Cut {
            call_id,
            at,
            tool: call.tool.clone(),
            command: Some(shorten(&if commands.is_empty() { call.describe() } else { commands.join("; ") })),
            file: only_file(&parts),
            document: parts.iter().any(Part::is_document),
            limit,
            limit_tokens,
            marked,
            bytes,
            seen: [0..gap.start, gap.end..bytes].into_iter().collect(),
            seen_later: Ranges::default(),
            rest: Rest::Unread,
        });
    }

    fn may_read_a_cut(&self, command: &str) -> bool {
        words(command).chain([""]).any(|word| self.cut_names.contains(word))
    }

    fn open_gap(&mut self, cut: usize, part: &Part, alone: Option<(&Hole, Range<u64>)>) {
        let window = if let Window::Lines(lines) = &part.window { Some(lines.clone()) } else { None };
        let source_lines = alone.as_ref().filter(|_| window == Some(ALL)).and_then(|(hole, _)| hole.total_lines);
        let place =
            alone.zip(window.clone()).and_then(|((hole, bytes), window)| Some((missing_lines(hole, &window)?, bytes)));
        // A window without lines cannot have been cut, so it was misjudged.
        let window = window.filter(|lines| !lines.is_empty()).unwrap_or(ALL);
        let unread = place.as_ref().map_or(window, |(lines, _)| lines.clone()).into();
        self.cut_names.insert(words(&part.name).next_back().unwrap_or("").into());
        let gaps = self.open.entry(part.text).or_default();
        if gaps.len() == MAX_OPEN_GAPS {
            gaps.remove(0);
        }
        gaps.push(Gap { cut, unread, place, source_lines });
    }

    fn settle(&mut self, cuts: &mut [Cut], part: &Part, hole: Option<&Hole>) {
        let Some(gaps) = self.open.get_mut(&part.text) else { return };
        for gap in gaps.iter_mut() {
            let cut = &mut cuts[gap.cut];
            gap.read(cut, &part.window, hole);
            if gap.unread.is_empty() {
                self.gaps_left[gap.cut] -= 1;
                if self.gaps_left[gap.cut] == 0 {
                    cut.rest = Rest::Read;
                    cut.seen_later = Ranges::from(0..cut.bytes).without(&cut.seen);
                }
            }
        }
        gaps.retain(|gap| !gap.unread.is_empty());
    }
}

impl Gap {
    /// Marks as read the lines that a later output printed, but for those in that output's own `hole`.
    fn read(&mut self, cut: &mut Cut, window: &Window, hole: Option<&Hole>) {
        let printed = match (window, self.source_lines) {
            (Window::Lines(lines), _) => lines.clone(),
            (Window::Last(count), Some(total)) => total.saturating_sub(*count)..total,
            _ => {
                // Some part was printed, and the benefit of the doubt goes to the model.
                if hole.is_none() {
                    cut.rest = Rest::PartlyRead;
                }
                return;
            }
        };
        let cut_again = hole.map(|hole| missing_lines(hole, &printed).unwrap_or(ALL)).unwrap_or_default();
        let read = Ranges::from(printed).without(&cut_again.into()).within(&self.unread);
        if read.is_empty() {
            return;
        }
        self.unread = self.unread.without(&read);
        cut.rest = Rest::PartlyRead;
        if let Some((lines, bytes)) = &self.place {
            // The missing text is not in the log, so its lines are taken to be of equal length.
            let share = |line: u64| (line - lines.start) as f64 / (lines.end - lines.start) as f64;
            let byte = |line| bytes.start + (share(line) * (bytes.end - bytes.start) as f64) as u64;
            cut.seen_later = cut.seen_later.with(&read.iter().map(|read| byte(read.start)..byte(read.end)).collect());
        }
    }
}

fn printed_parts(call: &Call, commands: &[String], project: &str) -> Vec<Part> {
    if commands.is_empty() {
        let source = if call.is_mcp() { Source::OtherDocument } else { Source::Log };
        return vec![Part::whole(source, &call.tool, TextId::of(call.describe()))];
    }
    let folder = uncut_shell::resolve(Path::new(project), call.workdir().unwrap_or(""));
    let parts_of = |command: &String| uncut_shell::printed(&syntax::parse(command), &folder, None);
    let parts: Vec<Part> = commands.iter().flat_map(parts_of).collect();
    if parts.is_empty() {
        // The syntax does not show where the output came from, so only the same command can print it again.
        let name = words(&commands[0]).next().unwrap_or("");
        return vec![Part::whole(Source::Log, name, TextId::of(commands))];
    }
    parts
}

/// The file as the model named it, if all of the output came from that one.
fn only_file(parts: &[Part]) -> Option<String> {
    let first = parts.first().filter(|first| matches!(first.source, Source::File { .. }))?;
    parts.iter().all(|part| part.source == first.source).then(|| first.name.clone())
}

/// The runs of characters that stay the same however a name is quoted, and whichever folder it is given from.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_' | '-')).filter(|word| !word.is_empty())
}

/// The lines of the source that a hole in this window of it removed.
fn missing_lines(hole: &Hole, window: &Range<u64>) -> Option<Range<u64>> {
    let end = hole.total_lines?.saturating_sub(hole.tail_lines).max(hole.head_lines + 1);
    Some(window.start.checked_add(hole.head_lines)?..window.start.checked_add(end)?)
}
