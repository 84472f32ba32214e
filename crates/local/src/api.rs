//! The part of Ollama's API that manages models.

use std::time::Duration;

use reqwest::{Body, Client, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout_at};
use uncut_providers::{describe_error, same_origin_client};

use crate::download::Downloaded;
use crate::error::{Error, Result};
use crate::fetch::{MAX_ANSWER, STALL_TIMEOUT, fetch_json, read_json, send};
use crate::operator::{Bytes, Operator};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// Copying, verifying and converting tens of gigabytes report no progress.
const WORK_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct Ollama {
    pub url: Url,
    client: Client,
}

#[derive(Deserialize)]
pub(crate) struct Installed {
    pub name: String,
    #[serde(default)]
    pub size: u64,
    /// Set for a model that Ollama only forwards to a hosted service.
    pub remote_host: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    capabilities: Vec<String>,
    template: String,
    modelfile: String,
    model_info: Option<Map<String, Value>>,
}

pub(crate) enum ListError {
    NotListening,
    Other(String),
}

pub(crate) struct StreamError {
    pub reason: String,
    /// Whether any of the model had arrived.
    pub began: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Status {
    status: String,
    error: Option<String>,
    completed: u64,
    total: u64,
}

impl Ollama {
    pub fn new(url: Url) -> Result<Self> {
        Ok(Self { client: same_origin_client(&url)?, url })
    }

    pub fn base_url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// The address for messages, without any password in it.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn list(&self) -> std::result::Result<Vec<Installed>, ListError> {
        #[derive(Deserialize)]
        struct Tags {
            // The key must be there, since that tells Ollama from another server, but it can be null.
            #[serde(deserialize_with = "Option::deserialize")]
            models: Option<Vec<Installed>>,
        }
        let request = self.client.get(format!("{}/api/tags", self.base_url())).timeout(ANSWER_TIMEOUT);
        let response = request.send().await.map_err(|error| match error.is_connect() {
            true => ListError::NotListening,
            false => ListError::Other(describe_error(error)),
        })?;
        let tags: Tags = read_json(response).await.map_err(ListError::Other)?;
        Ok(tags.models.unwrap_or_default())
    }

    /// Its version, if that is one from before Ollama could be told not to drop the start of a long request.
    pub async fn truncating_version(&self) -> Option<String> {
        let request = self.client.get(format!("{}/api/version", self.base_url())).timeout(ANSWER_TIMEOUT);
        let version = fetch_json::<Value>(request).await.ok()?["version"].as_str()?.to_owned();
        let numbers: Vec<u32> = version.split(['.', '-']).take(3).map_while(|number| number.parse().ok()).collect();
        // A build from source calls itself 0.0.0.
        (numbers[..] < [0, 12, 6][..] && numbers != [0, 0, 0]).then_some(version)
    }

    pub async fn show(&self, name: &str) -> Result<Details> {
        let request = self.post("show").json(&json!({ "model": name })).timeout(ANSWER_TIMEOUT);
        fetch_json(request).await.map_err(|reason| Error::failed(format!("Ollama cannot describe {name}: {reason}")))
    }

    pub async fn pull(&self, name: &str, operator: &dyn Operator) -> std::result::Result<(), StreamError> {
        follow(self.post("pull").json(&json!({ "model": name })), name, STALL_TIMEOUT, operator).await
    }

    pub async fn create(&self, name: &str, mut recipe: Value, operator: &dyn Operator) -> Result<()> {
        recipe["model"] = name.into();
        let result = follow(self.post("create").json(&recipe), name, WORK_TIMEOUT, operator).await;
        result.map_err(|error| Error::failed(format!("Ollama cannot import {name}: {}", error.reason)))
    }

    pub async fn upload(&self, file: &Downloaded) -> Result<()> {
        let source = tokio::fs::File::open(&file.path).await.map_err(Error::at(&file.path))?;
        let chunks = futures_util::stream::try_unfold(source, |mut source| async {
            let mut chunk = Vec::with_capacity(1 << 20);
            let read = source.read_buf(&mut chunk).await?;
            std::io::Result::Ok((read > 0).then_some((chunk, source)))
        });
        let blob = format!("{}/api/blobs/sha256:{}", self.base_url(), file.sha256);
        // Ollama hangs up on the upload of a blob that it has.
        if send(self.client.head(&blob).timeout(ANSWER_TIMEOUT)).await.is_ok() {
            return Ok(());
        }
        let sent = send(self.client.post(&blob).body(Body::wrap_stream(chunks)).timeout(WORK_TIMEOUT)).await;
        sent.map(drop).map_err(|reason| Error::failed(format!("Ollama did not take {}: {reason}", file.name)))
    }

    fn post(&self, endpoint: &str) -> RequestBuilder {
        self.client.post(format!("{}/api/{endpoint}", self.base_url()))
    }
}

impl Details {
    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|have| have == capability)
    }

    /// Whether Ollama would pass messages on as bare text, with no roles.
    pub fn lacks_template(&self) -> bool {
        self.template.trim() == "{{ .Prompt }}" && !self.modelfile.contains("\nRENDERER ") && !self.can("tools")
    }

    pub fn trained_window(&self) -> Option<u64> {
        let info = self.model_info.as_ref()?;
        let architecture = info.get("general.architecture")?.as_str()?;
        info.get(&format!("{architecture}.context_length"))?.as_u64().filter(|&tokens| tokens > 0)
    }
}

/// Reads a stream of status lines up to its `success`. A line that repeats the last one does not extend the wait.
async fn follow(
    request: RequestBuilder,
    name: &str,
    first_wait: Duration,
    operator: &dyn Operator,
) -> std::result::Result<(), StreamError> {
    let mut began = false;
    let reading = async {
        let stalled = |_| "it stopped making progress".to_owned();
        let mut deadline = Instant::now() + first_wait;
        let mut response = timeout_at(deadline, send(request)).await.map_err(stalled)??;
        let (mut line, mut last) = (Vec::new(), Status::default());
        while let Some(chunk) =
            timeout_at(deadline, response.chunk()).await.map_err(stalled)?.map_err(describe_error)?
        {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.len() > MAX_ANSWER {
                    return Err(format!("it sent a line of over {} MiB", MAX_ANSWER >> 20));
                }
                if !piece.ends_with(b"\n") {
                    continue;
                }
                let status: Status = serde_json::from_slice(&std::mem::take(&mut line))
                    .map_err(|error| format!("it sent a line that is no status ({error})"))?;
                match status.error {
                    Some(error) => return Err(error),
                    None if status.status == "success" => return Ok(()),
                    None if status == last => continue,
                    None => {}
                }
                began |= status.completed > 0;
                let wait = if status.status.starts_with("pulling") { STALL_TIMEOUT } else { WORK_TIMEOUT };
                deadline = Instant::now() + wait;
                let bytes = (status.total > 0).then_some(Bytes { done: status.completed, total: status.total });
                // Without the digests that some statuses end in.
                let step = status.status.split(" sha256:").next().unwrap_or_default();
                operator.progress(&format!("{name}: {step}"), bytes);
                last = status;
            }
        }
        Err("the connection closed before the end".to_owned())
    };
    let result = reading.await;
    result.map_err(|reason| StreamError { reason, began })
}
