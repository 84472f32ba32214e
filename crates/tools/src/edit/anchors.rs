//! Finding the lines that a patch's anchors name.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;

use super::lines::{Lines, Tolerance};

pub(super) struct Anchors<'a> {
    lines: &'a Lines<'a>,
    /// The lines that hold each anchor which is a whole line nowhere in the file.
    partial: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Anchors<'a> {
    /// Reads the file once for all of them.
    pub fn new(lines: &'a Lines<'a>, anchors: impl Iterator<Item = &'a str>) -> Self {
        let mut parts: Vec<_> = anchors.filter(|anchor| whole(lines, anchor, 0).is_none()).map(str::trim).collect();
        parts.sort_unstable();
        parts.dedup();
        let mut places = vec![Vec::new(); parts.len()];
        if let Some(searcher) = (!parts.is_empty()).then(|| AhoCorasick::new(&parts).ok()).flatten() {
            for line in 0..lines.len() {
                for found in searcher.find_overlapping_iter(lines.text(line)) {
                    let places: &mut Vec<_> = &mut places[found.pattern()];
                    places.extend((places.last() != Some(&line)).then_some(line));
                }
            }
        }
        Self { lines, partial: parts.into_iter().zip(places).collect() }
    }

    /// The line after the last of `anchors`, or the one that is missing.
    pub fn pass<'b>(&self, anchors: &[&'b str], from: usize) -> Result<usize, &'b str> {
        anchors.iter().try_fold(from, |from, anchor| self.find(anchor, from).map(|line| line + 1).ok_or(*anchor))
    }

    /// The end of the block that is indented below a line. It looks no further than `limit`.
    pub fn block_end(&self, line: usize, limit: usize) -> usize {
        let depth = |line| self.lines.text(line).iter().position(|byte| !byte.is_ascii_whitespace());
        let own = depth(line);
        (line + 1..limit).find(|next| depth(*next).is_some_and(|other| Some(other) <= own)).unwrap_or(limit)
    }

    fn find(&self, anchor: &str, from: usize) -> Option<usize> {
        match self.partial.get(anchor.trim()) {
            Some(places) => places.get(places.partition_point(|line| *line < from)).copied(),
            None => whole(self.lines, anchor, from),
        }
    }
}

fn whole(lines: &Lines, anchor: &str, from: usize) -> Option<usize> {
    Tolerance::ALL.iter().find_map(|tolerance| lines.find(&[anchor], from, *tolerance).next())
}
