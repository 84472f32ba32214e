//! The interface's state, and what keys and the host's updates do to it. Nothing here touches the terminal.

mod attention;
mod commands;
mod keys;
mod layout;
mod questions;
mod state;
#[cfg(test)]
mod tests;
mod updates;

pub use state::{App, Effect};
