//! The whole set-up of Ollama, from the address to a model that can run.

use std::path::Path;

use crate::address::root_url;
use crate::api::Ollama;
use crate::choose::{self, LocalModel};
use crate::error::{Error, Result};
use crate::hub::Repo;
use crate::job::Job;
use crate::machine::Machine;
use crate::operator::Operator;
use crate::serve;

/// Installs and starts Ollama and fetches a model, as far as any of that is needed.
///
/// `home` is uncut's own folder. Dropping the future at any point leaves a state that the next call goes on from.
pub async fn prepare_ollama(
    machine: &Machine,
    home: &Path,
    base_url: Option<&str>,
    model: Option<&str>,
    operator: &dyn Operator,
) -> Result<LocalModel> {
    let repo = model.map(Repo::parse).transpose()?.flatten();
    let ollama = Ollama::new(match base_url {
        Some(address) => root_url(address)?,
        None => machine.ollama_url()?,
    })?;
    let folder = std::path::absolute(home.join("ollama")).map_err(Error::at(home))?;
    let job = Job { machine, folder, ollama, operator };
    let installed = serve::ensure_running(&job).await?;
    let model = match model {
        Some(name) => choose::named(&job, &installed, name, repo).await?,
        None => choose::unnamed(&job, &installed).await?,
    };
    Ok(LocalModel { truncating_version: job.ollama.truncating_version().await, ..model })
}
