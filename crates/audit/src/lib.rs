//! What agents never read, and what it cost, from the session logs of uncut, Codex, Claude Code and pi.
//!
//! [`read`] turns one log into a [`Session`], and a [`Report`] sums sessions. Nothing here writes to a log.

mod advice;
mod chat;
mod claude;
mod codex;
mod counts;
mod cut;
mod expense;
mod fields;
mod findings;
mod format;
mod hidden_failures;
mod hole;
mod html;
mod label;
mod lines;
mod meter;
mod own;
mod partial_reads;
mod pattern;
mod pi;
mod prices;
mod report;
mod rereads;
mod scan;
mod session;
mod tool_output;
mod totals;
mod tree;

pub use advice::{Advice, Tip};
pub use counts::Counts;
pub use cut::{Cut, Limit, Rest};
pub use expense::{Expense, LARGE_RESULT_TOKENS};
pub use hidden_failures::HiddenFailure;
pub use html::page;
pub use own::read_with_history;
pub use partial_reads::PartialRead;
pub use prices::Prices;
pub use report::{Comparison, Report, Source, Tally};
pub use scan::{Filter, find, read, scan};
pub use session::{Agent, CacheBreak, Output, Request, Session};
pub use totals::Totals;
pub use tree::Branch;
