//! Searching one file after another for a pattern.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use uncut_protocol::ToolError;

use super::results::Results;

/// For one line with its context, or for a whole file if the pattern may span lines.
const MAX_BUFFER_BYTES: usize = 64 << 20;

/// The arguments that say what to look for, and what to print.
#[derive(Deserialize)]
pub(super) struct Query {
    pattern: String,
    ignore_case: Option<bool>,
    literal: Option<bool>,
    multiline: Option<bool>,
    context: Option<u16>,
    before: Option<u16>,
    after: Option<u16>,
    line_numbers: Option<bool>,
    output_mode: Option<OutputMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}

pub(super) struct FileSearcher {
    matcher: RegexMatcher,
    searcher: Searcher,
    mode: OutputMode,
    cancel: CancellationToken,
}

impl FileSearcher {
    pub fn new(query: &Query, cancel: CancellationToken) -> Result<Self, ToolError> {
        let spans_lines = query.multiline == Some(true);
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(query.ignore_case == Some(true))
            .fixed_strings(query.literal == Some(true))
            .multi_line(true)
            .dot_matches_new_line(spans_lines)
            .crlf(true)
            .line_terminator((!spans_lines).then_some(b'\n'))
            .build(&query.pattern)
            .map_err(|error| {
                ToolError(format!(
                    "The pattern is not valid: {error}\nSet literal: true for plain text, or multiline: true to span lines."
                ))
            })?;
        let context = |side: Option<u16>| side.or(query.context).unwrap_or(0).into();
        let searcher = SearcherBuilder::new()
            .line_number(query.line_numbers != Some(false))
            .multi_line(spans_lines)
            .before_context(context(query.before))
            .after_context(context(query.after))
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_BUFFER_BYTES))
            .build();
        Ok(Self { matcher, searcher, mode: query.output_mode.unwrap_or(OutputMode::Content), cancel })
    }

    /// Fails only if the results cannot be stored. A file that cannot be read is noted in them.
    pub fn search(&mut self, file: File, name: &Path, results: &mut Results) -> io::Result<()> {
        let mut printer = Printer { name, mode: self.mode, results, count: 0, is_binary: false, stored: Ok(()) };
        let searched = self.searcher.search_reader(&self.matcher, UntilCancelled(file, &self.cancel), &mut printer);
        let Printer { count, is_binary, stored, .. } = printer;
        stored?;
        match searched {
            Err(error) => results.note_failure(format!("{}: {error}", name.display())),
            Ok(()) if is_binary && count > 0 => results.note_failure(format!("{}: it turns binary", name.display())),
            Ok(()) => {}
        }
        match self.mode {
            OutputMode::FilesWithMatches if count > 0 => results.push(name, &[]),
            OutputMode::Count if count > 0 => results.push(name, &[format!(":{count}").as_bytes()]),
            _ => Ok(()),
        }
    }
}

struct Printer<'a> {
    name: &'a Path,
    mode: OutputMode,
    results: &'a mut Results,
    count: u64,
    is_binary: bool,
    stored: io::Result<()>,
}

impl Printer<'_> {
    /// As grep does, it marks a match with `:` and a line of context with `-`. Returns whether to go on.
    fn print(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> bool {
        if self.mode == OutputMode::Content {
            let place = number.map_or(mark.to_string(), |number| format!("{mark}{number}{mark}"));
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            self.stored = self.results.push(self.name, &[place.as_bytes(), line.strip_suffix(b"\r").unwrap_or(line)]);
        }
        self.stored.is_ok()
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.count += 1;
        for (index, line) in (0..).zip(found.lines()) {
            if !self.print(':', found.line_number().map(|first| first + index), line) {
                return Ok(false);
            }
        }
        Ok(self.mode != OutputMode::FilesWithMatches)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.print('-', context.line_number(), context.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}

/// Lets an interrupt stop the search of a huge file.
struct UntilCancelled<'a>(File, &'a CancellationToken);

impl Read for UntilCancelled<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("interrupted")) } else { self.0.read(buffer) }
    }
}
