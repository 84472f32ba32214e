//! Indenting new lines like the file, after a match that ignored indentation.

use std::collections::HashSet;

use super::excerpt;
use super::lines::{Lines, Splice};

pub(super) const MOVED: &str = " The new lines were indented to fit the file.";

/// The indentation of one line as the model quoted it, and as the file has it.
struct Pair<'a> {
    line: usize,
    quoted: &'a str,
    real: &'a str,
}

/// `old` matched the lines from `start` on, and `splices` lie within them. Returns whether any new line was moved, or
/// an error if it is not clear where one belongs.
pub(super) fn fit_to_file(lines: &Lines, start: usize, old: &[&str], splices: &mut [Splice]) -> Result<bool, String> {
    let pairs: Vec<_> = (start..)
        .zip(old)
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(line, text)| Pair { line, quoted: indentation(text.as_bytes()), real: indentation(lines.text(line)) })
        .collect();
    if pairs.iter().all(|pair| pair.quoted == pair.real) {
        return Ok(false);
    }
    let unclear = || {
        format!(
            "the text is at line {}, but indented differently, so it is not clear how to indent the new lines. \
             Use the file's own indentation:{}",
            start + 1,
            excerpt::numbered(lines, start..start + old.len())
        )
    };
    if lacks_only_markers(&pairs, splices) {
        return Ok(false);
    }
    let rule = Rule::of(&pairs);
    let mut has_moved = false;
    for splice in splices {
        // If the lines that it replaces were quoted rightly, only their context was not.
        let [from, to] = [splice.range.start, splice.range.end].map(|at| pairs.partition_point(|pair| pair.line < at));
        if from < to && pairs[from..to].iter().all(|pair| pair.quoted == pair.real) {
            continue;
        }
        let is_insertion = splice.range.is_empty() && splice.range.end < lines.len();
        let next_level = is_insertion.then(|| indentation(lines.text(splice.range.end)));
        let mut levels: HashSet<_> = pairs.iter().map(|pair| pair.quoted.to_owned()).collect();
        let mut follows_opener = false;
        for text in splice.lines.iter_mut().filter(|text| !text.trim().is_empty()) {
            let given = indentation(text.as_bytes());
            let fitted = rule.as_ref().and_then(|rule| rule.apply(given, &pairs)).ok_or_else(unclear)?;
            // A level that nothing explains may be meant for the file, with only the quote indented wrongly.
            let is_new_level = levels.insert(given.to_owned());
            if is_new_level && !follows_opener && next_level != Some(fitted.as_str()) {
                return Err(unclear());
            }
            follows_opener = opens_block(text.as_bytes());
            has_moved |= fitted != given;
            *text = format!("{fitted}{}", &text[given.len()..]).into();
        }
    }
    Ok(has_moved)
}

/// Models forget the space that marks a patch's kept line, which takes one off its indentation but not off new lines.
fn lacks_only_markers(pairs: &[Pair], splices: &[Splice]) -> bool {
    let new_lines = splices.iter().flat_map(|splice| &splice.lines).filter(|text| !text.trim().is_empty());
    let new_levels: HashSet<_> = new_lines.map(|text| indentation(text.as_bytes())).collect();
    let mut wrong = pairs.iter().filter(|pair| pair.quoted != pair.real);
    wrong.all(|pair| pair.real.strip_prefix(' ') == Some(pair.quoted) && !new_levels.contains(pair.quoted))
        && pairs.iter().any(|pair| new_levels.contains(pair.real))
}

/// How the quoted indentation becomes the real one, on every line of a match.
enum Rule<'a> {
    /// The whole block was moved sideways.
    Shift { remove: &'a str, add: &'a str },
    /// Each level has another width, as with spaces for tabs.
    Scale,
}

impl<'a> Rule<'a> {
    fn of(pairs: &[Pair<'a>]) -> Option<Self> {
        let Pair { quoted, real, .. } = *pairs.iter().max_by_key(|pair| pair.quoted.len())?;
        let shared = quoted.bytes().rev().zip(real.bytes().rev()).take_while(|(a, b)| a == b).count();
        let (remove, add) = (&quoted[..quoted.len() - shared], &real[..real.len() - shared]);
        let is_shifted = |pair: &Pair| {
            pair.quoted.strip_prefix(remove).is_some_and(|rest| pair.real.strip_prefix(add) == Some(rest))
        };
        let is_scaled = |pair: &Pair| pair.quoted.len() * real.len() == pair.real.len() * quoted.len();
        if pairs.iter().all(is_shifted) {
            Some(Self::Shift { remove, add })
        } else {
            (!quoted.is_empty() && !real.is_empty() && pairs.iter().all(is_scaled)).then_some(Self::Scale)
        }
    }

    fn apply(&self, given: &str, pairs: &[Pair]) -> Option<String> {
        if let Some(pair) = pairs.iter().find(|pair| pair.quoted == given) {
            return Some(pair.real.to_owned());
        }
        let Self::Shift { remove, add } = self else { return None };
        let fitted = format!("{add}{}", given.strip_prefix(remove)?);
        (!(fitted.contains(' ') && fitted.contains('\t'))).then_some(fitted)
    }
}

pub(super) fn indentation(line: &[u8]) -> &str {
    let length = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    str::from_utf8(&line[..length]).unwrap_or_default()
}

fn opens_block(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end().last(), Some(b':' | b'{' | b'(' | b'['))
}
