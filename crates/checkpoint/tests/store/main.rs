//! The store against real folders and real git.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod files;
mod git;
mod simulation;
mod transfer;
mod upkeep;
mod workspace;
