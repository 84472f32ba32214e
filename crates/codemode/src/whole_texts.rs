//! Telling whether a script printed all of a text, or only a part.

use std::collections::{BTreeSet, HashMap};

use xxhash_rust::xxh3::xxh3_64;

const START_BYTES: usize = 16;
/// In text that repeats itself, every place looks like a start.
const MAX_COMPARED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct WholeTexts {
    /// The index, length and hash of each text, by its first bytes.
    by_start: HashMap<[u8; START_BYTES], Vec<(usize, usize, u64)>>,
    /// Those that are too short to have a start.
    short: Vec<(usize, Vec<u8>)>,
}

impl WholeTexts {
    pub fn add(&mut self, index: usize, text: Vec<u8>) {
        match text.first_chunk() {
            Some(start) => self.by_start.entry(*start).or_default().push((index, text.len(), xxh3_64(&text))),
            None if text.is_empty() => {}
            None => self.short.push((index, text)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty() && self.short.is_empty()
    }

    /// The indices of the texts that `printed` holds whole. A short one counts only if it is all that was printed.
    pub fn found_in(&self, printed: &[u8]) -> BTreeSet<usize> {
        let short = self.short.iter().filter(|(_, text)| text == printed);
        let (mut found, mut compared): (BTreeSet<_>, _) = (short.map(|(index, _)| *index).collect(), 0);
        for (at, start) in printed.windows(START_BYTES).enumerate() {
            for &(index, len, hash) in self.by_start.get(start).into_iter().flatten() {
                let Some(text) = printed.get(at..at + len) else { continue };
                if compared < MAX_COMPARED_BYTES && !found.contains(&index) {
                    compared += len;
                    if xxh3_64(text) == hash {
                        found.insert(index);
                    }
                }
            }
        }
        found
    }
}
