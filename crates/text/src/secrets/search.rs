//! Finding the secrets in a text. Like the environment that they come from, the known values hold for the whole process.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};

use super::formats;

/// A shorter value, or one of a few letters alone, may well be a word that ordinary text has too.
const MIN_MIXED_BYTES: usize = 10;
const MIN_BYTES: usize = 16;

static KNOWN: Mutex<Known> = Mutex::new(Known { values: BTreeSet::new(), searcher: None });

struct Known {
    values: BTreeSet<String>,
    /// For the formats' prefixes, and then the values. It is built when it is first needed.
    searcher: Option<Arc<AhoCorasick>>,
}

/// Has `value` masked from now on, unless it is too short to tell from ordinary text.
pub fn add(value: &str) {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    for line in value.lines().map(str::trim).filter(|line| !line.starts_with("-----")) {
        let is_mixed = line.contains(char::is_alphabetic) && line.contains(char::is_numeric);
        if line.len() >= if is_mixed { MIN_MIXED_BYTES } else { MIN_BYTES } && known.values.insert(line.to_owned()) {
            known.searcher = None;
        }
    }
}

/// In order, and without overlaps.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let Some(searcher) = searcher() else { return Vec::new() };
    let mut found = Vec::<Range<usize>>::new();
    for hit in searcher.find_iter(text) {
        let format = formats::ALL.get(hit.pattern().as_usize());
        for secret in format.map_or_else(|| vec![hit.range()], |format| format.secrets_at(text, hit.start())) {
            if found.last().is_none_or(|last| last.end <= secret.start) {
                found.push(secret);
            }
        }
    }
    found
}

/// `None` only for gigabytes of values, which no environment holds.
fn searcher() -> Option<Arc<AhoCorasick>> {
    let Known { values, searcher } = &mut *KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if searcher.is_none() {
        let patterns = formats::ALL.iter().map(|format| format.prefix).chain(values.iter().map(String::as_str));
        *searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns).ok().map(Arc::new);
    }
    searcher.clone()
}
