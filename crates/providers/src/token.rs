//! A bearer token that a command prints.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use uncut_protocol::{Fault, FaultKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_REFRESH_INTERVAL: Duration = Duration::from_mins(5);
/// Servers refuse a header that is far shorter.
const MAX_TOKEN_BYTES: u64 = 64 << 10;

/// A provider's `auth` table.
#[derive(Clone, PartialEq, Deserialize)]
pub struct TokenCommand {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    pub cwd: PathBuf,
    timeout_ms: Option<u64>,
    /// 0 renews the token only when it is refused.
    refresh_interval_ms: Option<u64>,
}

impl TokenCommand {
    async fn run(&self, environment: &[(OsString, OsString)]) -> Result<String, Fault> {
        let limit = self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        let problem = match timeout(limit, self.read_token(environment)).await {
            Ok(Ok(token)) => return Ok(token),
            Ok(Err(problem)) => format!("{problem}. Run it by hand to see why, and check the provider's `auth` table"),
            Err(_) => format!("did not finish in {limit:?}. If it is only slow, raise `auth.timeout_ms`"),
        };
        Err(Fault::new(FaultKind::KeyRefused, format!("The token command `{}` {problem}.", self.command)))
    }

    async fn read_token(&self, environment: &[(OsString, OsString)]) -> Result<String, String> {
        let mut command = Command::new(&self.command);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(environment.iter().cloned());
        // Its errors are not quoted, since they can hold a secret that uncut does not know and cannot mask.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| format!("cannot start in {}: {error}", self.cwd.display()))?;
        let mut printed = String::new();
        if let Some(stdout) = child.stdout.take() {
            let read = stdout.take(MAX_TOKEN_BYTES + 1).read_to_string(&mut printed).await;
            read.map_err(|error| format!("printed no text: {error}"))?;
        }
        if printed.len() as u64 > MAX_TOKEN_BYTES {
            return Err(format!("printed more than {} KiB", MAX_TOKEN_BYTES >> 10));
        }
        let status = child.wait().await.map_err(|error| format!("was lost: {error}"))?;
        match printed.trim_start_matches('\u{feff}').trim() {
            _ if !status.success() => Err(format!("failed ({status})")),
            "" => Err("printed nothing".into()),
            token if token.contains(char::is_whitespace) => Err("printed more than a token".into()),
            token => Ok(token.to_owned()),
        }
    }
}

/// Keeps a command's token until it is old or refused.
pub(crate) struct Tokens {
    command: TokenCommand,
    environment: Vec<(OsString, OsString)>,
    /// Locked while the command runs, so that requests side by side share one run.
    held: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    /// Every connection with the same command shares one token, since each sub-agent has a connection of its own.
    pub fn shared(command: &TokenCommand, environment: &[(OsString, OsString)]) -> Arc<Self> {
        static ALL: std::sync::Mutex<Vec<Arc<Tokens>>> = std::sync::Mutex::new(Vec::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tokens) = all.iter().find(|tokens| tokens.command == *command) {
            return tokens.clone();
        }
        let tokens =
            Arc::new(Self { command: command.clone(), environment: environment.to_vec(), held: Mutex::default() });
        all.push(tokens.clone());
        tokens
    }

    /// The token to send. `refused` is one that the server has just turned down.
    pub async fn get(&self, refused: Option<&str>) -> Result<String, Fault> {
        let interval = self.command.refresh_interval_ms.map_or(DEFAULT_REFRESH_INTERVAL, Duration::from_millis);
        let mut held = self.held.lock().await;
        if let Some((token, since)) = &*held
            && refused != Some(token)
            && (interval.is_zero() || since.elapsed() < interval)
        {
            return Ok(token.clone());
        }
        let token = self.command.run(&self.environment).await?;
        uncut_text::secrets::add(&token);
        *held = Some((token.clone(), Instant::now()));
        Ok(token)
    }
}
