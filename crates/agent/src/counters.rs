//! The numbers in a result that may measure progress. Times and ids, which change in a mere repeat too, are left out.

/// A longer number is a time or an id.
const MAX_DIGITS: usize = 9;
const TIME_UNITS: [&str; 15] =
    ["ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins", "minute", "minutes", "h"];
/// The words ahead of a time or an id.
const LABELS: [&str; 14] = [
    "id",
    "pid",
    "tid",
    "process",
    "thread",
    "port",
    "seed",
    "request",
    "job",
    "time",
    "timestamp",
    "ms",
    "duration",
    "elapsed",
];

pub(crate) fn counters(text: &str) -> Vec<f64> {
    let (mut found, mut start) = (Vec::new(), 0);
    while let Some(skipped) = text[start..].find(|character: char| character.is_ascii_digit()) {
        let (before, rest) = text.split_at(start + skipped);
        let len = rest.find(|character: char| !character.is_ascii_digit() && !".,:".contains(character));
        let number = rest[..len.unwrap_or(rest.len())].trim_end_matches(['.', ',', ':']);
        if is_counter(before, &rest[number.len()..]) && number.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS
        {
            // A time of day or a version is no number.
            found.extend(number.replace(',', "").parse::<f64>());
        }
        start = before.len() + number.len();
    }
    found
}

fn is_counter(before: &str, after: &str) -> bool {
    let is_separator = |character: char| !character.is_alphabetic();
    // As in `o7`, `pytest-12` and `localhost:4321`.
    let is_in_name = before.strip_suffix(['-', '_', ':', '/', '.']).unwrap_or(before).ends_with(char::is_alphabetic);
    // As in `sshd[812]`.
    let is_bracketed = before.ends_with(['(', '[']) && after.starts_with([')', ']']);
    let label = before.trim_end_matches([' ', ':', '=', '"', '#']).rsplit(is_separator).next().unwrap_or_default();
    let unit = after.strip_prefix(' ').unwrap_or(after).split(is_separator).next().unwrap_or_default();
    let has_label = LABELS.iter().any(|known| known.eq_ignore_ascii_case(label));
    !is_in_name && !is_bracketed && !has_label && !TIME_UNITS.contains(&unit)
}
