//! Tests and builds that reported success through `| tail` or `| head`, while their text shows a failure.
//!
//! No other agent logs the status of a stage in a pipe, so a failure that left no line behind is not found.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use uncut_session::failure_line;
use uncut_shell::{Part, PipedStage, cutting_pipelines, syntax};

use crate::Counts;
use crate::label::shorten;
use crate::pattern::pattern;
use crate::tool_output::{ToolOutput, words};

const MAX_KEPT: usize = 20;
/// Among the first words of a command, one of these makes it a test or a build.
const CHECKS: [&str; 24] = [
    "test",
    "tests",
    "build",
    "check",
    "lint",
    "typecheck",
    "compile",
    "make",
    "ninja",
    "pytest",
    "unittest",
    "tox",
    "mypy",
    "clippy",
    "nextest",
    "tsc",
    "jest",
    "vitest",
    "eslint",
    "vet",
    "mvn",
    "gradlew",
    "ctest",
    "rspec",
];
const FIRST_WORDS: usize = 6;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HiddenFailure {
    pub call_id: String,
    pub command: String,
    /// The line that shows it.
    pub line: String,
    /// Later in the turn, a test or a build of the same kind passed.
    pub passed_later: bool,
    /// The start of the turn's final answer.
    pub answer: Option<String>,
}

impl HiddenFailure {
    /// The greatest is the worst.
    pub(crate) fn rank(&self) -> (bool, bool) {
        (!self.passed_later, self.answer.is_some())
    }
}

#[derive(Default)]
pub struct HiddenFailures {
    found: Vec<Found>,
}

struct Found {
    failure: HiddenFailure,
    turn: u64,
    /// The word of `CHECKS` that names its kind of test or build.
    check: &'static str,
}

impl HiddenFailures {
    pub fn add(&mut self, output: &ToolOutput, turn: u64) {
        for command in output.commands().iter().filter(|command| !command.failed && !output.failed) {
            let Some(text) = output.printed_by(command) else { continue };
            let is_open = |found: &Found| {
                found.turn == turn
                    && !found.failure.passed_later
                    && words(&command.line).any(|word| word.trim_start_matches('-') == found.check)
            };
            let check = piped_check(&command.line);
            let may_settle = self.found.iter().rev().take(MAX_KEPT).any(is_open) && !output.is_piece;
            if check.is_none() && !may_settle {
                continue;
            }
            let text = uncut_text::without_escapes(text).into_owned();
            match (failure_line(&text), check) {
                // The line could be from a file that the command printed too.
                (Some(line), Some(check)) if !command.parts().iter().any(Part::is_document) => {
                    let (call_id, command, line) = (output.call_id.clone(), shorten(&command.line), shorten(line));
                    let failure = HiddenFailure { call_id, command, line, passed_later: false, answer: None };
                    self.found.push(Found { failure, turn, check });
                }
                (None, _) if may_settle && has_passed(&command.line, &text) => {
                    for found in self.found.iter_mut().rev().take(MAX_KEPT) {
                        found.failure.passed_later |= is_open(found);
                    }
                }
                _ => {}
            }
        }
    }

    /// Counts all, and gives the worst.
    pub fn finish(self, counts: &mut Counts, answer: &dyn Fn(u64) -> Option<String>) -> Vec<HiddenFailure> {
        let with_answer = |Found { failure, turn, .. }| HiddenFailure { answer: answer(turn), ..failure };
        let mut found: Vec<_> = self.found.into_iter().rev().map(with_answer).collect();
        counts.hidden_failures = found.len() as u64;
        counts.hidden_failures_left = found.iter().filter(|failure| !failure.passed_later).count() as u64;
        found.sort_by_key(|failure| Reverse(failure.rank()));
        found.truncate(MAX_KEPT);
        found
    }
}

/// For a command that succeeded and shows no failure: whether its text says that it passed, or its status is its own.
fn has_passed(command: &str, text: &str) -> bool {
    static PASSED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)\b[1-9][0-9]* pass|^(?:ok|OK)\b|pass [1-9]|^ *Finished |BUILD SUCCESS"));
    let only_informs =
        words(command).any(|word| ["--version", "--help", "--list", "--collect-only", "--no-run"].contains(&word));
    let is_run = !only_informs && !uncut_shell::is_read_only(&syntax::parse(command));
    is_run && (PASSED.is_match(text) || !command.contains(['|', ';', '\n']))
}

/// The kind of test or build whose status `command` loses in a pipe.
fn piped_check(command: &str) -> Option<&'static str> {
    let is_cutter = |word: &str| word == "tail" || word == "head";
    if !command.contains('|') || !words(command).any(is_cutter) || command.contains("pipefail") {
        return None;
    }
    cutting_pipelines(command, &syntax::parse(command)).iter().find_map(|pipeline| {
        let named_check = |stage: &PipedStage| {
            let mut first_words = words(&stage.name).take(FIRST_WORDS).map(|word| word.trim_start_matches('-'));
            let check = first_words.find_map(|word| CHECKS.into_iter().find(|check| *check == word))?;
            (!uncut_shell::is_read_only(&syntax::parse(&stage.name))).then_some(check)
        };
        let check = pipeline.stages.first().and_then(named_check)?;
        let is_cut = pipeline.stages.iter().any(|stage| stage.cuts && is_cutter(&stage.name));
        is_cut.then_some(check)
    })
}
