//! A session: its append-only log, its stored outputs, the gate and the unread ledger.
//!
//! This crate touches the session's own folder and nothing else. [`Session`] is the one writer;
//! [`State`] is what the log adds up to, and each request is derived from it.

mod archive;
mod entry;
mod error;
mod gate;
mod ledger;
mod listing;
mod log;
mod ranges;
mod reader;
mod recall;
mod session;
mod state;
mod store;

pub use archive::{compress, delete, stored_output};
use entry::Place;
pub use entry::{
    AsidePurpose, BreakCause, Changes, Compaction, CompactionCause, Entry, FORMAT_VERSION, Header, NoteKind, Record,
    Rewind, Section, Showing, SummaryRequest,
};
pub use error::Error;
pub use gate::{describe_read_output, output_token_limit, read_output_spec};
pub use listing::{Listing, list};
pub use ranges::Ranges;
pub use reader::{Records, records, records_in, state};
pub use recall::{Recall, describe_search_history, search_history_spec};
pub use session::{Keep, Limits, PIPED_INPUT, Session, SetAside, Summary, Turn, child_folder, parent_id};
pub use state::{Filler, State};
pub use store::Store;
