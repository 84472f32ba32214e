//! macOS: the policy as a Seatbelt profile, in which the last rule that matches wins.

use std::path::{Path, PathBuf};

use crate::Policy;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
; Not all of them, since kern.procargs2 gives the environment of the user's other processes.
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc"
    "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated"
    "vm.loadavg"))
; Java reads the processor's type by writing this.
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-read* user-preference-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.PowerManagement.control"
  "com.apple.cfprefsd.daemon" "com.apple.cfprefsd.agent") (local-name "com.apple.cfprefsd.agent"))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.trustd.agent" "com.apple.SecurityServer" "com.apple.networkd" "com.apple.ocspd" "com.apple.bsd.dirhelper"
  "com.apple.system.opendirectoryd.membership"))
"#;

fn profile(policy: &Policy) -> String {
    let filter = |kind: &str, path: &Path| {
        format!("({kind} \"{}\")", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
    };
    let rule = |action: &str, kind: &str, path: &Path| format!("({action} {})\n", filter(kind, path));
    let allowed = policy.writable.iter().map(|path| (path, "allow file-write*"));
    let mut writes: Vec<_> = allowed.chain(policy.protected.iter().map(|path| (path, "deny file-write*"))).collect();
    writes.sort_by_key(|(path, _)| path.components().count());

    let mut profile = format!("{BASE}{}", if policy.network { NETWORK } else { "" });
    profile.extend(writes.into_iter().map(|(path, action)| rule(action, "subpath", path)));
    let hidden = policy.hidden_now();
    for path in &hidden {
        let shown: Vec<_> = policy.shown.iter().filter(|inner| inner.starts_with(path) && *inner != path).collect();
        let exceptions: String =
            shown.iter().map(|inner| format!(" (require-not {})", filter("subpath", inner))).collect();
        profile += &format!("(deny file-read* file-write* (require-all {}{exceptions}))\n", filter("subpath", path));
        // Programs look at each folder on the way to a file.
        for folder in shown.iter().flat_map(|inner| inner.ancestors().skip(1)).filter(|it| it.starts_with(path)) {
            profile += &rule("allow file-read-metadata", "literal", folder);
        }
    }
    // Renaming a folder would carry what is in it away from its rule.
    let above = policy.protected.iter().chain(&hidden).flat_map(|path| path.ancestors().skip(1));
    let pinned: std::collections::BTreeSet<PathBuf> =
        above.filter(|folder| policy.is_in_writable_folder(folder)).map(Path::to_owned).collect();
    profile.extend(pinned.iter().map(|folder| rule("deny file-write-unlink", "literal", folder)));
    profile
}

#[cfg(not(target_os = "linux"))]
pub use warden::Confinement;

#[cfg(not(target_os = "linux"))]
mod warden {
    use std::ffi::OsString;
    use std::io;
    use std::path::Path;

    use crate::{Host, Policy};

    const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

    pub struct Confinement(Option<String>);

    impl Confinement {
        pub fn probe() -> Host {
            Host { seatbelt: Path::new(SANDBOX_EXEC).exists(), ..Host::default() }
        }

        pub fn prepare(policy: Policy, _: Host) -> io::Result<Self> {
            Ok(Self(policy.confined.then(|| super::profile(&policy))))
        }

        pub fn refresh(&mut self) -> io::Result<()> {
            Ok(())
        }

        /// Returns the words to put ahead of each command.
        pub fn enter(self) -> io::Result<Vec<OsString>> {
            Ok(self.0.map_or(Vec::new(), |profile| vec![SANDBOX_EXEC.into(), "-p".into(), profile.into(), "--".into()]))
        }

        pub fn clean_up(self) {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_follows_the_policy() {
        let policy = Policy {
            confined: true,
            writable: vec![r#"/w/a "b\"#.into(), "/w/p".into()],
            protected: vec!["/w/p/.git/hooks".into()],
            hidden: vec!["/Users/u/.ssh".into()],
            shown: vec!["/Users/u/.ssh/config".into()],
            ..Policy::default()
        };
        let rules = r#"(allow file-write* (subpath "/w/a \"b\\"))
(allow file-write* (subpath "/w/p"))
(deny file-write* (subpath "/w/p/.git/hooks"))
(deny file-read* file-write* (require-all (subpath "/Users/u/.ssh") (require-not (subpath "/Users/u/.ssh/config"))))
(allow file-read-metadata (literal "/Users/u/.ssh"))
(deny file-write-unlink (literal "/w/p"))
(deny file-write-unlink (literal "/w/p/.git"))
"#;
        assert_eq!(profile(&policy), format!("{BASE}{rules}"));
        assert_eq!(profile(&Policy { network: true, ..policy }), format!("{BASE}{NETWORK}{rules}"));
    }
}
