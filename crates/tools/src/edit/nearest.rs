//! After a failed match, the part of the file that the model most likely meant.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::lines::{Lines, Tolerance};
use super::{excerpt, line_numbers};

const CONTEXT_LINES: usize = 2;
/// Bounds the work that very common lines, such as `}`, can cause.
const MAX_VOTES: usize = 1_000_000;
/// A file this short is shown whole.
const SHORT_FILE_LINES: usize = 40;

/// What the file must be [seeking](Lines::seeking) for [`show`] to work on `wanted`.
pub(super) fn sought<'a>(wanted: &[&'a str]) -> Vec<&'a str> {
    [wanted, &line_numbers::stripped(wanted).unwrap_or_default()].concat()
}

/// Shows the lines most like `wanted`, with their numbers.
pub(super) fn show(lines: &Lines, wanted: &[&str]) -> String {
    let is_table = || (0..lines.len()).any(|line| line_numbers::split(lines.text(line)).is_some());
    let is_in_file = |texts: &[&str]| lines.find(texts, 0, Tolerance::Typography).next().is_some();
    match line_numbers::stripped(wanted).filter(|stripped| is_in_file(stripped) || !is_table()) {
        Some(stripped) => format!("{} {}", line_numbers::ADVICE, show_nearest(lines, &stripped)),
        None => show_nearest(lines, wanted),
    }
}

fn show_nearest(lines: &Lines, wanted: &[&str]) -> String {
    let start = by_equal_lines(lines, wanted).or_else(|| by_similar_line(lines, wanted));
    let mut shown = match (lines.len(), start) {
        (0, _) => "The file is empty.".to_owned(),
        (count @ ..=SHORT_FILE_LINES, _) => format!("The whole file is:{}", excerpt::numbered(lines, 0..count)),
        (_, Some(start)) => {
            let range = start.saturating_sub(CONTEXT_LINES)..start + wanted.len() + CONTEXT_LINES;
            format!("The nearest lines in the file are:{}", excerpt::numbered(lines, range))
        }
        (count, None) => format!("Nothing in its {count} lines comes close. Read the file, and copy the text from it."),
    };
    let Some(start) = start else { return shown };
    let differs = |(line, text): &(usize, &&str)| {
        lines.positions(text, Tolerance::Typography).binary_search(&(*line as u32)).is_err()
    };
    if let Some((line, text)) = (start..lines.len()).zip(wanted).find(differs) {
        shown += &format!("\nThe first difference is at line {}, where you wrote: {text}", line + 1);
    }
    shown
}

/// Each wanted line that is in the file votes for the start it implies. Rare lines weigh more.
fn by_equal_lines(lines: &Lines, wanted: &[&str]) -> Option<usize> {
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (offset, text) in wanted.iter().enumerate().filter(|(_, text)| text.chars().any(char::is_alphanumeric)) {
        let places = lines.positions(text, Tolerance::Typography);
        for line in places.iter().take(MAX_VOTES / wanted.len()) {
            *votes.entry((*line as usize).saturating_sub(offset)).or_default() += 1 + 1000 / places.len();
        }
    }
    votes.into_iter().max_by_key(|(start, votes)| (*votes, Reverse(*start))).map(|(start, _)| start)
}

/// Goes by the line that shares the most byte pairs with the longest wanted line.
fn by_similar_line(lines: &Lines, wanted: &[&str]) -> Option<usize> {
    let (offset, text) = wanted.iter().map(|text| text.trim()).enumerate().max_by_key(|(_, text)| text.len())?;
    let (number, mut has_pair) = (|pair: &[u8]| usize::from(pair[0]) << 8 | usize::from(pair[1]), vec![false; 1 << 16]);
    for pair in text.as_bytes().windows(2) {
        has_pair[number(pair)] = true;
    }
    let percent_alike = |line: usize| {
        let candidate = lines.text(line).trim_ascii();
        let shared = candidate.windows(2).filter(|pair| has_pair[number(pair)]).count().min(text.len());
        200 * shared / (candidate.len() + text.len()).max(1)
    };
    let (alike, Reverse(line)) = (0..lines.len()).map(|line| (percent_alike(line), Reverse(line))).max()?;
    (alike >= 25).then(|| line.saturating_sub(offset))
}
