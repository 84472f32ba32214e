//! What a direct call would have said of a script's commands, and the script did not print.

use std::collections::{BTreeMap, HashMap};

use uncut_protocol::{OutputId, ProcessState, Returned};

const MAX_NOTES: usize = 20;
const COMMAND_COLUMNS: usize = 100;
/// The words that mark the number after them as an exit code or a session id.
const LABELS: [&str; 8] = ["exit", "exited", "code", "status", "rc", "session", "session_id", "session id"];
/// How much punctuation may stand between such a word and its number.
const MAX_GAP: usize = 6;

pub struct Statuses {
    /// The script names a status, so a number that it prints alone may be one.
    counts_bare_numbers: bool,
    /// The latest result of each command that has not been through [`Statuses::take_notes`].
    commands: BTreeMap<OutputId, Command>,
    /// How often each number was printed as a status, less how often the results' own text held it as one.
    printed: HashMap<i64, i64>,
}

struct Command {
    name: String,
    state: ProcessState,
    notes: Vec<String>,
}

impl Statuses {
    pub fn new(source: &str) -> Self {
        let counts_bare_numbers = source.contains("exit_code") || source.contains("session_id");
        Self { counts_bare_numbers, commands: BTreeMap::new(), printed: HashMap::new() }
    }

    pub fn add_result(&mut self, Returned { text, outcome, .. }: &Returned) {
        if let Some(process) = &outcome.process {
            let name = uncut_text::first_line(process.command.trim_start(), COMMAND_COLUMNS);
            self.commands.insert(process.output, Command { name, state: process.state, notes: outcome.notes.clone() });
        }
        for number in status_numbers(text, self.counts_bare_numbers) {
            *self.printed.entry(number).or_default() -= 1;
        }
    }

    pub fn add_printed(&mut self, text: &str) {
        for number in status_numbers(text, self.counts_bare_numbers) {
            *self.printed.entry(number).or_default() += 1;
        }
    }

    /// A command that is running counts only once the script has ended, since until then it may be waiting for it.
    pub fn take_notes(&mut self, has_ended: bool) -> Vec<String> {
        let due: Vec<_> = self.commands.extract_if(.., |_, command| has_ended || !command.state.is_live()).collect();
        let mut unprinted: HashMap<i64, i64> = HashMap::new();
        for (id, command) in &due {
            for (number, _) in facts(*id, command.state) {
                *unprinted.entry(number).or_insert_with(|| -self.printed.remove(&number).unwrap_or(0)) += 1;
            }
        }
        let mut notes = Vec::new();
        for (id, Command { name, state, notes: own }) in due {
            let facts = facts(id, state).into_iter().filter(|(number, _)| unprinted[number] > 0);
            let facts = facts.map(|(_, fact)| format!("The command `{name}` {fact}."));
            for note in facts.chain(own.iter().map(|note| format!("Of the command `{name}`: {note}"))) {
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("There are {more} more such notes. Print each command's exit_code and session_id."));
        }
        notes
    }
}

/// What is worth saying of a command, each with the number by which a script would have said it.
fn facts(id: OutputId, state: ProcessState) -> Vec<(i64, String)> {
    let mut facts = Vec::new();
    if let ProcessState::Exited(code) | ProcessState::Detached(code) = state
        && code != 0
    {
        facts.push((code.into(), format!("exited with code {code}")));
    }
    match state {
        ProcessState::Running => facts.push((id.0 as i64, format!("is still running, with session ID {}", id.0))),
        ProcessState::Detached(_) => facts.push((id.0 as i64, format!("left a background child: session ID {}", id.0))),
        _ => {}
    }
    facts
}

/// The numbers that follow one of the [`LABELS`], or all of them if `text` is only a number or a list of numbers.
fn status_numbers(text: &str, counts_bare_numbers: bool) -> Vec<i64> {
    let is_bare =
        counts_bare_numbers && text.trim().bytes().all(|byte| byte.is_ascii_digit() || b"[], ".contains(&byte));
    let (mut numbers, mut start) = (Vec::new(), 0);
    while let Some(skipped) = text[start..].find(|character: char| character.is_ascii_digit()) {
        let (before, rest) = text.as_bytes().split_at(start + skipped);
        let len = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let gap = before.iter().rev().take(MAX_GAP).take_while(|byte| b" :=\"\\(".contains(byte)).count();
        let words = &before[..before.len() - gap];
        let is_label =
            |label: &&str| words[words.len().saturating_sub(label.len())..].eq_ignore_ascii_case(label.as_bytes());
        start = before.len() + len;
        if is_bare || (gap > 0 && LABELS.iter().any(is_label)) {
            numbers.extend(text[before.len()..start].parse::<i64>());
        }
    }
    numbers
}
