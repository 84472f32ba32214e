//! Which lines of a text a command prints.

use std::ops::Range;

use crate::options::Options;

/// How many lines `head` and `tail` print unless they are told.
const DEFAULT_LINES: u64 = 10;
const END: u64 = u64::MAX;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Window {
    /// Counted from zero. A range that runs to the end of the text ends at `u64::MAX`.
    Lines(Range<u64>),
    /// This many lines at the end.
    Last(u64),
    /// A part whose lines cannot be told, such as a range of bytes.
    Unknown,
}

impl Window {
    pub const ALL: Self = Self::Lines(0..END);

    /// What is left of this window when `inner` is taken from it, as by the next stage of a pipe.
    pub(crate) fn narrow(&self, inner: &Self) -> Self {
        match (self, inner) {
            _ if *inner == Self::ALL => self.clone(),
            _ if *self == Self::ALL => inner.clone(),
            (Self::Lines(outer), Self::Lines(inner)) => {
                let end = outer.start.saturating_add(inner.end).min(outer.end);
                Self::Lines(outer.start.saturating_add(inner.start).min(end)..end)
            }
            (Self::Lines(outer), Self::Last(count)) if outer.end != END => {
                Self::Lines(outer.end.saturating_sub(*count).max(outer.start)..outer.end)
            }
            _ => Self::Unknown,
        }
    }

    pub(crate) fn of_head(options: &Options) -> Self {
        let count = line_count(options).and_then(|count| count.parse().ok());
        count.map_or(Self::Unknown, |count| Self::Lines(0..count))
    }

    pub(crate) fn of_tail(options: &Options) -> Self {
        let old_form = options.operands.iter().find(|operand| operand.text.starts_with('+'));
        let Some(count) = old_form.map(|operand| operand.text.clone()).or_else(|| line_count(options)) else {
            return Self::Unknown;
        };
        match count.parse::<u64>() {
            Ok(first) if count.starts_with('+') => Self::Lines(first.saturating_sub(1)..END),
            Ok(lines) => Self::Last(lines),
            Err(_) => Self::Unknown,
        }
    }

    /// Knows `7p`, `7,20p` and `7,$p`, as scripts of `sed -n`.
    pub(crate) fn of_sed(script: &str) -> Option<Self> {
        let range = script.trim().strip_suffix('p')?;
        let (first, last) = range.split_once(',').unwrap_or((range, range));
        let first: u64 = first.parse().ok()?;
        let last = if last == "$" { END } else { last.parse().ok()? };
        // When the range is backwards, sed prints its first line.
        Some(Self::Lines(first.saturating_sub(1)..last.max(first)))
    }

    /// Knows scripts that start with `NR>=7 && NR<=20`.
    pub(crate) fn of_awk(script: &str) -> Option<Self> {
        let condition = script.split('{').next()?.replace(' ', "");
        let (first, last) = condition.strip_prefix("NR>=")?.split_once("&&NR<=")?;
        let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
        Some(Self::Lines(first.saturating_sub(1).min(last)..last))
    }
}

/// The number of lines that `head` or `tail` is given, as written. `None` if it counts bytes.
fn line_count(options: &Options) -> Option<String> {
    if options.has(&["c", "bytes"]) {
        return None;
    }
    if let Some(count) = options.values(&["n", "lines"]).pop() {
        return Some(count.into());
    }
    // In `head -50`, each digit is read as an option.
    let digits: String = options.names().filter(|name| name.bytes().all(|byte| byte.is_ascii_digit())).collect();
    Some(if digits.is_empty() { DEFAULT_LINES.to_string() } else { digits })
}
