//! A client for Model Context Protocol servers.
//!
//! No server's tool is ever among those that a request offers, so a request's prefix does not depend on what servers
//! do. [`Servers`] finds tools by name, and [`News`] tells the model of them by appending.

mod connection;
mod content;
mod credentials;
mod definition;
mod failure;
mod http;
mod login;
mod news;
mod resources;
mod search;
mod server;
mod servers;
mod settings;
mod stdio;
mod tool;

pub use credentials::Credentials;
pub use login::Login;
pub use news::News;
pub use server::{State, Status};
pub use servers::Servers;
pub use settings::{ApprovalMode, OAuthSettings, Seconds, ServerSettings, Surroundings};

/// Stable between releases, since it names files and appears in logs.
fn fingerprint(text: &str) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 32)
}
