//! What the set-up needs to know about this computer.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use reqwest::Url;

use crate::address::root_url;
use crate::error::{Error, Result};

const OLLAMA_PORT: u16 = 11434;
const ASSUMED_MEMORY: u64 = 8 << 30;

/// The variables that Ollama and package managers get. A provider's key can have any name, so this lists what passes.
const PASSED_NAMES: &[&str] = &["HOME", "LANG", "LD_LIBRARY_PATH", "LOGNAME", "PATH", "TMPDIR", "USER"];
const PASSED_PREFIXES: &[&str] = &[
    "CONDA",
    "CUDA_",
    "GGML_",
    "GPU_",
    "HIP_",
    "HOMEBREW_",
    "HSA_",
    "MAMBA",
    "OLLAMA_",
    "PIXI_",
    "ROCR_",
    "SSL_CERT_",
    "XDG_",
];
const PASSED_SUFFIXES: &[&str] = &["_PROXY", "_CA_BUNDLE"];
const SECRET_WORDS: &[&str] = &["KEY", "PASSWORD", "SECRET", "TOKEN"];

/// No `Debug`, since the environment holds keys.
#[derive(Clone)]
pub struct Machine {
    pub env: BTreeMap<String, OsString>,
    /// In bytes.
    pub memory: u64,
    pub gpu: bool,
}

impl Machine {
    pub fn detect() -> Self {
        Self {
            env: std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect(),
            memory: memory().unwrap_or(ASSUMED_MEMORY),
            gpu: cfg!(all(target_os = "macos", target_arch = "aarch64"))
                || ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so"].iter().any(|path| Path::new(path).exists()),
        }
    }

    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
    }

    /// Where `OLLAMA_HOST` says that Ollama is, unless it is malformed.
    pub fn ollama_address(&self) -> Option<String> {
        self.ollama_url().ok().map(String::from)
    }

    /// Reads `OLLAMA_HOST` as Ollama does: scheme, host and port are each optional.
    pub(crate) fn ollama_url(&self) -> Result<Url> {
        let value = self.var("OLLAMA_HOST").unwrap_or_default().trim_matches(['"', '\'']);
        let address = if value.contains("://") {
            value.to_owned()
        } else if value.parse::<std::net::Ipv6Addr>().is_ok() {
            format!("http://[{value}]:{OLLAMA_PORT}")
        } else {
            let (authority, path) = value.split_once('/').unwrap_or((value, ""));
            let (host, port) = match authority.rsplit_once(':') {
                Some((host, port)) if !authority.ends_with(']') => (host, port.to_owned()),
                _ => (authority, OLLAMA_PORT.to_string()),
            };
            format!("http://{}:{port}/{path}", if host.is_empty() { "127.0.0.1" } else { host })
        };
        root_url(&address)
            .map_err(|_| Error::usage(format!("OLLAMA_HOST is `{value}`, which is not HOST, HOST:PORT or a URL")))
    }

    /// Relative entries of PATH are passed over, or a project could supply its own `ollama`.
    pub(crate) fn which(&self, program: &str) -> Option<PathBuf> {
        std::env::split_paths(self.env.get("PATH")?).map(|folder| folder.join(program)).find(|path| is_program(path))
    }

    /// A command with no keys in its environment and no terminal, which writes to `log`.
    pub(crate) fn command(&self, program: &Path, log: File) -> std::io::Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().filter(|(name, _)| is_passed(name)));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_absolute() && path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// The end of a log, where a program says why it failed.
pub(crate) fn log_tail(log: &Path) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    let text = uncut_text::decode(&bytes);
    let mut lines: Vec<_> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(4).collect();
    lines.reverse();
    format!("{} ends with:\n{}", log.display(), lines.join("\n"))
}

fn is_passed(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let wanted = PASSED_NAMES.contains(&name.as_str())
        || PASSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || PASSED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    wanted && !SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn memory() -> Option<u64> {
    if cfg!(target_os = "macos") {
        let output = Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).env_clear().output().ok()?;
        return String::from_utf8_lossy(&output.stdout).trim().parse().ok();
    }
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kib: u64 = info.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    let container_limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    let container_limit = container_limit.and_then(|text| text.trim().parse().ok());
    Some(kib.saturating_mul(1024).min(container_limit.unwrap_or(u64::MAX)))
}
