//! Telling when a model has copied `read_file`'s line numbers along with the lines.
//!
//! A table's rows can also start with a number and a tab, so that alone proves nothing.

use std::collections::HashSet;
use std::path::Path;

use super::lines::Lines;
use crate::seen::SeenFiles;

pub(super) const ADVICE: &str =
    "The line number and the tab that read_file puts before each line are not part of the file. Leave them out.";

const TABLES: [&str; 2] = ["tab", "tsv"];
/// A new file with one of these extensions may be a table too.
const DATA: [&str; 9] = ["", "conll", "conllu", "csv", "dat", "data", "log", "out", "txt"];
/// How far earlier changes may have moved a line from its number.
const MAX_DRIFT: usize = 20;

/// The number at the start of `line`, and what follows its tab.
pub(super) fn split(line: &[u8]) -> Option<(usize, &[u8])> {
    let line = line.trim_ascii_start();
    let (digits, rest) = line.split_at(line.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let text = rest.strip_prefix(b"\t")?;
    Some((str::from_utf8(digits).ok()?.parse().ok()?, text))
}

/// The lines without their numbers, if at least half have one.
pub(super) fn stripped<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let text = |line: &'a str| split(line.as_bytes()).map(|(_, text)| &line[line.len() - text.len()..]);
    let count = lines.iter().filter(|line| text(line).is_some()).count();
    (count > 0 && count * 2 >= lines.len()).then(|| lines.iter().map(|line| text(line).unwrap_or(line)).collect())
}

/// Fails if the change from `before` to `after` would write line numbers into the file.
pub(super) fn check(path: &Path, before: &[u8], after: &[u8], seen: &SeenFiles) -> Result<(), String> {
    if !after.split(|byte| *byte == b'\n').any(|line| split(line).is_some()) {
        return Ok(());
    }
    let (before, after) = (Lines::new(before), Lines::new(after));
    let old: HashSet<_> = (0..before.len()).map(|line| before.text(line)).collect();
    let is_added = |line: &usize| !after.text(*line).trim_ascii().is_empty() && !old.contains(after.text(*line));
    let added: Vec<_> = (0..after.len()).filter(is_added).collect();
    let numbered: Vec<_> = added.iter().filter_map(|line| Some((line + 1, split(after.text(*line))?))).collect();
    let Some((first, _)) = numbered.first() else { return Ok(()) };

    let is_quoted_from = |file: &Lines| {
        let is_quote = |number: usize, text: &[u8]| (1..=file.len()).contains(&number) && file.text(number - 1) == text;
        let with_text = numbered.iter().filter(|(_, (_, text))| !text.is_empty());
        let quotes = with_text.clone().filter(|(_, (number, text))| is_quote(*number, text)).count();
        quotes > 0 && quotes * 2 >= with_text.count()
    };
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_one_of = |extensions: &[&str]| extensions.iter().any(|known| extension == *known);
    let may_be_table = old.iter().any(|line| split(line).is_some()) || (old.is_empty() && is_one_of(&DATA));
    let follows_the_lines = numbered.len() * 2 >= added.len()
        && numbered.iter().any(|(line, (number, _))| line.abs_diff(*number) <= MAX_DRIFT);

    let is_copied = is_quoted_from(&before)
        || (!is_one_of(&TABLES)
            && ((follows_the_lines && !may_be_table) || seen.copies().any(|copy| is_quoted_from(&Lines::new(&copy)))));
    if is_copied {
        return Err(format!(
            "line {first} would start with a line number. {ADVICE} If the file should hold such numbers, write it with a command."
        ));
    }
    Ok(())
}
