//! The environment that commands run in.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use uncut_sandbox::{Child, Launch, Spawner};

/// Nobody is there to close a pager or an editor, or to answer a prompt.
const UNATTENDED: &[(&str, &str)] = &[
    ("AWS_PAGER", ""),
    ("BAT_PAGER", "cat"),
    ("COLORTERM", ""),
    ("EDITOR", "true"),
    ("GH_PAGER", "cat"),
    ("GH_PROMPT_DISABLED", "1"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("MANPAGER", "cat"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("PSQL_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("TERM", "dumb"),
    ("VISUAL", "true"),
];

/// How long after the login shell's start a command still waits for it.
const LOGIN_WAIT: Duration = Duration::from_secs(2);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_LOGIN_OUTPUT_BYTES: usize = 1 << 20;
const MARK: &str = "uncut-login-path=";

pub fn for_command(
    mut env: Vec<(OsString, OsString)>,
    cwd: &Path,
    path: Option<OsString>,
) -> Vec<(OsString, OsString)> {
    env.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
    env.push(("PWD".into(), cwd.into()));
    env.extend(path.map(|path| ("PATH".into(), path)));
    env
}

/// The inherited `PATH`, followed by what the user's profile adds. One login shell serves the whole session.
pub struct LoginPath {
    path: watch::Receiver<Option<OsString>>,
    deadline: Instant,
}

impl LoginPath {
    pub fn probe(
        spawner: Arc<Spawner>,
        shell: &Path,
        cwd: &Path,
        env: Vec<(OsString, OsString)>,
        closing: CancellationToken,
    ) -> Self {
        let inherited = env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let launch = Launch {
            argv: vec![shell.into(), "-l".into(), "-c".into(), path_script()],
            cwd: cwd.into(),
            env: for_command(env, cwd, None),
            terminal: false,
        };
        let (sender, path) = watch::channel(None);
        let probe = async move {
            let child = spawner.spawn(&launch).await.ok()?;
            let login = read_path(&child).await?;
            sender.send_replace(merge(inherited.as_deref(), &login));
            child.wait().await
        };
        tokio::spawn(closing.run_until_cancelled_owned(timeout(LOGIN_TIMEOUT, probe)));
        Self { path, deadline: Instant::now() + LOGIN_WAIT }
    }

    /// Whether the login shell has ended, or was given up on, without running its command.
    pub fn has_failed(&self) -> bool {
        self.path.has_changed().is_err() && self.path.borrow().is_none()
    }

    /// `None` if the login shell failed or is late.
    pub async fn get(&self) -> Option<OsString> {
        let mut path = self.path.clone();
        timeout_at(self.deadline, path.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }
}

/// Whether a shell gets as far as the command that is the last of its arguments. It does not if a start-up file ends
/// in `exec fish`, and its exit would then pass for the command's.
pub async fn reaches_its_command(spawner: &Spawner, launch: &Launch) -> bool {
    let mut probe = launch.clone();
    probe.argv.pop();
    probe.argv.push(path_script());
    // Starting the command itself will say why.
    let Ok(child) = spawner.spawn(&probe).await else { return true };
    timeout(LOGIN_TIMEOUT, read_path(&child)).await.is_ok_and(|path| path.is_some())
}

fn path_script() -> OsString {
    format!(r#"printf '\n%s%s\n' {MARK} "$PATH""#).into()
}

/// Finds the marked line among whatever the profile prints.
async fn read_path(child: &Child) -> Option<OsString> {
    let mut line = Vec::new();
    let mut buffer = vec![0; 8192];
    let mut total = 0;
    while total < MAX_LOGIN_OUTPUT_BYTES {
        let count = child.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
        total += count;
        for byte in &buffer[..count] {
            if *byte != b'\n' {
                line.push(*byte);
            } else if let Some(path) = line.strip_prefix(MARK.as_bytes()) {
                return Some(OsStr::from_bytes(path).to_owned());
            } else {
                line.clear();
            }
        }
    }
    None
}

fn merge(inherited: Option<&OsStr>, login: &OsStr) -> Option<OsString> {
    let inherited = inherited.into_iter().flat_map(std::env::split_paths);
    let added = std::env::split_paths(login).filter(|folder| folder.is_absolute());
    let mut seen = HashSet::<PathBuf>::new();
    std::env::join_paths(inherited.chain(added).filter(|folder| seen.insert(folder.clone()))).ok()
}
