//! Everything that the user or a project sets, read into checked values. Start with [`Config::load`].
//!
//! This crate reads the environment, uncut's home and the project's files. It prints nothing and starts nothing.

mod base_files;
pub mod certificates;
mod choices;
pub mod claude;
pub mod codex;
pub mod commands;
mod config;
mod config_file;
pub mod credentials;
pub mod environment;
mod error;
mod front_matter;
pub mod hidden;
pub mod hooks;
pub mod import;
pub mod input_file;
pub mod instructions;
mod keys;
mod layer;
mod load;
mod markdown_files;
mod misnamed;
pub mod network;
pub mod project_commands;
mod provider;
pub mod requirements;
mod restrictions;
pub mod roles;
pub mod rules;
pub mod save;
pub mod skills;
mod values;

pub use base_files::BaseFiles;
pub use choices::Choices;
pub use config::{Config, Role, RoleLimits};
pub use error::UsageError;
pub use load::{Flag, Overrides, warm_up};
pub use provider::{Key, Provider};
pub use values::{CacheTtl, SandboxMode, Trust, Values};
