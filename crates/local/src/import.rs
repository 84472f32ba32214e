//! Bringing a model from Hugging Face into Ollama.

use serde_json::json;

use crate::download::download;
use crate::error::{Error, Result};
use crate::hub::{Hub, Plan, Repo};
use crate::job::Job;
use crate::operator::size;
use crate::template;

/// The model appears in Ollama in the last step, whole or not at all.
pub(crate) async fn import(job: &Job<'_>, repo: &Repo) -> Result<()> {
    let hub = Hub::new(job.machine)?;
    let plan = repo.plan(hub.list(repo).await?)?;
    job.ask(&format!("download {} ({}) from Hugging Face", repo.id, size(plan.bytes()))).await?;

    let _lock = job.lock("download")?;
    let folder = job.folder.join("downloads").join(repo.id.replace('/', "--"));
    std::fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
    let remove_folder = || std::fs::remove_dir_all(&folder).map_err(Error::at(&folder));
    let fetch = |file| download(&hub, repo, file, &folder, job.operator);
    let mut files = Vec::new();
    let mut recipe = match &plan {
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
    let upload_and_create = async {
        for file in &files {
            job.ollama.upload(file).await?;
            recipe["files"][&file.name] = json!(format!("sha256:{}", file.sha256));
        }
        job.ollama.create(&repo.ollama_name(), recipe, job.operator).await
    };
    let kept = |error| Error::failed(format!("{error}. The download is kept in {}", folder.display()));
    upload_and_create.await.map_err(kept)?;
    remove_folder()
}
