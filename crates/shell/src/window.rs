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
    /// Two or more ranges, in order and apart.
    Several(Vec<Range<u64>>),
    /// This many lines at the end.
    Last(u64),
    /// A part whose lines cannot be told, such as a range of bytes.
    Unknown,
}

impl Window {
    pub const ALL: Self = Self::Lines(0..END);

    /// The lines that it selects of a text with `total` lines, counted from zero. None if they cannot be told.
    pub fn ranges(&self, total: u64) -> Vec<Range<u64>> {
        let ranges = match self {
            Self::Lines(lines) => std::slice::from_ref(lines),
            Self::Several(ranges) => ranges,
            Self::Last(count) => return Self::Lines(total.saturating_sub(*count)..total).ranges(total),
            Self::Unknown => &[],
        };
        ranges.iter().map(|lines| lines.start..lines.end.min(total)).filter(|lines| !lines.is_empty()).collect()
    }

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

    /// Knows `7p`, `7,20p`, `7,+5p` and `7,$p`, any list of them, and a closing `20q`, as scripts of `sed -n`.
    pub(crate) fn of_sed(script: &str) -> Option<Self> {
        let (mut ranges, mut end) = (Vec::new(), END);
        for command in script.split([';', '\n']).map(|command| command.replace(' ', "")).filter(|text| !text.is_empty())
        {
            match command.strip_suffix('q') {
                Some(line) if !ranges.is_empty() => end = end.min(line.parse().ok()?),
                // After a `q`, its own line is not printed.
                _ if end != END => return None,
                _ => ranges.push(sed_range(command.strip_suffix('p')?)?),
            }
        }
        Self::of_ranges(ranges.into_iter().map(|lines| lines.start..lines.end.min(end)).collect())
    }

    /// Knows `20q` and `7,20!d`, as scripts of `sed` without `-n`.
    pub(crate) fn of_printing_sed(script: &str) -> Option<Self> {
        match script.trim().strip_suffix('q') {
            Some(line) => Some(Self::Lines(0..line.parse().ok()?)),
            None => sed_range(script.trim().strip_suffix("!d")?).map(Self::Lines),
        }
    }

    /// Knows scripts that start with bounds such as `NR>=7 && NR<=20`, `NR<21` or `NR==7,NR==20`, joined by `||`.
    pub(crate) fn of_awk(script: &str) -> Option<Self> {
        let condition = script.split('{').next()?.replace([' ', '(', ')'], "").replace("FNR", "NR");
        if let Some((first, last)) = condition.split_once(',') {
            let (first, last) = (awk_range(first)?, awk_range(last)?);
            return (first.end != END && first.start <= last.start).then_some(Self::Lines(first.start..last.start + 1));
        }
        Self::of_ranges(condition.split("||").map(awk_range).collect::<Option<_>>()?)
    }

    fn of_ranges(mut ranges: Vec<Range<u64>>) -> Option<Self> {
        ranges.sort_by_key(|lines| lines.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        if ranges.len() > 1 { Some(Self::Several(ranges)) } else { ranges.pop().map(Self::Lines) }
    }
}

fn sed_range(addresses: &str) -> Option<Range<u64>> {
    let (first, last) = addresses.split_once(',').unwrap_or((addresses, addresses));
    let first: u64 = first.parse().ok()?;
    let last = match last.strip_prefix('+') {
        Some(more) => first.saturating_add(more.parse().ok()?),
        None if last == "$" => END,
        None => last.parse().ok()?,
    };
    // When the range is backwards, sed prints its first line.
    Some(first.saturating_sub(1)..last.max(first))
}

/// The lines that meet all the bounds in `NR>=7&&NR<=20`.
fn awk_range(condition: &str) -> Option<Range<u64>> {
    let (mut start, mut end) = (0, END);
    for bound in condition.split("&&") {
        let bound = bound.strip_prefix("NR")?;
        let (relation, line) = bound.split_at(bound.find(|letter: char| letter.is_ascii_digit())?);
        let line: u64 = line.parse().ok().filter(|line| *line < END)?;
        let allowed = match relation {
            ">=" => line.saturating_sub(1)..END,
            ">" => line..END,
            "<=" => 0..line,
            "<" => 0..line.saturating_sub(1),
            "==" => line.saturating_sub(1)..line,
            _ => return None,
        };
        (start, end) = (start.max(allowed.start), end.min(allowed.end));
    }
    Some(start.min(end)..end)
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
