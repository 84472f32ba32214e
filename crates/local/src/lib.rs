//! Models on the user's own machine: finding a server that runs, and setting up Ollama with a model.
//!
//! Nothing here prints or reads the terminal. Questions and progress go through an [`Operator`].

mod address;
mod api;
mod choose;
mod discover;
mod download;
mod error;
mod fetch;
mod fit;
mod hub;
mod import;
mod install;
mod job;
mod machine;
mod operator;
mod prepare;
mod serve;
mod template;
#[cfg(test)]
mod tests;

pub use choose::LocalModel;
pub use discover::{RunningModel, RunningServer, ServerKind};
pub use error::{Error, ErrorKind};
pub use fit::within_window;
pub use machine::Machine;
pub use operator::{Bytes, Consent, Operator};
pub use prepare::prepare_ollama;
