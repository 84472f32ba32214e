//! A session: its append-only log, its stored outputs, the gate and the unread ledger.
//!
//! This crate touches the session's own folder, and a reserve of disk space beside it. [`Session`] is the one writer;
//! [`State`] is what the log adds up to, and each request is derived from it.

mod archive;
mod entry;
mod error;
mod facts;
mod gate;
mod history_item;
mod inherited;
mod interrupt;
mod ledger;
mod listing;
mod log;
mod meter;
mod ranges;
mod reader;
mod recall;
mod section;
mod session;
mod short_line;
mod showing;
mod space;
mod state;
mod store;

pub use archive::{JOURNAL_FILE, compress, delete, is_in_use, stored_output};
pub use entry::{
    AsidePurpose, BreakCause, Changes, Compaction, CompactionCause, Entry, FORMAT_VERSION, Header, NoteKind, Record,
    Rewind, SummaryRequest,
};
pub use error::Error;
pub use gate::digest::signs::failure_line;
pub use gate::{OutputLimits, describe_read_output, output_token_limit, read_output_spec};
pub use ledger::{FileCopy, names_file};
pub use listing::{Listing, list, project_cwd};
pub use ranges::Ranges;
pub use reader::{Records, records, records_in, state};
pub use recall::{Recall, describe_search_history, search_history_spec};
pub use section::{Section, role_name_in};
pub use session::compact::{Keep, Summary};
pub use session::results::PIPED_INPUT;
pub use session::rewind::{Turn, turns};
pub use session::set_aside::SetAside;
pub use session::spawn::{child_folder, parent_id};
pub use session::{Limits, Session};
pub use showing::Showing;
pub use space::make_room;
pub use state::State;
pub use state::contents::ContextPart;
pub use store::{NOTES_FOLDER, Store};
