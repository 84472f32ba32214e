//! Somewhere for build tools to write their caches. The user's own stay untouched, since programs outside the
//! sandbox run what is in them.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use uncut_sandbox::{Host, Policy, real_path};

use super::variables::Variables;

struct Cache {
    /// Under the user's home.
    place: &'static str,
    /// What moves it: a variable, or a Java option for Maven.
    setting: &'static str,
    /// If it is missing, it is made only in the home, and where one of these programs is.
    programs: &'static [&'static str],
    /// A tool that finds it read-only can still build from it.
    works_read_only: bool,
}

const MAVEN: &str = "-Dmaven.repo.local";
const GRADLE: &str = "GRADLE_USER_HOME";
const PNPM: &str = "npm_config_store_dir";
const CACHES: [Cache; 8] = [
    Cache { place: ".cargo", setting: "CARGO_HOME", programs: &["cargo"], works_read_only: true },
    // Beside the modules, Go keeps what it knows of their checksums.
    Cache { place: "go/pkg", setting: "GOPATH", programs: &["go"], works_read_only: true },
    Cache { place: "", setting: "GOMODCACHE", programs: &["go"], works_read_only: true },
    Cache { place: ".gradle", setting: GRADLE, programs: &["gradle", "gradlew"], works_read_only: false },
    Cache { place: ".m2", setting: MAVEN, programs: &["mvn", "mvnw"], works_read_only: true },
    Cache { place: ".cache", setting: "XDG_CACHE_HOME", programs: &["sh"], works_read_only: false },
    Cache { place: ".npm", setting: "npm_config_cache", programs: &["npm"], works_read_only: false },
    Cache { place: ".local/share/pnpm/store", setting: PNPM, programs: &["pnpm"], works_read_only: false },
];

/// What cargo and Gradle keep beside their caches. Without these they would not use the user's mirrors.
const SETTINGS: [&str; 6] = ["config", "config.toml", "gradle.properties", "init.d", "init.gradle", "init.gradle.kts"];

/// Layers the caches that it can, and leads tools to substitutes for the others.
pub fn provide(policy: &mut Policy, host: Host, variables: &mut Variables) {
    if policy.writable.is_empty() {
        // Shells and compilers need temporary files even to read.
        if host.namespaces {
            variables.set("TMPDIR", "/dev/shm");
        }
        return;
    }
    let (substitutes, home) = (substitutes(policy), std::env::home_dir().and_then(|home| real_path(&home).ok()));
    for cache in &CACHES {
        let Some(folder) = cache.usual_folder(variables) else { continue };
        let exists = folder.exists();
        if policy.check(&folder, true).is_ok()
            || (exists && cache.works_read_only && !policy.network && !host.namespaces)
        {
            continue;
        }
        let is_in_home = home.as_ref().is_some_and(|home| folder.starts_with(home));
        if host.namespaces && (exists || (is_in_home && cache.is_used(policy, variables))) {
            // pnpm would find that it cannot link from there, and start another store in the project.
            if cache.setting == PNPM {
                cache.lead_to(&folder, variables);
            }
            policy.caches.push(folder);
        } else if let Some(substitutes) = &substitutes {
            let name = cache.setting.trim_start_matches("-D");
            // If this fails, the tool's own complaint says more than a warning at every start would.
            let _ = link_settings(&folder, substitutes, name);
            cache.lead_to(&substitutes.join(name), variables);
        }
    }
    // Go takes no notice of XDG_CACHE_HOME on macOS.
    if let Some(substitutes) = substitutes.filter(|_| host.seatbelt || variables.get("GOCACHE").is_some()) {
        variables.set("GOCACHE", substitutes.join("GOCACHE"));
    }
}

impl Cache {
    fn usual_folder(&self, variables: &Variables) -> Option<PathBuf> {
        let named = variables.get(self.setting).and_then(|paths| std::env::split_paths(paths).next());
        let named = named.map(|folder| if self.setting == "GOPATH" { folder.join("pkg") } else { folder });
        let home = || if [MAVEN, GRADLE].contains(&self.setting) { javas_home() } else { std::env::home_dir() };
        let in_home = || Some(home()?.join(self.place)).filter(|_| !self.place.is_empty());
        real_path(&named.filter(|folder| folder.is_absolute()).or_else(in_home)?).ok()
    }

    fn is_used(&self, policy: &Policy, variables: &Variables) -> bool {
        let on_path = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
        let mut folders = policy.writable.iter().cloned().chain(on_path);
        folders.any(|folder| self.programs.iter().any(|program| folder.join(program).exists()))
    }

    fn lead_to(&self, folder: &Path, variables: &mut Variables) {
        match self.setting {
            MAVEN => variables.append("MAVEN_OPTS", &format!("{MAVEN}={}", folder.display())),
            PNPM => variables.added.extend([PNPM, "pnpm_config_store_dir"].map(|name| (name.into(), folder.into()))),
            variable => variables.set(variable, folder),
        }
    }
}

/// Commands can write in `substitutes`, so no link in it is followed.
fn link_settings(original: &Path, substitutes: &Path, name: &str) -> rustix::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    for setting in SETTINGS.into_iter().filter(|setting| original.join(setting).exists()) {
        let parent = rustix::fs::open(substitutes, flags, Mode::empty())?;
        let _ = rustix::fs::mkdirat(&parent, name, Mode::RWXU);
        let folder = rustix::fs::openat(&parent, name, flags, Mode::empty())?;
        let (target, current) = (original.join(setting), rustix::fs::readlinkat(&folder, setting, Vec::new()));
        if !current.is_ok_and(|current| current.as_bytes() == target.as_os_str().as_encoded_bytes()) {
            let _ = rustix::fs::unlinkat(&folder, setting, AtFlags::empty());
            rustix::fs::symlinkat(target, &folder, setting)?;
        }
    }
    Ok(())
}

/// Java goes by the user's account and not by `HOME`, and in a container the two often differ.
fn javas_home() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(&user));
    account.and_then(|line| line.split(':').nth(5)).map(PathBuf::from).or_else(std::env::home_dir)
}

/// A private folder in the temporary one, unless another user got to its name first.
fn substitutes(policy: &Policy) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().canonicalize().ok()?.join(format!("uncut-caches-{user}"));
    policy.check(&folder, true).ok()?;
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user).then_some(folder)
}
