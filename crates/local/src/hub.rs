//! Hugging Face: names of repositories, their file lists, and which files make the model.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use uncut_providers::{describe_error, download_client};

use crate::error::{Error, Result};
use crate::fetch::read_json;
use crate::machine::Machine;
use crate::operator::Operator;

const MAX_WAIT_SECONDS: u64 = 900;
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// With none named, the first of these that a GGUF repository has.
const USUAL_QUANTS: [&str; 6] = ["Q4_K_M", "Q4_K_XL", "Q4_K_S", "Q4_0", "Q5_K_M", "Q8_0"];
/// What Ollama can make of safetensors, the default first.
const CONVERSIONS: [&str; 4] = ["q8_0", "q4_K_M", "q4_K_S", "f16"];
const SIDE_FILES: [&str; 8] = [
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
];

#[derive(Debug, PartialEq)]
pub(crate) struct Repo {
    /// `OWNER/REPO`.
    pub id: String,
    quant: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct RemoteFile {
    pub path: String,
    #[serde(default)]
    pub size: u64,
    pub lfs: Option<Lfs>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Lfs {
    #[serde(rename = "oid")]
    pub sha256: String,
}

#[derive(Debug)]
pub(crate) enum Plan {
    Gguf(RemoteFile),
    Safetensors { side_files: Vec<RemoteFile>, weights: Vec<RemoteFile>, quant: &'static str },
}

pub(crate) struct Hub<'a> {
    endpoint: &'a str,
    token: Option<String>,
    client: Client,
}

impl Repo {
    /// `None` for a name that is Ollama's to resolve: one with no slash, or with a host.
    pub fn parse(name: &str) -> Result<Option<Self>> {
        let (id, quant) = name.split_once(':').map_or((name, None), |(id, quant)| (id, Some(quant)));
        let parts: Vec<_> = id.split('/').collect();
        match parts[..] {
            [owner, repo] if is_plain(owner) && is_plain(repo) && quant.is_none_or(is_plain) => {
                Ok(Some(Self::from_id(id, quant.filter(|&quant| quant != "latest"))))
            }
            [_] | [_, _, _] if parts.iter().all(|part| is_plain(part)) && !name.contains("://") => Ok(None),
            _ => Err(Error::usage(format!(
                "`{name}` is not a model name; use one of Ollama's, or OWNER/REPO or OWNER/REPO:QUANT for Hugging Face"
            ))),
        }
    }

    pub fn from_id(id: &str, quant: Option<&str>) -> Self {
        Self { id: id.to_owned(), quant: quant.map(str::to_owned) }
    }

    /// The name that `ollama pull` would give it, so that a copy fetched that way is found too.
    pub fn ollama_name(&self) -> String {
        format!("hf.co/{}:{}", self.id, self.quant.as_deref().unwrap_or("latest"))
    }

    pub fn plan(&self, mut files: Vec<RemoteFile>) -> Result<Plan> {
        files.retain(|file| is_plain(&file.path));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let having = |test: fn(&str) -> bool| files.iter().filter(|file| test(&file.path)).cloned().collect::<Vec<_>>();
        // Ollama loads neither a GGUF in several parts nor a lone image projector.
        let ggufs = having(|name| name.ends_with(".gguf") && !name.contains("mmproj") && !name.contains("-of-0"));
        let weights = having(|name| name.starts_with("model") && name.ends_with(".safetensors"));
        let side_files = having(|name| SIDE_FILES.contains(&name));

        let with_quant = |quant: &str| {
            let ending = format!("{quant}.gguf").to_lowercase();
            let matches = |file: &&RemoteFile| {
                let name = file.path.to_lowercase();
                name.strip_suffix(&ending).is_some_and(|rest| rest.is_empty() || rest.ends_with(['-', '.', '_']))
            };
            ggufs.iter().filter(matches).min_by_key(|file| file.path.len())
        };
        let gguf = match &self.quant {
            Some(quant) => with_quant(quant),
            None if ggufs.len() == 1 => ggufs.first(),
            None => USUAL_QUANTS.into_iter().find_map(with_quant),
        };
        if let Some(file) = gguf {
            return Ok(Plan::Gguf(file.clone()));
        }
        let problem = if !weights.is_empty() {
            let wanted = self.quant.as_deref();
            match CONVERSIONS.into_iter().find(|quant| wanted.is_none_or(|name| name.eq_ignore_ascii_case(quant))) {
                Some(quant) => return Ok(Plan::Safetensors { side_files, weights, quant }),
                None => format!("holds safetensors, which Ollama can import as {}", CONVERSIONS.join(", ")),
            }
        } else if ggufs.is_empty() {
            "has neither safetensors nor a single-file GGUF at its top level".to_owned()
        } else {
            let names: Vec<_> = ggufs.iter().map(|file| file.path.trim_end_matches(".gguf")).collect();
            format!("needs a :QUANT that ends one of these names: {}", names.join(", "))
        };
        Err(Error::usage(format!("{} {problem}", self.id)))
    }
}

impl Plan {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Gguf(file) => file.size,
            Self::Safetensors { side_files, weights, .. } => {
                side_files.iter().chain(weights).fold(0, |sum, file| sum.saturating_add(file.size))
            }
        }
    }
}

