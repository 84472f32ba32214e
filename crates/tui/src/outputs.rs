//! All that the pager can open, and which bytes of it the model has seen.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use uncut_protocol::OutputId;

const MAX_TITLE_COLUMNS: usize = 200;

#[derive(Default)]
pub struct Outputs {
    pub folder: PathBuf,
    pub entries: Vec<Entry>,
    /// Sorted, and with a gap between each two.
    seen: HashMap<OutputId, Vec<Range<u64>>>,
}

pub struct Entry {
    pub title: String,
    pub content: Content,
}

pub enum Content {
    Stored(OutputId),
    Text(Arc<str>),
    Diff(Arc<str>),
}

impl Outputs {
    pub fn add(&mut self, title: &str, content: Content) {
        self.entries.push(Entry { title: uncut_text::first_line(title, MAX_TITLE_COLUMNS), content });
    }

    pub fn path(&self, output: OutputId) -> PathBuf {
        self.folder.join(output.to_string())
    }

    pub fn mark_seen(&mut self, output: OutputId, ranges: Vec<Range<u64>>) {
        let seen = self.seen.entry(output).or_default();
        seen.extend(ranges);
        seen.sort_by_key(|range| range.start);
        seen.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
    }

    /// How many of these bytes the model has seen.
    pub fn seen(&self, output: OutputId, within: Range<u64>) -> u64 {
        let overlap = |range: &Range<u64>| range.end.min(within.end).saturating_sub(range.start.max(within.start));
        self.seen.get(&output).into_iter().flatten().map(overlap).sum()
    }

    /// The first place after `offset` where the seen part begins or ends.
    pub fn next_edge(&self, output: OutputId, offset: u64) -> Option<u64> {
        self.seen.get(&output)?.iter().flat_map(|range| [range.start, range.end]).find(|&edge| edge > offset)
    }
}
