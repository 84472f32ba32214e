//! The complete agent: the one driver that turns a [`Config`](uncut_config::Config) into a running session.
//!
//! Call [`start`] for a [`SessionHandle`]. The terminal, `uncut exec`, an editor, a parent agent and a program that embeds
//! uncut are all clients of one: they send orders and subscribe to updates. This crate prints nothing, reads no stdin and
//! handles no signal.

pub mod about;
mod commands;
mod driver;
mod folder_instructions;
pub mod git;
mod goal;
mod handle;
mod hooks;
mod json_file;
mod launch;
pub mod live_check;
pub mod mcp;
pub mod model_choice;
pub mod models;
pub mod named;
mod options;
mod processes;
mod prompt;
pub mod remote;
pub mod review;
mod role;
pub mod sandbox;
mod schema;
pub mod sessions;
mod skills;
pub mod storage;
mod tail;
mod team;
pub mod undo;
mod updates;
mod web_fetch;
pub mod worktree;

pub use driver::start;
pub use handle::{Opened, SessionHandle};
pub use options::{Opening, SessionOptions};
pub use skills::listing as skill_listing;
pub use team::spent_below;
