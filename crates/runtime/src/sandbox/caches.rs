//! Somewhere for build tools to write their caches. The user's own stay untouched, since programs outside the
//! sandbox run what is in them.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use uncut_sandbox::{Host, Policy};

/// Each cache's variable, its place under the home, and whether a tool that finds it read-only can still build from it.
const CACHES: [(&str, &str, bool); 5] = [
    ("CARGO_HOME", ".cargo", true),
    ("GOMODCACHE", "go/pkg/mod", true),
    ("GRADLE_USER_HOME", ".gradle", false),
    ("XDG_CACHE_HOME", ".cache", false),
    ("npm_config_cache", ".npm", false),
];

/// Layers the caches that it can, and returns the variables that lead to substitutes for the others.
pub fn provide(policy: &mut Policy, host: Host) -> Vec<(OsString, OsString)> {
    if policy.writable.is_empty() {
        // Shells and compilers need temporary files even to read.
        return Vec::from_iter(host.namespaces.then(|| ("TMPDIR".into(), "/dev/shm".into())));
    }
    let (mut env, substitutes) = (Vec::new(), substitutes(policy));
    for (variable, place, works_read_only) in CACHES {
        let usual = std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(place)));
        match usual.and_then(|folder| folder.canonicalize().ok()) {
            Some(folder) if policy.check(&folder, true).is_ok() => {}
            Some(folder) if host.namespaces => policy.caches.push(folder),
            Some(_) if works_read_only && !policy.network => {}
            _ => env.extend(substitutes.iter().map(|folder| (variable.into(), folder.join(place).into()))),
        }
    }
    env
}

/// A private folder in the temporary one, unless another user got to its name first.
fn substitutes(policy: &Policy) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().canonicalize().ok()?.join(format!("uncut-caches-{user}"));
    policy.check(&folder, true).ok()?;
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user).then_some(folder)
}
