//! The one way that uncut runs git itself.
//!
//! Git runs outside the sandbox here, so it is kept from running what a command could have put in the repository. It gets
//! no provider's key, and works on the folder that it is given whatever the environment says. Each call blocks.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use uncut_config::{Config, environment};

/// With these, git would work on another repository than that of its folder.
pub const LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];
pub(crate) const MAX_OUTPUT_BYTES: u64 = 32 << 20;
const SETTINGS: [(&str, &str); 6] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("diff.autoRefreshIndex", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

#[derive(Debug, thiserror::Error)]
#[error("git printed over {} MiB", MAX_OUTPUT_BYTES >> 20)]
pub(crate) struct TooMuchOutput;

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
    settings: Vec<(OsString, OsString)>,
}

impl Git {
    pub fn new(config: &Config, folder: &Path) -> Self {
        let is_location = |name: &OsString| LOCATION_VARIABLES.iter().any(|location| name == location);
        let env = environment::without_keys(config).filter(|(name, _)| !is_location(name)).collect();
        Self {
            folder: folder.to_owned(),
            env,
            settings: SETTINGS.map(|(key, value)| (key.into(), value.into())).into(),
        }
    }

    /// Works at the root of the repository that `folder` is in, and writes nothing: no lock, no fetch and no filter.
    pub(crate) fn for_reading(config: &Config, folder: &Path) -> anyhow::Result<Self> {
        let mut git = Self::new(config, folder);
        git.env.extend([("GIT_OPTIONAL_LOCKS".into(), "0".into()), ("GIT_NO_LAZY_FETCH".into(), "1".into())]);
        let root = git.run(["rev-parse", "--show-toplevel"])?;
        git.folder = OsStr::from_bytes(root.strip_suffix(b"\n").unwrap_or(&root)).into();
        // A diff of the working tree would run each file through its filter.
        git.without_filters()
    }

    pub(crate) fn without_filters(mut self) -> anyhow::Result<Self> {
        let keys = self.run(["config", "--list", "--name-only", "-z"])?;
        for key in keys.split(|&byte| byte == 0).filter(|key| key.starts_with(b"filter.")) {
            self = self.with_setting(OsStr::from_bytes(key), "");
        }
        Ok(self)
    }

    /// Whether the filter of this name would run a program, had it not been switched off.
    pub(crate) fn has_filter(&self, name: &[u8]) -> bool {
        let start = [b"filter.", name, b"."].concat();
        self.settings.iter().any(|(key, _)| key.as_bytes().starts_with(&start))
    }

    /// With an index, git may read a file of the work tree in place of a stored one.
    pub(crate) fn without_index(mut self) -> Self {
        self.env.push(("GIT_INDEX_FILE".into(), "/nonexistent/index".into()));
        self
    }

    #[must_use]
    pub fn with_setting(mut self, key: impl Into<OsString>, value: &str) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn line(&self, arguments: &[&str]) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).trim_end().into())
    }

    /// The paths that git prints with `-z`.
    pub(crate) fn paths(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> anyhow::Result<Vec<PathBuf>> {
        let output = self.run(arguments)?;
        Ok(output
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| OsStr::from_bytes(name).into())
            .collect())
    }

    /// Returns git's output. If it fails, the error holds its complaint.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> anyhow::Result<Vec<u8>> {
        // In a file, complaints cannot block git while its output is being read.
        let complaints = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.reopen()?);
        let mut child = command.spawn().context("cannot run git")?;

        let mut output = Vec::new();
        let stdout = child.stdout.take().context("cannot read git's output")?;
        let read = stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output);
        let status = child.wait()?;
        read?;
        ensure!(output.len() as u64 <= MAX_OUTPUT_BYTES, TooMuchOutput);
        ensure!(status.success(), "{}", String::from_utf8_lossy(&std::fs::read(complaints.path())?).trim());
        Ok(output)
    }

    /// The settings go in the environment, since `-c` cannot take a key that holds `=`.
    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.folder).env_clear().envs(self.env.iter().cloned());
        // The user's own settings there stay, and ours come last so that they win. Those of `git -c` would win over all.
        command.env_remove("GIT_CONFIG_PARAMETERS");
        let users = self.env.iter().find(|(name, _)| name == "GIT_CONFIG_COUNT");
        let first = users.and_then(|(_, count)| count.to_str()?.parse::<u16>().ok()).map_or(0, usize::from);
        for (index, (key, value)) in (first..).zip(&self.settings) {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (first + self.settings.len()).to_string());
        command
    }
}
