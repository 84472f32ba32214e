//! What uncut's home takes on the disk, and freeing it.

mod prune;
mod usage;

pub use prune::{Pruned, prune};
pub use usage::{DiskUsage, disk_usage};
