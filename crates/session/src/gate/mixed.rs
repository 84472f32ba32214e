//! The output of a command such as `cat plan.md; pytest`, whose first page alone would leave out the test's failure.
//!
//! Its logs are shown first, each whole or as a digest. Then comes the document, paged as any other.

use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use uncut_protocol::{BYTES_PER_TOKEN, Mixed, OutputKind};
use xxhash_rust::xxh3::xxh3_64;

use super::frame::Frame;
use super::gated::Gated;
use super::notice::push_line;
use crate::Ranges;
use crate::interrupt::is_interrupt;
use crate::store::Stored;

/// A log may share a few lines with the document by chance.
const MIN_DOCUMENT_BYTES: u64 = 200;
const MAX_LOGS: usize = 4;
const MAX_LINE_BYTES: u64 = 16 << 20;
/// What is shown of the output's end if the document cannot be told from the log.
const MAX_END_BYTES: u64 = 16 << 10;
const DIFF_STARTS: [&str; 4] = ["diff ", "--- ", "commit ", "@@ "];
const DIFF_LINES: [&str; 17] = [
    " ",
    "+",
    "-",
    "@@",
    "\\",
    "index ",
    "new ",
    "old ",
    "deleted ",
    "similarity ",
    "rename ",
    "copy ",
    "Binary ",
    "Author:",
    "Date:",
    "Merge:",
    "\n",
];

/// Shows the part `new` of an output that is over `limit`. `pass` shows a span of one kind, in a frame and a limit.
pub(crate) fn pass_mixed(
    stored: &Stored,
    new: Range<u64>,
    document: OutputKind,
    mixed: &dyn Mixed,
    frame: &Frame,
    limit: u64,
    pass: impl Fn(Range<u64>, OutputKind, &Frame, u64) -> io::Result<Gated>,
) -> io::Result<Gated> {
    let Layout { document_span, logs, excerpts } = match layout(stored, &new, mixed, limit) {
        Err(error) if is_interrupt(&error) => return pass(new, document, frame, limit),
        layout => layout?,
    };
    if document_span.is_empty() {
        return pass(new, OutputKind::default(), frame, limit);
    }
    let (mut before, mut shown, mut described) = (frame.before.clone(), Ranges::default(), Ranges::default());
    let max_tokens = Some(limit / 4 / excerpts.len().max(1) as u64 / BYTES_PER_TOKEN);
    for (span, heading) in excerpts {
        let log = pass(span, OutputKind::Log { max_tokens }, &Frame::default(), limit)?;
        push_line(&mut before, &format!("{heading}\n{}", log.text));
        shown = shown.with(&log.showing.shown);
        described = described.with(&log.showing.described);
    }
    if before.len() > frame.before.len() {
        push_line(&mut before, "[The document:]");
    }
    let room = limit.saturating_sub((before.len() - frame.before.len()) as u64).max(limit / 2);
    let mut gated = pass(document_span, document, &Frame::headed(before.trim_end_matches('\n')), room)?;
    gated.showing.new = new;
    gated.showing.shown = gated.showing.shown.with(&shown);
    gated.showing.described = gated.showing.described.with(&described);
    gated.showing.logs = logs;
    Ok(gated)
}

struct Layout {
    /// From the document's first byte to its last.
    document_span: Range<u64>,
    /// What is known not to belong to the document.
    logs: Ranges,
    /// The spans to show ahead of the document, each with its heading.
    excerpts: Vec<(Range<u64>, String)>,
}

fn layout(stored: &Stored, new: &Range<u64>, mixed: &dyn Mixed, limit: u64) -> io::Result<Layout> {
    let found = match mixed.files() {
        Some(files) => Some(find_document(stored, new.clone(), &files, mixed.prints_diff())?),
        None => None,
    };
    // A diff may be in a form that is not recognised.
    let Some(found) = found.filter(|found| !(found.is_empty() && mixed.prints_diff())) else {
        let mut excerpts = Vec::new();
        if mixed.ends_in_log() {
            let line = stored.line_at(new.end.saturating_sub(MAX_END_BYTES.min(limit / 5)).max(new.start))?;
            let span = stored.start_of_line(line + 1)?..new.end;
            if !span.is_empty() {
                excerpts.push((span, format!("[The end of the output, from line {}:]", line + 1)));
            }
        }
        return Ok(Layout { document_span: new.clone(), logs: Ranges::default(), excerpts });
    };

    // The first and the last count whatever their size, and then the longest. Any others stay in the document.
    let mut logs: Vec<_> = Ranges::from(new.clone()).without(&found).iter().collect();
    logs.sort_by_key(|log| (log.start != new.start && log.end != new.end, u64::MAX - (log.end - log.start)));
    let logs: Ranges = logs.into_iter().take(MAX_LOGS).collect();
    let start = found.iter().next().map_or(0, |first| first.start);
    let document_span = start..found.iter().last().map_or(0, |last| last.end);

    let mut excerpts = Vec::new();
    let is_on_first_page = |log: &Range<u64>| document_span.contains(&log.start) && log.end - start < limit / 4;
    for log in logs.iter().filter(|log| !is_on_first_page(log)) {
        let (first, last) = (stored.line_at(log.start)?, stored.line_at(log.end - 1)?);
        excerpts.push((log, format!("[Lines {first}-{last} of the output, which are not part of the document:]")));
    }
    Ok(Layout { document_span, logs, excerpts })
}

/// The runs of lines in `span` that are lines of these files, or of a diff.
fn find_document(stored: &Stored, span: Range<u64>, files: &[Vec<u8>], has_diff: bool) -> io::Result<Ranges> {
    let lines = files.iter().flat_map(|file| file.split(|byte| *byte == b'\n'));
    let known: HashSet<u64> = lines.map(|line| xxh3_64(line.trim_ascii())).collect();
    let is_known = |line: &[u8]| known.contains(&xxh3_64(line.trim_ascii()));
    // What follows a file with no final line break starts on its last line.
    let last_lines = files.iter().filter_map(|file| file.rsplit(|byte| *byte == b'\n').next());
    let last_lines: Vec<&[u8]> = last_lines.filter(|line| !line.is_empty()).collect();

    let (mut offset, mut reader) = (span.start, stored.reader(span)?);
    let (mut runs, mut run, mut line, mut is_in_diff) = (Vec::new(), offset..offset, Vec::new(), false);
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start.as_bytes()));
        is_in_diff = has_diff && (starts_with(&DIFF_STARTS) || (is_in_diff && starts_with(&DIFF_LINES)));
        let end = offset + line.len() as u64;
        if is_in_diff || is_known(&line) || without_number(&line).is_some_and(is_known) {
            run.end = end;
        } else {
            run.end += last_lines.iter().find(|last| line.starts_with(last)).map_or(0, |last| last.len() as u64);
            if run.end - run.start >= MIN_DOCUMENT_BYTES {
                runs.push(run);
            }
            run = end..end;
        }
        offset = end;
        line.clear();
    }
    runs.extend(Some(run).filter(|run| run.end - run.start >= MIN_DOCUMENT_BYTES));
    Ok(runs.into_iter().collect())
}

/// A line of `nl`, `cat -n` or `grep -n` as it is in the file.
fn without_number(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let digits = line.iter().position(|byte| !byte.is_ascii_digit()).filter(|digits| *digits > 0)?;
    line.get(digits + 1..)
}
