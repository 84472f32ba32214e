//! Whether the model went back for what was cut. The log lacks the missing text, so this goes by the commands: which
//! lines of which file a cut removed, and which lines later commands printed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use uncut_session::Ranges;
use uncut_shell::{Part, Source, TextId, Window};

use crate::hole::{Hole, Loss, lines};
use crate::label::shorten;
use crate::tool_output::{Asked, Command, ToolOutput, file_part, words};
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
    /// Files that hold a cut output whole, each with the text that it stands for.
    copies: HashMap<TextId, TextId>,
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

/// What a cut did to one part of an output.
#[derive(Clone)]
enum Fate {
    Kept,
    /// The hole within the part, and its bytes within the output.
    Holed(Hole, Range<u64>),
    Unknown,
}

impl Rereads {
    /// Settles earlier cuts with this output, and adds its own.
    pub fn add(&mut self, session: &mut Session, output: &ToolOutput) {
        let commands = output.commands();
        let may_read_a_cut = commands.is_empty() || commands.iter().any(|command| self.may_read_a_cut(&command.line));
        if output.loss.is_none() && (self.open.is_empty() || output.failed || output.text.is_empty() || !may_read_a_cut)
        {
            return;
        }
        let mut parts = parts_with_fates(output);
        // A process that is polled prints what is new, and never what was cut before.
        for (part, fate) in parts.iter().filter(|_| !output.is_piece) {
            match fate {
                Fate::Kept => self.settle(&mut session.cuts, part, None),
                Fate::Holed(hole, _) if hole.head + hole.tail > 0 => self.settle(&mut session.cuts, part, Some(hole)),
                _ => {}
            }
        }
        let Some(Loss { hole, limit, limit_tokens, marked }) = output.loss else { return };
        let (gap, bytes) = (hole.head..hole.head + hole.missing, hole.head + hole.missing + hole.tail);
        parts.retain(|(_, fate)| !matches!(fate, Fate::Kept));
        let (file, document) = (only_file(&parts), parts.iter().any(|(part, _)| part.is_document()));
        if let Some(saved) = output.saved_at {
            let copy = file_part(saved, Path::new(saved), ALL);
            self.cut_names.insert(words(saved).next_back().unwrap_or("").into());
            match &parts[..] {
                [(only, _)] if only.window == Window::ALL => {
                    self.copies.insert(copy.text, only.text);
                }
                _ => parts = vec![(copy, Fate::Holed(hole, gap.clone()))],
            }
        }
        self.gaps_left.push(parts.len());
        for (part, fate) in &parts {
            let alone = if let Fate::Holed(hole, bytes) = fate { Some((hole, bytes.clone())) } else { None };
            self.open_gap(session.cuts.len(), part, alone);
        }
        let command = match &output.asked {
            Asked::Commands(commands) => commands.iter().map(|command| &*command.line).collect::<Vec<_>>().join("; "),
            Asked::File { name, .. } => format!("{} {name}", output.tool),
            Asked::Other { description, .. } => description.clone(),
        };
        session.cuts.push(Cut {
            call_id: output.call_id.clone(),
            at: output.at,
            tool: output.tool.into(),
            command: Some(shorten(&command)),
            file,
            document,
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
        let kept_lines = alone.as_ref().map_or(0, |(hole, _)| hole.head_lines);
        let place =
            alone.zip(window.clone()).and_then(|((hole, bytes), window)| Some((missing_lines(hole, &window)?, bytes)));
        // A window without lines cannot have been cut, so it was misjudged.
        let window = window.map(|lines| lines.start.saturating_add(kept_lines)..lines.end);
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
        let Some(gaps) = self.open.get_mut(self.copies.get(&part.text).unwrap_or(&part.text)) else { return };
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

fn parts_with_fates(output: &ToolOutput) -> Vec<(Part, Fate)> {
    let hole = output.loss.map(|loss| loss.hole);
    let all = hole.map_or(Fate::Kept, |hole| Fate::Holed(hole, hole.head..hole.head + hole.missing));
    let shared = |parts: Vec<Part>, fate: Fate| -> Vec<_> {
        let fate = if parts.len() > 1 && !matches!(fate, Fate::Kept) { Fate::Unknown } else { fate };
        parts.into_iter().map(|part| (part, fate.clone())).collect()
    };
    let parts_of = |command: &Command| match output.parts_of(command) {
        // The syntax does not show where the output came from, so only the same command can print it again.
        parts if parts.is_empty() => {
            vec![Part::whole(Source::Log, words(&command.line).next().unwrap_or(""), TextId::of(&command.line))]
        }
        parts => parts,
    };
    match &output.asked {
        Asked::File { name, path, lines, .. } => vec![(file_part(name, path, lines.clone()), all)],
        Asked::Other { description, is_document } => {
            let source = if *is_document { Source::OtherDocument } else { Source::Log };
            vec![(Part::whole(source, output.tool, TextId::of(description)), all)]
        }
        Asked::Commands(commands) => match hole.and_then(|hole| place_in_batch(&hole, commands)) {
            Some(fates) => {
                commands.iter().zip(fates).flat_map(|(command, fate)| shared(parts_of(command), fate)).collect()
            }
            None => shared(commands.iter().flat_map(parts_of).collect(), all),
        },
    }
}

/// Each command's share of a hole in their joined outputs. `None` unless the sizes show that this is what was printed.
fn place_in_batch(hole: &Hole, commands: &[Command]) -> Option<Vec<Fate>> {
    let outputs: Vec<_> =
        commands.iter().map(|command| Some(command.output.as_ref()?.as_bytes())).collect::<Option<_>>()?;
    let (sum, printed) =
        (outputs.iter().map(|output| output.len() as u64).sum::<u64>(), hole.head + hole.missing + hole.tail);
    if outputs.len() < 2 || printed.abs_diff(sum) > sum / 4 {
        return None;
    }
    // A script adds labels, or prints JSON, so the outputs are taken to have grown evenly.
    let scale = printed as f64 / sum.max(1) as f64;
    let [from, to] = [hole.head, hole.head + hole.missing].map(|at| (at as f64 / scale) as usize);
    let (mut start, mut fates) = (0, Vec::new());
    for output in outputs {
        let [first, last] = [from, to].map(|at| at.saturating_sub(start).min(output.len()));
        let own = Hole { total_lines: Some(lines(output)), ..Hole::between(&output[..first], &output[last..]) };
        let [begin, end] = [first, last].map(|at| ((start + at) as f64 * scale) as u64);
        fates.push(if first == last { Fate::Kept } else { Fate::Holed(own, begin.max(hole.head)..end.max(hole.head)) });
        start += output.len();
    }
    fates.iter().any(|fate| !matches!(fate, Fate::Kept)).then_some(fates)
}

/// The file as the model named it, if all that was cut came from that one.
fn only_file(parts: &[(Part, Fate)]) -> Option<String> {
    let (first, _) = parts.first().filter(|(first, _)| matches!(first.source, Source::File { .. }))?;
    parts.iter().all(|(part, _)| part.source == first.source).then(|| first.name.clone())
}

/// The lines of the source that a hole in this window of it removed.
fn missing_lines(hole: &Hole, window: &Range<u64>) -> Option<Range<u64>> {
    let end = hole.total_lines?.saturating_sub(hole.tail_lines).max(hole.head_lines + 1);
    Some(window.start.checked_add(hole.head_lines)?..window.start.checked_add(end)?)
}
