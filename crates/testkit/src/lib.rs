//! What tests need to run uncut for real: a scripted provider on loopback, and a sealed home and project.
//!
//! ```no_run
//! use uncut_testkit::{World, say, shell};
//!
//! let world = World::new("target/debug/uncut", "target/tmp");
//! world.write("notes.txt", "hello\n");
//! let run = world.exec([shell("cat notes.txt"), say("It greets you.")]).ok();
//! assert!(run.last().result().contains("hello"));
//! assert_eq!(run.stdout, "It greets you.\n");
//! ```

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod checks;
mod http;
mod network;
mod provider;
mod record;
mod request;
mod run;
mod script;
mod server;
mod site;
mod socket;
mod terminal;
mod wire;
mod world;

pub use checks::{assert_extends, assert_generated_section, assert_has, assert_in_order, assert_lacks, wait_until};
pub use http::{Connection, Incoming};
pub use network::{PROXIED_HOST, Proxy, TlsFront};
pub use provider::Provider;
pub use request::{Item, Request, SocketMessage};
pub use run::{Invocation, Run, Running, Signal};
pub use script::{
    Hold, Reply, Script, Usage, call, call_raw, compaction, freeform, http_error, say, search, shell, think,
};
pub use server::Sockets;
pub use site::Site;
pub use terminal::Terminal;
pub use wire::{AnthropicWire, ChatWire, OllamaWire, ResponsesWire, Wire};
pub use world::{API_KEY, World};
