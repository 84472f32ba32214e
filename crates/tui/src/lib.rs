//! The terminal interface. It sends orders to a host and shows the host's updates.
//!
//! A component turns a width into lines and a key into an action. Only `screen` writes to the terminal.

mod app;
mod approval;
mod clipboard;
mod composer;
mod event_loop;
mod keyboard;
mod live_list;
mod markdown;
mod options;
mod outputs;
mod pager;
mod picker;
mod screen;
mod status;
mod table;
mod terminal_writer;
mod text;
mod theme;
mod transcript;

use std::io;

use uncut_protocol::front_end::Link;

pub use crate::event_loop::Ending;
pub use crate::live_list::choose;
pub use crate::options::{Options, Pick};

/// Holds the terminal until the user leaves, and restores it. It blocks, so call it outside any async runtime.
pub fn run(link: Link, options: Options) -> io::Result<Ending> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(event_loop::run(link, options))
}
