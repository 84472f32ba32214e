//! The notes that say which lines of a file an output holds.

use uncut_protocol::{FileRead, FileSpan};

use super::notice::push_line;
use crate::Ranges;
use crate::short_line::one_short_line;

const MAX_NOTES: usize = 64;

/// Adds a line for each read that left out part of its file. `is_paged` means that `text` is a first page.
pub(super) fn add_notes(text: &mut String, reads: &[FileRead], is_paged: bool) {
    let lead = if is_paged { "Asked for " } else { "" };
    let mut partial = reads.iter().filter(|read| needs_note(read, reads));
    let mut notes: Vec<_> = partial.by_ref().take(MAX_NOTES).map(|read| format!("[{lead}{}]", note(read))).collect();
    notes.dedup();
    if let more @ 1.. = partial.count() {
        notes.push(format!("[{more} more reads left out part of their file.]"));
    }
    if notes.is_empty() {
        return;
    }
    // A page's first line says that it is incomplete, and its last names the next call.
    match text.find('\n').filter(|_| is_paged) {
        Some(first_end) => text.insert_str(first_end, &format!("\n{}", notes.join("\n"))),
        None => push_line(text, &notes.join("\n")),
    }
}

fn needs_note(read: &FileRead, all: &[FileRead]) -> bool {
    let of_same_text = all.iter().filter(|other| other.path == read.path && other.version == read.version);
    let shown: Ranges = of_same_text.flat_map(|other| &other.spans).map(|span| span.bytes.clone()).collect();
    shown.bytes() < read.total_bytes && (shown.is_empty() || !read.spans.is_empty())
}

fn note(read: &FileRead) -> String {
    let (name, bytes) = (one_short_line(&read.name), read.total_bytes);
    let Some(total) = read.total_lines else { return format!("{name}: part of {bytes} bytes") };
    if let [FileSpan { bytes: shown, lines: None }] = &read.spans[..] {
        return format!("{name}: bytes {}-{} of {bytes}, in a file of {total} lines", shown.start, shown.end);
    }
    let lines = read.spans.iter().filter_map(|span| span.lines.as_ref());
    let ranges: Vec<_> = lines.map(|lines| format!("{}-{}", lines.start(), lines.end())).collect();
    if ranges.is_empty() {
        return format!("{name}: the whole file has {total} lines");
    }
    format!("{name}: lines {} of {total}", ranges.join(", "))
}
