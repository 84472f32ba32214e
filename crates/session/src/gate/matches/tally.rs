//! Counts search results by file, or a list of paths by folder, in bounded memory.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::form::{Form, counted_path, has_number, named_path, numbered_path};

/// At this many names, the half with the fewest results are forgotten and only added up.
const MAX_NAMES: usize = 40_000;
/// How far back lines may still turn out to be context.
const MAX_RECENT: usize = 64;

pub(super) struct Tally {
    form: Form,
    /// The latest names with their counts, in order.
    recent: VecDeque<(String, u64)>,
    counts: HashMap<String, u64>,
    forgotten_names: u64,
    /// The results that are under no name in `counts` or `recent`.
    unnamed: u64,
    follows_blank: bool,
}

impl Tally {
    pub fn new(form: Form) -> Self {
        let (recent, counts) = Default::default();
        Self { form, recent, counts, forgotten_names: 0, unnamed: 0, follows_blank: true }
    }

    pub fn push(&mut self, line: &str) {
        let follows_blank = std::mem::replace(&mut self.follows_blank, line.is_empty());
        if line.is_empty() || line == "--" {
            return;
        }
        match self.form {
            Form::Numbered => self.push_match(line, numbered_path(line)),
            Form::Named { .. } => self.push_match(line, named_path(line)),
            Form::Headed { numbered } => {
                let is_match = !numbered || has_number(line, ':');
                let is_heading = follows_blank || !(is_match || has_number(line, '-'));
                match self.recent.back_mut() {
                    Some((_, count)) if !is_heading => *count += u64::from(is_match),
                    _ => self.add(line, 0),
                }
            }
            Form::Counts => {
                if let Some((path, count @ 1..)) = counted_path(line) {
                    self.add(path, count.min(u32::MAX.into()));
                }
            }
            Form::Paths => {
                let path = line.trim_end_matches('/');
                self.add(path.rfind('/').map_or("./", |slash| &path[..=slash]), 1);
            }
            Form::OnlyNumbered => self.unnamed += u64::from(has_number(line, ':')),
            Form::Lines => self.unnamed += 1,
        }
    }

    /// A line of context with a colon in its text reads like a match in a file with a long name. It is told by the
    /// match next to it, whose path it starts with.
    fn push_match(&mut self, line: &str, path: Option<&str>) {
        let Some(path) = path else { return };
        let form = self.form;
        let is_context_in = |path: &str, line: &str| {
            let rest = line.strip_prefix(path).and_then(|rest| rest.strip_prefix('-'));
            rest.is_some_and(|rest| match form {
                Form::Named { has_context } => has_context,
                _ => has_number(rest, '-'),
            })
        };
        if self.recent.back().is_some_and(|(current, _)| is_context_in(current, line)) {
            return;
        }
        let ends_early = |name: &str| path.strip_prefix(name).is_some_and(|rest| rest.starts_with(':'));
        while self.recent.back().is_some_and(|(name, _)| is_context_in(path, name) || ends_early(name)) {
            self.recent.pop_back();
        }
        self.add(path, 1);
    }

    fn add(&mut self, name: &str, count: u64) {
        match self.recent.back_mut() {
            Some((last, total)) if last == name => *total += count,
            _ => self.recent.push_back((name.to_owned(), count)),
        }
        self.settle(MAX_RECENT);
    }

    /// Moves all but the last `keep` recent names into the counts.
    fn settle(&mut self, keep: usize) {
        while self.recent.len() > keep {
            let Some((name, count @ 1..)) = self.recent.pop_front() else { continue };
            *self.counts.entry(name).or_default() += count;
            if self.counts.len() == MAX_NAMES {
                let mut largest = self.take_largest_first();
                for (_, count) in largest.drain(MAX_NAMES / 2..) {
                    self.forgotten_names += 1;
                    self.unnamed += count;
                }
                self.counts.extend(largest);
            }
        }
    }

    fn take_largest_first(&mut self) -> Vec<(String, u64)> {
        let mut counts: Vec<_> = self.counts.drain().collect();
        counts.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        counts
    }

    /// The total in words, and the largest counts in at most about `max_bytes`.
    pub fn report(mut self, max_bytes: usize) -> (String, String) {
        self.settle(0);
        let counts = self.take_largest_first();
        let (things, place) = match self.form {
            Form::Paths => ("paths", "folder"),
            Form::Lines => ("lines", "file"),
            _ => ("matches", "file"),
        };
        let mut results = self.unnamed + counts.iter().map(|(_, count)| count).sum::<u64>();
        let mut names = self.forgotten_names + counts.len() as u64;
        if names == 0 {
            return (format!("{results} {things}"), String::new());
        }
        // A forgotten name that came again was counted twice.
        let about = if self.forgotten_names > 0 { "about " } else { "" };
        let total = format!("{results} {things} in {about}{names} {place}{}", if names == 1 { "" } else { "s" });
        let mut list = format!("[Count per {place}, largest first:]\n");
        for (name, count) in counts {
            let line = format!("{name}: {count}\n");
            if list.len() + line.len() > max_bytes {
                break;
            }
            list.push_str(&line);
            (results, names) = (results - count, names - 1);
        }
        if names > 0 {
            list.push_str(&format!("[… and {results} in {about}{names} more …]\n"));
        }
        (total, list)
    }
}
