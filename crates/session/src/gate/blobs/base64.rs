//! Base64 on one line, wrapped at a fixed width, or in a JSON string with escapes.

use std::ops::Range;

/// Keys, tokens and most certificates are shorter, and may have to be copied.
const MIN_BYTES: u64 = 2048;
/// No encoder wraps at fewer characters.
const MIN_WIDTH: usize = 60;

#[derive(Default)]
pub(super) struct Finder {
    pub found: Vec<Range<u64>>,
    run: Option<Run>,
}

#[derive(Default)]
struct Run {
    range: Range<u64>,
    /// The length of its last word.
    width: usize,
    /// What came after that word.
    gap: Gap,
    capitals: u64,
    small_letters: u64,
    digits: u64,
}

#[derive(Default, PartialEq)]
enum Gap {
    #[default]
    None,
    Backslash,
    Blank,
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

impl Finder {
    /// A piece `is_cut` if its line may go on in the next.
    pub fn push(&mut self, piece: &[u8], offset: u64, is_cut: bool) {
        // A short line can start a blob only with its last word, which settles most lines in a few bytes.
        let is_short = self.run.is_none() && (piece.len() as u64) < MIN_BYTES;
        if is_short && piece.trim_ascii_end().iter().rev().take_while(|byte| is_base64(byte)).count() < MIN_WIDTH {
            return;
        }
        let mut at = offset;
        for chunk in piece.chunk_by(|a, b| is_base64(a) == is_base64(b)) {
            if chunk.first().is_some_and(is_base64) {
                let may_go_on = is_cut && at + chunk.len() as u64 == offset + piece.len() as u64;
                self.push_word(chunk, at, may_go_on);
            } else if let Some(run) = &mut self.run {
                match chunk {
                    b"\\" if run.gap == Gap::None => run.gap = Gap::Backslash,
                    _ if chunk.trim_ascii().is_empty() => run.gap = Gap::Blank,
                    _ => self.end_run(),
                }
            }
            at += chunk.len() as u64;
        }
    }

    /// A word at the end of a piece `may_go_on` in the next, so its length says nothing.
    fn push_word(&mut self, word: &[u8], at: u64, may_go_on: bool) {
        if !self.run.as_ref().is_some_and(|run| may_go_on || run.goes_on_with(word)) {
            self.end_run();
            if word.len() < MIN_WIDTH {
                return;
            }
        }
        let run = self.run.get_or_insert_with(|| Run { range: at..at, ..Run::default() });
        run.width = word.len() + if run.gap == Gap::None { run.width } else { 0 };
        (run.range.end, run.gap) = (at + word.len() as u64, Gap::None);
        for byte in word {
            run.capitals += u64::from(byte.is_ascii_uppercase());
            run.small_letters += u64::from(byte.is_ascii_lowercase());
            run.digits += u64::from(byte.is_ascii_digit());
        }
    }

    /// Hashes, long numbers, gene sequences and rules of dashes use its characters too, but not this mix of them.
    pub fn is_in_blob(&self) -> bool {
        self.run.as_ref().is_some_and(|run| {
            let len = run.range.end - run.range.start;
            len >= MIN_BYTES && run.capitals * 5 > len && run.small_letters * 25 > len && run.digits > 0
        })
    }

    pub fn finish(mut self) -> Vec<Range<u64>> {
        self.end_run();
        self.found
    }

    fn end_run(&mut self) {
        let is_blob = self.is_in_blob();
        if let Some(run) = self.run.take().filter(|_| is_blob) {
            self.found.push(run.range);
        }
    }
}

impl Run {
    /// A last, shorter line is left out, since it could be a word that follows the blob.
    fn goes_on_with(&self, word: &[u8]) -> bool {
        match self.gap {
            Gap::None => true,
            // `\/`, `\r`, or `\n` and the next line.
            Gap::Backslash => word.starts_with(b"/") || word == b"r" || word.len() > MIN_WIDTH,
            Gap::Blank => word.len() == self.width && word.len().is_multiple_of(4),
        }
    }
}
