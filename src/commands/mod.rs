//! One module for each command, with its arguments.

pub mod acp;
pub mod attach;
pub mod audit;
pub mod doctor;
pub mod eval;
pub mod exec;
pub mod first_run;
mod images;
pub mod import;
pub mod interactive;
pub mod interface;
pub mod login;
pub mod manual;
pub mod mcp;
pub mod models;
pub mod replay;
mod runner;
pub mod sandbox;
pub mod sessions;
pub mod undo;
pub mod worktrees;
