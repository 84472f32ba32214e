//! Clients in other processes. A running session has a socket for orders and live updates, and a journal of the updates
//! so far, so a late or slow client holds nobody up.

mod address;
mod client;
mod connection;
mod journal;
mod message;
mod publisher;
mod terminal;

pub use self::client::{Client, Following, running};
pub use self::message::{Activity, Role, Summary};
pub use self::publisher::{Owner, Published, publish};
pub use self::terminal::TerminalLine;
