//! What agents never read, and what it cost, from uncut's session logs and Codex's.
//!
//! [`read`] turns one log into a [`Session`], and a [`Report`] sums sessions. Nothing here writes to a log.

mod advice;
mod codex;
mod counts;
mod cut;
mod html;
mod label;
mod own;
mod prices;
mod report;
mod scan;
mod session;
mod tree;

pub use advice::Advice;
pub use counts::Counts;
pub use cut::{Cut, Limit, Rest};
pub use html::page;
pub use own::read_with_history;
pub use prices::Prices;
pub use report::{Comparison, Report, Source, Tally, Totals};
pub use scan::{Filter, find, read, scan};
pub use session::{Agent, CacheBreak, Output, Request, Session};
pub use tree::Branch;
