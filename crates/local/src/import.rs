//! Bringing a model from Hugging Face into Ollama.

use std::path::Path;

use serde_json::{Value, json};

use crate::download::{Downloaded, download};
use crate::error::{Error, Result};
use crate::hub::{Hub, Plan, Repo};
use crate::job::Job;
use crate::operator::size;
use crate::template;

const EMPTY_SHA256: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// The model appears in Ollama in the last step, whole or not at all.
pub(crate) async fn import(job: &Job<'_>, repo: &Repo) -> Result<()> {
    let hub = Hub::new(job.machine)?;
    let plan = repo.plan(hub.list(repo, job.operator).await?)?;
    job.ask(&format!("download {} ({}) from Hugging Face", repo.id, size(plan.bytes()))).await?;

    let _lock = job.lock("download")?;
    let folder = job.folder.join("downloads").join(repo.id.replace('/', "--"));
    std::fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
    let remove_folder = || std::fs::remove_dir_all(&folder).map_err(Error::at(&folder));
    let fetch = |file| download(&hub, repo, file, &folder, job.operator);
    let mut files = Vec::new();
    let recipe = match &plan {
        Plan::Gguf(file) => {
            let file = fetch(file).await?;
            let jinja = template::in_gguf(&file.path).map_err(Error::at(&file.path))?;
            files.push(file);
            template::recipe(&jinja.unwrap_or_default())
        }
        Plan::Safetensors { side_files, weights, quant } => {
            for file in side_files {
                files.push(fetch(file).await?);
            }
            let Some(jinja) = template::in_folder(&folder) else {
                remove_folder()?;
                let problem = "has no chat template, so it is not a chat model; look for its Instruct version";
                return Err(Error::usage(format!("{} {problem}", repo.id)));
            };
            if let Some(reason) = refusal_of_architecture(job, repo, &files, &folder).await {
                remove_folder()?;
                return Err(Error::usage(format!(
                    "Ollama cannot import {}: {reason}. Its weights were not downloaded. Name a GGUF build of it, \
                     which is often {}-GGUF, or a model from Ollama's library",
                    repo.id, repo.id
                )));
            }
            for file in weights {
                files.push(fetch(file).await?);
            }
            let mut recipe = template::recipe(&jinja);
            // Ollama converts to f16 before it quantizes.
            if *quant != "f16" {
                recipe["quantize"] = json!(quant);
            }
            recipe
        }
    };

    job.operator.progress("Copying the model to Ollama", None);
    let kept = |error| Error::failed(format!("{error}. The download is kept in {}", folder.display()));
    upload_and_create(job, repo, &files, recipe).await.map_err(kept)?;
    remove_folder()
}

async fn upload_and_create(job: &Job<'_>, repo: &Repo, files: &[Downloaded], mut recipe: Value) -> Result<()> {
    for file in files {
        job.ollama.upload(file).await?;
        recipe["files"][&file.name] = json!(format!("sha256:{}", file.sha256));
    }
    job.ollama.create(&repo.ollama_name(), recipe, job.operator).await
}

/// Ollama's reason, if it cannot convert this kind of model. What it can convert differs between releases, so it is
/// asked: given the configuration and empty weights, it checks the architecture first and then fails for another reason.
async fn refusal_of_architecture(
    job: &Job<'_>,
    repo: &Repo,
    side_files: &[Downloaded],
    folder: &Path,
) -> Option<String> {
    let config = side_files.iter().find(|file| file.name == "config.json")?.clone();
    let empty =
        Downloaded { name: "model.safetensors".into(), path: folder.join("empty"), sha256: EMPTY_SHA256.into() };
    std::fs::write(&empty.path, "").ok()?;
    let message = upload_and_create(job, repo, &[config, empty], json!({})).await.err()?.message;
    Some(message[message.find("unsupported architecture")?..].to_owned())
}