impl<'a> Hub<'a> {
    pub fn new(machine: &'a Machine) -> Result<Self> {
        let endpoint = machine.var("HF_ENDPOINT").unwrap_or("https://huggingface.co").trim_end_matches('/');
        let client = download_client(endpoint).map_err(|error| Error::usage(format!("HF_ENDPOINT: {error}")))?;
        Ok(Self { endpoint, token: token(machine), client })
    }

    pub async fn list(&self, repo: &Repo, operator: &dyn Operator) -> Result<Vec<RemoteFile>> {
        let id = &repo.id;
        let failed = |reason| Error::failed(format!("cannot list {id} on Hugging Face: {reason}"));
        let send = async || {
            self.get(&format!("api/models/{id}/tree/main")).timeout(LIST_TIMEOUT).send().await.map_err(|error| {
                failed(format!("{}. Check the network, or set HF_ENDPOINT to a mirror", describe_error(error)))
            })
        };
        let mut response = send().await?;
        if wait_out_rate_limit(&response, operator).await {
            response = send().await?;
        }
        if is_refusal(response.status()) {
            return Err(failed(format!(
                "{}. Check the name, and set HF_TOKEN if the model is gated or private. \
                 For a model in Ollama's library, write registry.ollama.ai/{id}",
                response.status()
            )));
        }
        read_json(response).await.map_err(failed)
    }

    pub fn file(&self, repo: &Repo, file: &RemoteFile) -> RequestBuilder {
        self.get(&format!("{}/resolve/main/{}", repo.id, file.path))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        let request = self.client.get(format!("{}/{path}", self.endpoint));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

/// `HF_TOKEN`, or else the login that Hugging Face's own client has stored.
fn token(machine: &Machine) -> Option<String> {
    let path = |name| machine.var(name).map(PathBuf::from);
    let cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
    let stored = || std::fs::read(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok();
    let token =
        machine.var("HF_TOKEN").map(str::to_owned).or_else(|| Some(uncut_text::decode(&stored()?).trim().to_owned()));
    token.filter(|token| !token.is_empty())
}

/// Waits if the response is a refusal that says for how long, as in `RateLimit: "api";r=0;t=55`. Returns whether it did.
pub(crate) async fn wait_out_rate_limit(response: &Response, operator: &dyn Operator) -> bool {
    let header = |name| response.headers().get(name)?.to_str().ok();
    let stated = header("ratelimit").and_then(|limit| limit.split(';').find_map(|part| part.trim().strip_prefix("t=")));
    let seconds = stated.or(header("retry-after")).and_then(|seconds| seconds.parse::<u64>().ok());
    let is_limited = response.status() == StatusCode::TOO_MANY_REQUESTS;
    let Some(seconds) = seconds.filter(|seconds| is_limited && *seconds <= MAX_WAIT_SECONDS) else { return false };
    operator.notice(&format!("Hugging Face limits its rate, so uncut waits {seconds} s."));
    tokio::time::sleep(Duration::from_secs(seconds + 1)).await;
    true
}

pub(crate) fn is_refusal(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

/// Safe as it stands, both as a file name and as part of a URL.
fn is_plain(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}
