//! Having the kernel enforce a policy.
//!
//! On Linux this is done once, to the warden, and every command inherits it. On macOS each command is wrapped.

mod host;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;

use std::sync::OnceLock;

pub use host::Host;
#[cfg(target_os = "linux")]
pub(crate) use linux::Confinement;
#[cfg(not(target_os = "linux"))]
pub(crate) use seatbelt::Confinement;

impl Host {
    /// Tries each mechanism, once a process.
    pub fn detect() -> Self {
        static HOST: OnceLock<Host> = OnceLock::new();
        *HOST.get_or_init(Confinement::probe)
    }
}
