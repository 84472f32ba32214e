//! Parts of a file for the model to see, numbered as `read_file` numbers them.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::Algorithm;
use uncut_text::secrets;

use super::lines::Lines;

const MAX_LINE_CHARACTERS: usize = 400;
/// Past it, more lines count as changed than were.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// How much of its result an edit shows.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub context_lines: usize,
    /// For all of its files together.
    pub max_lines: usize,
}

/// Each line starts with a newline.
pub(super) fn numbered(lines: &Lines, range: Range<usize>) -> String {
    let mut shown = String::new();
    for line in range.start..range.end.min(lines.len()) {
        let text = uncut_text::decode(lines.text(line));
        shown += &match text.char_indices().nth(MAX_LINE_CHARACTERS) {
            Some((cut, _)) => format!("\n{}\t{}[and {} more bytes]", line + 1, &text[..cut], text.len() - cut),
            None => format!("\n{}\t{text}", line + 1),
        };
    }
    shown
}

/// The changed parts of a file as they are now. The lines that it shows are taken off `size`.
pub(super) fn of_change(path: &Path, before: &[u8], after: &[u8], size: &mut Size) -> String {
    if size.max_lines == 0 {
        return String::new();
    }
    // Once it is cut out of the file, a part of a secret can no longer be recognised.
    let (before, after) = (secrets::mask(before), secrets::mask(after));
    let (before, after) = (Lines::new(&before), Lines::new(&after));
    let [old, new] = [&before, &after].map(|lines| (0..lines.len()).map(|line| lines.text(line)).collect::<Vec<_>>());
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIME));
    let mut shown = String::new();
    for group in similar::group_diff_ops(operations, size.context_lines) {
        let Some((first, last)) = group.first().zip(group.last()) else { continue };
        let (start, end) = (first.new_range().start, last.new_range().end);
        let count = end.saturating_sub(start).min(size.max_lines);
        shown += &numbered(&after, start..start + count);
        size.max_lines -= count;
        if start + count < end {
            shown += &format!("\n[The rest, from line {}, is not shown.]", start + count + 1);
            break;
        }
    }
    if shown.is_empty() { shown } else { format!("{} now has:{shown}\n", path.display()) }
}
