//! Starting `ollama serve`.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::address::can_serve;
use crate::api::{Installed, ListError};
use crate::error::{Error, Result};
use crate::install;
use crate::job::Job;
use crate::machine::log_tail;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// Returns the server's models, having started it if need be.
pub(crate) async fn ensure_running(job: &Job<'_>) -> Result<Vec<Installed>> {
    let origin = job.ollama.origin();
    match job.ollama.list().await {
        Ok(installed) => Ok(installed),
        Err(ListError::NotListening) if can_serve(&job.ollama.url) => start(job).await,
        Err(ListError::NotListening) => Err(Error::failed(format!(
            "cannot connect to Ollama at {origin}; start it there, or correct OLLAMA_HOST or the provider's base_url"
        ))),
        Err(ListError::Other(reason)) => Err(Error::failed(format!(
            "the server at {origin} does not answer as Ollama does: {reason}. Set OLLAMA_HOST to use another port"
        ))),
    }
}

async fn start(job: &Job<'_>) -> Result<Vec<Installed>> {
    let program = install::find_or_install(job).await?;
    let origin = job.ollama.origin();
    let (log_path, log) = job.append_to("serve.log")?;
    log.set_len(0).map_err(Error::at(&log_path))?;
    let mut command = job.machine.command(&program, log).map_err(Error::at(&log_path))?;
    // A process group of its own keeps Ctrl-C in this terminal from reaching it.
    command.arg("serve").env("OLLAMA_HOST", &origin).current_dir(&job.folder).process_group(0);
    let mut server = tokio::process::Command::from(command).spawn().map_err(Error::at(&program))?;
    let pid = server.id().unwrap_or_default();
    // Said before the wait, because the server outlives an interrupted one.
    job.operator.notice(&format!(
        "Started Ollama at {origin}. It stays up for later runs; `kill {pid}` stops it. Its log is {}.",
        log_path.display()
    ));

    let waiting = async {
        loop {
            // Asking once more after an exit covers losing the port to another uncut's server.
            let exit = server.try_wait().map_err(Error::at(&program))?;
            match (job.ollama.list().await, exit) {
                (Ok(installed), _) => return Ok(installed),
                (Err(_), None) => sleep(POLL).await,
                (Err(_), Some(status)) => {
                    return Err(Error::failed(format!("`ollama serve` ended ({status}). {}", log_tail(&log_path))));
                }
            }
        }
    };
    timeout(START_TIMEOUT, waiting).await.unwrap_or_else(|_| {
        let _ = server.start_kill();
        let (seconds, words) = (START_TIMEOUT.as_secs(), log_tail(&log_path));
        Err(Error::failed(format!("`ollama serve` did not answer in {seconds} seconds and was stopped. {words}")))
    })
}
