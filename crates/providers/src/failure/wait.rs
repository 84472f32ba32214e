//! How long a server asks us to wait.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

pub(super) fn in_headers(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date: &str| {
        let wait = DateTimeParser::new().parse_timestamp(date).ok()?.duration_since(now);
        Some(Duration::try_from(wait).unwrap_or_default())
    };
    header("retry-after-ms")
        .and_then(|count| duration(count, 0.001))
        .or_else(|| header("retry-after").and_then(|value| duration(value, 1.0).or_else(|| until(value))))
}

/// What comes before a wait. The last is a key in Google's JSON.
const WAIT_PHRASES: &[&str] =
    &["try again in", "try again after", "retry after", "retry in", "please wait", "retrydelay"];

/// `words` are in lower case.
pub(super) fn in_words(words: &str) -> Option<Duration> {
    let after_phrases = WAIT_PHRASES.iter().flat_map(|phrase| words.split(phrase).skip(1));
    after_phrases.map(|rest| rest.trim_start_matches([' ', ':', '"', '\\'])).find_map(leading_duration)
}

/// Reads "1.2s", "350ms", "1m30s" or "20 seconds".
fn leading_duration(mut rest: &str) -> Option<Duration> {
    let mut total = None;
    loop {
        let (count, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after.trim_start(), |c| c.is_ascii_alphabetic());
        let seconds = match unit {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "second" | "seconds" => 1.0,
            "m" | "min" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            _ => return total,
        };
        let Some(wait) = duration(count, seconds) else { return total };
        total = Some(wait.saturating_add(total.unwrap_or_default()));
        rest = after;
    }
}

fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

fn duration(count: &str, unit_seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count.trim().parse::<f64>().ok()? * unit_seconds).ok()
}
