//! Which mechanisms of confinement a machine has, and what they cannot enforce.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Policy;

/// Landlock can keep signals inside the sandbox from this version on.
const LANDLOCK_WITH_SCOPES: i32 = 6;
const LANDLOCK_WITH_TRUNCATE: i32 = 3;
const LANDLOCK_WITH_RENAME: i32 = 2;
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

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
        if self.seatbelt || !policy.confined {
            return Vec::new();
        }
        let has_scopes = self.landlock >= LANDLOCK_WITH_SCOPES;
        if self.namespaces {
            let gap =
                "with `network_access`, commands can reach abstract Unix sockets, such as X11's. Use `network.allow`";
            return Vec::from_iter((policy.network && !has_scopes).then(|| gap.to_owned()));
        }
        let fixed = [
            (!policy.network, "commands have no network and no loopback, whatever `network.allow` lists"),
            (
                !policy.writable.is_empty(),
                "changes to git's hooks and config and to .uncut are taken back, not refused",
            ),
            (true, "commands have no Unix sockets, and can change the modes and times of any file they own"),
            (!has_scopes, "commands can signal your other processes"),
            (self.landlock < LANDLOCK_WITH_TRUNCATE, "commands can empty any file they own"),
            (self.landlock < LANDLOCK_WITH_RENAME, "commands cannot move a file between folders, so most builds fail"),
        ];
        let fixed = fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.to_owned());
        fixed.chain(self.exposed(policy).iter().map(|name| format!("{name} is not hidden from commands"))).collect()
    }

    /// The hidden paths and globs that commands could read all the same. Landlock cannot hide a part of a writable folder.
    pub fn exposed(self, policy: &Policy) -> Vec<String> {
        if self.seatbelt || self.namespaces {
            return Vec::new();
        }
        let paths = policy.hidden.iter().filter(|path| policy.is_in_writable_folder(path) && path.exists());
        let overlaps = |folder: &Path| {
            policy.is_in_writable_folder(folder) || policy.writable.iter().any(|root| root.starts_with(folder))
        };
        let patterns = policy.hidden_patterns.iter().filter(|pattern| overlaps(pattern.folder()));
        paths.map(|path| path.display().to_string()).chain(patterns.map(ToString::to_string)).collect()
    }

    /// Whether it is AppArmor that withholds namespaces, as on Ubuntu from 24.04.
    pub fn needs_apparmor_profile(self) -> bool {
        !self.namespaces && std::fs::read(APPARMOR_SWITCH).is_ok_and(|value| value.starts_with(b"1"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_old_kernel_lacks_is_named() {
        let gaps = |landlock, namespaces, network| {
            Host { landlock, namespaces, seatbelt: false }
                .gaps(&Policy { confined: true, network, ..Policy::default() })
                .concat()
        };
        assert!(
            gaps(1, false, false).contains("between folders") && !gaps(2, false, false).contains("between folders")
        );
        assert!(gaps(5, true, true).contains("abstract"));
        assert_eq!([gaps(6, true, true), gaps(5, true, false)], ["", ""]);
    }
}
