//! uncut's contact with the operating system on a model's behalf: commands and files.

mod activity;
mod child;
mod confine;
mod files;
mod launch;
mod pages;
mod policy;
mod relay;
mod spawner;
mod tap;
mod warden;
mod watch;

pub use activity::Activity;
pub use child::Child;
pub use confine::Host;
pub use files::{Access, Entry, Files, Location, is_writable, join, real_path};
pub use launch::Launch;
pub use pages::unmap_program_pages;
pub use policy::{Denied, Policy};
pub use spawner::{SpawnError, Spawner};
pub use tap::{StageEvent, Tap};
