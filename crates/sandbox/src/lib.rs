//! uncut's contact with the operating system on a model's behalf: commands and files.

mod activity;
mod child;
mod confine;
mod files;
pub mod git_config;
mod launch;
mod links;
mod listeners;
mod loopback;
mod pages;
mod path_bytes;
mod pattern;
mod policy;
mod relay;
mod spawner;
mod take_back;
mod tap;
mod warden;
mod warden_handle;
mod watch;

pub use activity::Activity;
pub use child::Child;
pub use confine::Host;
pub use files::{Access, Entry, Files, Location, is_writable, join};
pub use launch::Launch;
pub use links::real_path;
pub use listeners::host_listeners;
pub use loopback::Loopback;
pub use pages::unmap_program_pages;
pub use pattern::Pattern;
pub use policy::{Denied, Policy};
pub use spawner::{SpawnError, Spawner};
pub use take_back::take_back;
pub use tap::{StageEvent, Tap};
