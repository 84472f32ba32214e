//! Bytes of any length, read a few pages at a time and never indexed.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use memchr::{memchr, memmem, memrchr};

/// A long line is broken at each multiple of this with no line break in the block before it.
/// That rule gives the same pieces from whichever side they are reached.
const BLOCK: u64 = 4096;
const SEARCH_CHUNK: u64 = 1 << 20;

pub enum Source {
    File(File),
    Text(Arc<str>),
}

impl Source {
    /// A file may still be growing.
    pub fn len(&self) -> u64 {
        match self {
            Self::File(file) => file.metadata().map_or(0, |metadata| metadata.len()),
            Self::Text(text) => text.len() as u64,
        }
    }

    pub fn read(&self, range: Range<u64>) -> Vec<u8> {
        let range = range.start..range.end.min(self.len());
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).map_or(Vec::new(), |()| bytes)
            }
            Self::Text(text) => {
                text.as_bytes().get(range.start as usize..range.end as usize).unwrap_or_default().into()
            }
        }
    }

    /// The line that holds this byte, with its line break, or a part of it if it is long.
    pub fn piece(&self, offset: u64) -> Range<u64> {
        let base = (offset / BLOCK).saturating_sub(2) * BLOCK;
        let bytes = self.read(base..base + 5 * BLOCK);
        let (at, block) = (((offset - base) as usize).min(bytes.len()), BLOCK as usize);
        let mut start = memrchr(b'\n', &bytes[..at]).map_or(0, |found| found + 1);
        let mut end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |found| at + found + 1);
        for edge in (block..end).step_by(block).filter(|&edge| memchr(b'\n', &bytes[edge - block..edge]).is_none()) {
            // Moves past the rest of a UTF-8 character.
            let edge = edge + bytes[edge..].iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
            if edge <= at { start = start.max(edge) } else { end = end.min(edge) }
        }
        base + start as u64..base + end as u64
    }

    /// The first match that starts at `from` or later.
    pub fn find(&self, needle: &str, from: u64) -> Option<u64> {
        let mut chunks = (from..self.len()).step_by(SEARCH_CHUNK as usize);
        chunks.find_map(|start| {
            let bytes = self.read(start..start + SEARCH_CHUNK + needle.len() as u64);
            memmem::find(&bytes, needle.as_bytes()).map(|at| start + at as u64)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_tile_the_text_from_either_side_and_split_no_character() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..30 {
            let mut line =
                || ["a", "é", "漢", "🙂"][random.usize(..4)].repeat([0, 9, 1365, 4096, 9000][random.usize(..5)]);
            let text = (0..6).map(|_| line()).collect::<Vec<_>>().join("\n");
            let (source, mut offset) = (Source::Text(text.as_str().into()), 0);
            while offset < source.len() {
                let piece = source.piece(offset);
                assert!(piece.start == offset && (1..=2 * BLOCK + 3).contains(&(piece.end - offset)));
                assert_eq!(source.piece(piece.end - 1), piece);
                assert!(text.is_char_boundary(piece.end as usize));
                offset = piece.end;
            }
        }
    }

    #[test]
    fn a_match_across_two_chunks_is_found() {
        let source = Source::Text(format!("{}needle", "x".repeat(SEARCH_CHUNK as usize - 3)).into());
        assert_eq!(source.find("needle", 0), Some(SEARCH_CHUNK - 3));
        assert_eq!(source.find("needle", SEARCH_CHUNK), None);
    }
}
