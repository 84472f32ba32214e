//! A run of reads and searches, which folds into one row. Ctrl-O still has each output.

use super::cell;
use crate::text::Line;
use crate::theme::{self, BOLD, DIM, PLAIN};

/// More than a row holds.
const MAX_SUBJECT_BYTES: usize = 1000;

#[derive(Default)]
pub struct Looks {
    count: usize,
    subjects: String,
    /// A call that stays alone keeps its own cell.
    first_cell: Vec<Line>,
}

impl Looks {
    pub fn add(&mut self, subject: &str, cell: Vec<Line>) {
        if self.count == 0 {
            self.first_cell = cell;
        }
        if self.subjects.len() < MAX_SUBJECT_BYTES {
            self.subjects += if self.count == 0 { "" } else { ", " };
            self.subjects += &subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)];
        }
        self.count += 1;
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        if self.count < 2 {
            return self.first_cell.clone();
        }
        let row =
            Line::new(format!("{} reads and searches", self.count), BOLD).with(" · ", DIM).with(&self.subjects, PLAIN);
        cell::marked("✓", theme::GOOD, vec![row.clip(cell::inside(width))])
    }
}
