//! Deciding which model to run, and getting it if Ollama lacks it.

use std::cmp::Reverse;

use crate::address::is_on_this_machine;
use crate::api::{Details, Installed, StreamError};
use crate::error::{Error, Result};
use crate::hub::Repo;
use crate::import;
use crate::job::Job;
use crate::operator::size;

/// A model that Ollama has and can run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalModel {
    /// The root of the server, with no `/api`, `/v1` or final slash.
    pub base_url: String,
    /// The name to send. `prepare_ollama` takes it too.
    pub name: String,
    /// What to send as `num_ctx`: the trained maximum, capped by what the machine's memory suits.
    pub context_window: u64,
    pub tools: bool,
    pub thinking: bool,
    pub images: bool,
    /// The server's version, if that drops the start of a long request in silence.
    pub truncating_version: Option<String>,
}

/// What suits a machine with at least `memory_gib`. Systems report a little less than is fitted.
struct Tier {
    memory_gib: u64,
    /// A name in Ollama's library, whose builds come with a parser for the model's tool calls.
    model: &'static str,
    download: u64,
    window: u64,
}

const SMALLEST: Tier = Tier { memory_gib: 0, model: "qwen3.5:4b", download: 3_400_000_000, window: 16_384 };
const TIERS: [Tier; 4] = [
    Tier { memory_gib: 60, model: "qwen3.6:35b", download: 24_000_000_000, window: 131_072 },
    Tier { memory_gib: 30, model: "qwen3.6:35b", download: 24_000_000_000, window: 65_536 },
    Tier { memory_gib: 14, model: "qwen3.5:9b", download: 6_600_000_000, window: 32_768 },
    SMALLEST,
];
/// For networks that reach Hugging Face, or a mirror of it, and not Ollama's library.
const FALLBACK: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// For a model that does not state its own.
const ASSUMED_WINDOW: u64 = 8192;

pub(crate) async fn named(
    job: &Job<'_>,
    installed: &[Installed],
    name: &str,
    repo: Option<Repo>,
) -> Result<LocalModel> {
    let find = |name: &str| installed.iter().find(|model| full_name(&model.name) == full_name(name));
    let imported_before = || find(&repo.as_ref()?.ollama_name());
    let present = find(name).or_else(imported_before);
    let name = match (present, repo) {
        (Some(model), _) => model.name.clone(),
        (None, Some(repo)) => return imported(job, &repo).await,
        (None, None) => {
            ask_to_pull(job, name).await?;
            job.ollama.pull(name, job.operator).await.map_err(|error| pull_failed(name, &error))?;
            name.to_owned()
        }
    };
    describe(job, &name, &job.ollama.show(&name).await?)
}

pub(crate) async fn unnamed(job: &Job<'_>, installed: &[Installed]) -> Result<LocalModel> {
    let default = tier(job).model;
    if let Some(model) = best_installed(job, installed).await {
        if !model.tools {
            job.operator.notice(&format!(
                "Using {}, which has no tool support and suits only trivial tasks. `-m {default}` gets a coding model.",
                model.name
            ));
        }
        return Ok(model);
    }
    ask_to_pull(job, default).await?;
    match job.ollama.pull(default, job.operator).await {
        Ok(()) => describe(job, default, &job.ollama.show(default).await?),
        Err(error) if error.began => Err(pull_failed(default, &error)),
        Err(error) => {
            job.operator.notice(&format!("Ollama cannot get {default} from its library: {}", error.reason));
            job.operator.notice(&format!("{FALLBACK} can stand in, but it is tiny and suits only trivial tasks."));
            imported(job, &Repo::from_id(FALLBACK, None)).await
        }
    }
}

/// Prefers this machine's default, then a model that calls tools, then the larger.
async fn best_installed(job: &Job<'_>, installed: &[Installed]) -> Option<LocalModel> {
    let room = if is_on_this_machine(&job.ollama.url) { job.machine.memory / 10 * 8 } else { u64::MAX };
    let is_default = |model: &Installed| full_name(&model.name) == tier(job).model;
    // A hosted model would send the user's code away unasked.
    let local = installed.iter().filter(|model| model.remote_host.as_deref().is_none_or(str::is_empty));
    let mut candidates: Vec<_> = local.filter(|model| is_default(model) || model.size <= room).collect();
    candidates.sort_by_key(|model| (!is_default(model), Reverse(model.size), &model.name));
    let mut without_tools = None;
    for Installed { name, .. } in candidates {
        let details = match job.ollama.show(name).await {
            Ok(details) => details,
            Err(error) => {
                job.operator.notice(&error.message);
                continue;
            }
        };
        let Ok(chat_model) = describe(job, name, &details) else { continue };
        if chat_model.tools {
            return Some(chat_model);
        }
        without_tools.get_or_insert(chat_model);
    }
    without_tools
}

async fn imported(job: &Job<'_>, repo: &Repo) -> Result<LocalModel> {
    import::import(job, repo).await?;
    let name = repo.ollama_name();
    let details = job.ollama.show(&name).await?;
    if details.lacks_template() {
        job.operator.notice(&format!(
            "Neither uncut nor Ollama knows the chat format of {}, so expect poor answers. \
             A build from Ollama's library would bring its own.",
            repo.id
        ));
    }
    describe(job, &name, &details)
}

async fn ask_to_pull(job: &Job<'_>, name: &str) -> Result<()> {
    let known = TIERS.iter().find(|tier| tier.model == full_name(name));
    let amount = known.map(|tier| format!(" (about {})", size(tier.download))).unwrap_or_default();
    job.ask(&format!("download the model {name}{amount} with Ollama")).await
}

fn pull_failed(name: &str, error: &StreamError) -> Error {
    let next = if error.began { "Run uncut again to resume" } else { "Check the name and the network" };
    Error::failed(format!("Ollama cannot download {name}: {}. {next}", error.reason))
}

fn describe(job: &Job<'_>, name: &str, details: &Details) -> Result<LocalModel> {
    if !details.can("completion") {
        return Err(Error::usage(format!("{name} is not a chat model; name another with -m")));
    }
    Ok(LocalModel {
        base_url: job.ollama.base_url().to_owned(),
        name: name.to_owned(),
        context_window: details.trained_window().unwrap_or(ASSUMED_WINDOW).min(tier(job).window),
        tools: details.can("tools"),
        thinking: details.can("thinking"),
        images: details.can("vision"),
        truncating_version: None,
    })
}

fn tier(job: &Job<'_>) -> &'static Tier {
    TIERS.iter().find(|tier| job.machine.memory >> 30 >= tier.memory_gib).unwrap_or(&SMALLEST)
}

/// One spelling for the names that Ollama takes to be the same.
fn full_name(name: &str) -> String {
    let name = name.to_lowercase();
    let name = name.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/");
    if name.contains(':') { name.to_owned() } else { format!("{name}:latest") }
}
