//! Collects the candidates for a digest in one pass. No part holds more than a few times what the digest has room for.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::signs::{self, Sign};
use crate::gate::tidy::Row;

/// How many rows around a failure are close to it, and how many are still its context.
const CLOSE_BEFORE: usize = 4;
const WIDER_BEFORE: usize = 14;
const CLOSE_AFTER: usize = 8;
const WIDER_AFTER: usize = 40;
/// A row with compared values counts as close at up to this distance, as in a long diff.
const DETAIL_BEFORE: usize = 60;
const DETAIL_AFTER: usize = 300;
const MAX_DETAILS: usize = 24;
/// The frames of a stack after these are the framework's.
const MAX_FRAMES: usize = 12;
/// How many lines of one shape are failures in their own right. The others are repeats.
const MAX_OF_A_SHAPE: usize = 3;
const MAX_SHAPES: usize = 50_000;
const MAX_SUMMARIES: usize = 10;
const LINE_NUMBER_BYTES: usize = 13;

pub(super) fn cost(row: &Row) -> usize {
    row.text.len() + LINE_NUMBER_BYTES
}

pub(super) struct Scan {
    pub room: usize,
    pub head: Vec<Rc<Row>>,
    head_bytes: usize,
    pub tail: VecDeque<Rc<Row>>,
    tail_bytes: usize,
    /// The last ones.
    pub summaries: VecDeque<Rc<Row>>,
    pub causes: Tier,
    pub failures: Tier,
    pub suspects: Tier,
    /// Thousands of lines that differ only in names and numbers must not crowd out the one that matters.
    pub repeats: Tier,
    shapes: HashMap<u64, usize>,
    /// How many rows were causes or failures.
    pub failure_count: usize,
}

impl Scan {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            head: Vec::new(),
            head_bytes: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            summaries: VecDeque::new(),
            causes: Tier::new(4 * room),
            failures: Tier::new(2 * room),
            suspects: Tier::new(room),
            repeats: Tier::new(room),
            shapes: HashMap::new(),
            failure_count: 0,
        }
    }

    pub fn push(&mut self, row: Row) {
        let row = Rc::new(row);
        for tier in [&mut self.causes, &mut self.failures, &mut self.suspects, &mut self.repeats] {
            tier.follow(&row);
        }
        if let Some(sign) = signs::sign(&row.text) {
            self.consider(&row, sign);
        }
        if self.head_bytes < self.room {
            self.head_bytes += cost(&row);
            self.head.push(row.clone());
        }
        self.tail_bytes += cost(&row);
        self.tail.push_back(row);
        while self.tail_bytes > self.room && self.tail.len() > 1 {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |row| cost(&row));
        }
    }

    fn consider(&mut self, row: &Rc<Row>, sign: Sign) {
        if sign == Sign::Summary {
            self.summaries.push_back(row.clone());
            if self.summaries.len() > MAX_SUMMARIES {
                self.summaries.pop_front();
            }
        }
        let is_failure = matches!(sign, Sign::Cause | Sign::Failure);
        self.failure_count += usize::from(is_failure);
        let earlier = self.count_shape(signs::shape(&row.text) ^ sign as u64);
        let tier = match (sign, earlier) {
            (Sign::Cause, ..MAX_OF_A_SHAPE) => &mut self.causes,
            (Sign::Failure | Sign::Summary, 0) => &mut self.failures,
            (Sign::Suspect, 0) => &mut self.suspects,
            _ if is_failure && !self.repeats.is_full() => &mut self.repeats,
            _ => return,
        };
        tier.add(row, earlier, &self.tail);
    }

    /// Counts a line of this shape, and returns how many came before it.
    fn count_shape(&mut self, shape: u64) -> usize {
        if self.shapes.len() == MAX_SHAPES {
            self.shapes.clear();
        }
        let count = self.shapes.entry(shape).or_default();
        *count += 1;
        *count - 1
    }
}

/// Failures of one rank: the first ones, and of the others the last.
pub(super) struct Tier {
    first: Vec<Failure>,
    first_bytes: usize,
    last: VecDeque<Failure>,
    last_bytes: usize,
    /// For each of the two.
    max_bytes: usize,
    /// The latest, which may still be taking the rows after it.
    latest: Option<Failure>,
}

