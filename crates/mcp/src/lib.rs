//! A client for Model Context Protocol servers.
//!
//! No server's tool is ever among those that a request offers, so a request's prefix does not depend on what servers
//! do. [`Servers`] finds tools by name, and [`ServerNotices`] tells the model of them by appending.

mod connection;
mod content;
mod credentials;
mod definition;
mod elicitation;
mod failure;
mod fixed_tools;
mod http;
mod lines;
mod lock;
mod login;
mod mending;
mod notices;
mod oauth_http;
mod prompts;
mod resources;
mod search;
mod server;
mod servers;
mod settings;
mod stdio;
mod tool;

pub use credentials::Credentials;
pub use login::Login;
pub use notices::ServerNotices;
pub use server::{State, Status};
pub use servers::Servers;
pub use settings::{ApprovalMode, OAuthSettings, Seconds, ServerContext, ServerSettings};
