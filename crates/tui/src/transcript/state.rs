//! What the transcript holds, and how a cell is added to it.

use std::collections::HashMap;
use std::path::PathBuf;

use uncut_protocol::{OutputId, Unread};

use super::call::Call;
use super::cell::{self, inside};
use super::looks::Looks;
use crate::markdown::Stream;
use crate::outputs::Outputs;
use crate::text::{Line, paragraph};
use crate::theme::{self, BOLD, DIM};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Spacing {
    /// After an empty row.
    #[default]
    Apart,
    /// Next to another of its kind, and apart from the rest.
    Listed,
    Attached,
}

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    pub cwd: PathBuf,
    pub outputs: Outputs,
    pub(super) finished: Vec<Line>,
    last_spacing: Spacing,
    /// Cells that wait for the streaming message to end.
    deferred: Vec<(Vec<Line>, Spacing)>,
    pub(super) reply: Reply,
    pub(super) calls: Vec<Call>,
    /// Those since the last cell. They are printed ahead of the next.
    pub(super) looks: Looks,
    /// The model's latest message, as it wrote it.
    pub last_message: String,
    /// Why the call that ends next has failed.
    pub(super) error: Option<String>,
    pub(super) proposed_diff: Option<String>,
    /// The name and size of each document that came in pages.
    pub(super) documents: HashMap<OutputId, (String, u64)>,
    /// As of the latest turn's end. A warning comes again only if it has changed.
    pub(super) unread: Vec<Unread>,
    /// The plan's step in progress.
    pub(super) step: Option<String>,
}

/// The reply that is streaming, or else the latest one.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) stream: Option<Stream>,
    /// Some of the stream's rows are printed.
    pub(super) begun: bool,
    pub(super) thinking: String,
    /// What has streamed of the latest reply. Its whole parts follow, and must not be printed again.
    pub(super) streamed: String,
    pub(super) ended: bool,
}

impl Reply {
    pub fn is_streaming(&self) -> bool {
        self.stream.is_some()
    }

    pub fn is_thinking(&self) -> bool {
        !self.thinking.is_empty()
    }
}

impl Transcript {
    pub fn new(width: usize) -> Self {
        let title =
            Line::new("uncut", BOLD).with(concat!(" ", env!("CARGO_PKG_VERSION"), " · /help lists the keys"), DIM);
        Self { width, cwd: std::env::current_dir().unwrap_or_default(), finished: title.wrap(width), ..Self::default() }
    }

    pub fn said(&mut self, text: &str, images: usize) {
        let mut rows = paragraph(text, BOLD, inside(self.width));
        if images > 0 {
            rows.push(Line::new(format!("with {images} image{}", if images == 1 { "" } else { "s" }), DIM));
        }
        self.print(cell::marked("›", theme::SELECTED, rows));
    }

    pub fn titled(&mut self, title: &str, rows: Vec<Line>) {
        self.print(cell::marked("•", theme::ACCENT, [paragraph(title, BOLD, inside(self.width)), rows].concat()));
    }

    pub fn notice(&mut self, text: &str) {
        self.print_spaced(cell::note("·", text, DIM, self.width), Spacing::Listed);
    }

    pub fn warn(&mut self, text: &str) {
        self.print(cell::note("!", text, theme::WARNING, self.width));
    }

    pub fn fail(&mut self, text: &str) {
        self.print(cell::note("✗", text, theme::BAD, self.width));
    }

    pub(super) fn print(&mut self, rows: Vec<Line>) {
        self.print_spaced(rows, Spacing::Apart);
    }

    pub(super) fn print_spaced(&mut self, rows: Vec<Line>, spacing: Spacing) {
        if self.reply.is_streaming() { self.deferred.push((rows, spacing)) } else { self.append(rows, spacing) }
    }

    pub(super) fn print_deferred(&mut self) {
        for (rows, spacing) in std::mem::take(&mut self.deferred) {
            self.append(rows, spacing);
        }
    }

    pub(super) fn print_looks(&mut self) {
        let rows = std::mem::take(&mut self.looks).rows(self.width);
        let spacing = if rows.len() == 1 { Spacing::Listed } else { Spacing::Apart };
        self.append(rows, spacing);
    }

    pub(super) fn append(&mut self, rows: Vec<Line>, spacing: Spacing) {
        if rows.is_empty() {
            return;
        }
        self.print_looks();
        if !matches!((self.last_spacing, spacing), (_, Spacing::Attached) | (Spacing::Listed, Spacing::Listed)) {
            self.finished.push(Line::default());
        }
        self.finished.extend(rows);
        self.last_spacing = spacing;
    }
}