impl Tier {
    fn new(max_bytes: usize) -> Self {
        Self { first: Vec::new(), first_bytes: 0, last: VecDeque::new(), last_bytes: 0, max_bytes, latest: None }
    }

    fn is_full(&self) -> bool {
        self.first_bytes >= self.max_bytes
    }

    fn follow(&mut self, row: &Rc<Row>) {
        if let Some(failure) = self.latest.as_mut().filter(|failure| failure.is_open) {
            failure.follow(row);
        }
    }

    fn add(&mut self, row: &Rc<Row>, earlier: usize, before: &VecDeque<Rc<Row>>) {
        // Looking no further back than the previous failure keeps the work linear.
        let previous = self.latest.as_ref().map(|failure| failure.row.range.start);
        let before = before.iter().rev().take_while(|row| Some(row.range.start) > previous);
        let Some(done) = self.latest.replace(Failure::new(row, earlier, before)) else { return };
        if !self.is_full() {
            self.first_bytes += done.bytes;
            self.first.push(done);
            return;
        }
        self.last_bytes += done.bytes;
        self.last.push_back(done);
        while self.last_bytes > self.max_bytes {
            self.last_bytes -= self.last.pop_front().map_or(0, |failure| failure.bytes);
        }
    }

    /// New shapes come first. Of those, the earliest and the latest take turns: a compiler's first error causes the
    /// others, while a program's last one is what ended it.
    pub fn best_first(&self) -> Vec<&Failure> {
        let all = self.first.iter().chain(&self.last).chain(&self.latest);
        let (mut new, mut again): (Vec<_>, Vec<_>) = all.partition(|failure| failure.earlier == 0);
        again.sort_by_key(|failure| failure.earlier);
        let (mut best, mut new) = (Vec::new(), new.drain(..));
        while let Some(earliest) = new.next() {
            best.push(earliest);
            best.extend(new.next_back());
        }
        best.extend(again);
        best
    }
}

pub(super) struct Failure {
    pub row: Rc<Row>,
    /// Its context, in the order in which to show it.
    pub close: Vec<Rc<Row>>,
    pub wider: Vec<Rc<Row>>,
    /// How many lines of its shape came before it.
    earlier: usize,
    bytes: usize,
    is_open: bool,
    rows_after: usize,
    frames_in_a_row: usize,
    details: usize,
}

impl Failure {
    /// `before` goes backwards from `row`.
    fn new<'a>(row: &Rc<Row>, earlier: usize, before: impl Iterator<Item = &'a Rc<Row>>) -> Self {
        let mut failure = Self {
            row: row.clone(),
            close: Vec::new(),
            wider: Vec::new(),
            earlier,
            bytes: cost(row),
            is_open: true,
            rows_after: 0,
            frames_in_a_row: 0,
            details: 0,
        };
        for (distance, row) in before.take(DETAIL_BEFORE).take_while(|row| !signs::is_passing(&row.text)).enumerate() {
            // These are the outermost frames of another stack.
            if signs::is_frame(&row.text) {
                break;
            }
            failure.keep(row, distance < CLOSE_BEFORE, distance < WIDER_BEFORE);
        }
        failure.details = 0;
        failure
    }

    fn follow(&mut self, row: &Rc<Row>) {
        if self.rows_after == DETAIL_AFTER || signs::is_passing(&row.text) {
            self.is_open = false;
            return;
        }
        self.frames_in_a_row = if signs::is_frame(&row.text) { self.frames_in_a_row + 1 } else { 0 };
        if self.frames_in_a_row <= MAX_FRAMES {
            self.keep(row, self.rows_after < CLOSE_AFTER, self.rows_after < WIDER_AFTER);
        }
        self.rows_after += 1;
    }

    fn keep(&mut self, row: &Rc<Row>, is_close: bool, is_wider: bool) {
        let is_detail = !is_close && self.details < MAX_DETAILS && signs::is_detail(&row.text);
        self.details += usize::from(is_detail);
        if is_close || is_detail {
            self.close.push(row.clone());
        } else if is_wider {
            self.wider.push(row.clone());
        } else {
            return;
        }
        self.bytes += cost(row);
    }
}
