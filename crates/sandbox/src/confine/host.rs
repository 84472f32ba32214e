//! Which mechanisms of confinement a machine has, and what they cannot enforce.

use serde::{Deserialize, Serialize};

use crate::Policy;

/// Landlock can keep signals inside the sandbox from this version on.
const LANDLOCK_WITH_SCOPES: i32 = 6;
const LANDLOCK_WITH_TRUNCATE: i32 = 3;

/// The mechanisms that this host allows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Host {
    /// The version of Landlock, or 0.
    pub landlock: i32,
    pub namespaces: bool,
    pub seatbelt: bool,
}

impl Host {
    pub fn can_confine(self) -> bool {
        self.landlock > 0 || self.namespaces || self.seatbelt
    }

    /// The parts of `policy` that this host cannot enforce.
    pub fn gaps(self, policy: &Policy) -> Vec<String> {
        if self.namespaces || self.seatbelt || !policy.confined {
            return Vec::new();
        }
        let exposed = policy.hidden.iter().filter(|path| policy.is_in_writable_folder(path) && path.exists());
        let fixed = [
            (!policy.writable.is_empty(), "git's hooks and config and the project's .uncut are watched, not read-only"),
            (!policy.network, "commands have no loopback"),
            (true, "commands have no Unix sockets, and can change the modes and times of any file they own"),
            (self.landlock < LANDLOCK_WITH_SCOPES, "commands can signal your other processes"),
            (self.landlock < LANDLOCK_WITH_TRUNCATE, "commands can empty any file they own"),
        ];
        let fixed = fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.to_owned());
        fixed.chain(exposed.map(|path| format!("{} is not hidden from commands", path.display()))).collect()
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.landlock, self.namespaces) {
            _ if self.seatbelt => write!(f, "Seatbelt"),
            (0, false) => write!(f, "no mechanism"),
            (0, true) => write!(f, "namespaces and seccomp"),
            (version, false) => write!(f, "Landlock {version} and seccomp"),
            (version, true) => write!(f, "namespaces, Landlock {version} and seccomp"),
        }
    }
}
