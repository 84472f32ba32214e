//! Writing to stdout and stderr.

pub mod atif;
mod collab;
pub mod difference;
pub mod export;
pub mod json;
pub mod local;
mod progress;
mod receipt;
pub mod report;
mod stderr;
pub mod table;
pub mod terminal;
pub mod transcript;
mod worker;
