//! Asking a server on the user's own hardware what it is, what it serves, and with which window.

use std::time::{Duration, Instant};

use futures_util::future::join3;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use uncut_providers::{Endpoint, ProviderSettings, same_origin_client};

use crate::address::root_path;
use crate::error::{Error, Result};
use crate::fetch::fetch_json;
use crate::machine::Machine;

const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const START_POLL: Duration = Duration::from_millis(250);
const LOAD_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerKind {
    Ollama,
    LmStudio,
    LlamaCpp,
    Vllm,
    /// It lists models as OpenAI does, and says no more.
    Other,
}

#[derive(Clone)]
pub struct RunningServer {
    pub kind: ServerKind,
    /// Loaded ones first. Ollama's can include embedding models, since its list does not tell them apart.
    pub models: Vec<RunningModel>,
    /// llama.cpp lists no model until it has loaded it. See [`Self::wait_until_started`].
    pub is_starting: bool,
    api: Api,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunningModel {
    pub name: String,
    /// The window that the model is loaded with, never its trained maximum.
    pub loaded_window: Option<u64>,
    /// Whether it and its chat template can call tools, if the server says.
    pub tools: Option<bool>,
    trained_window: Option<u64>,
}

#[derive(Clone)]
struct Api {
    client: Client,
    endpoint: Endpoint,
}

impl ServerKind {
    /// The id under which the catalog has rules for this program.
    pub fn preset(self) -> Option<&'static str> {
        match self {
            Self::Ollama => Some("ollama"),
            Self::LmStudio => Some("lmstudio"),
            Self::LlamaCpp => Some("llamacpp"),
            Self::Vllm => Some("vllm"),
            Self::Other => None,
        }
    }

    /// Whether it answers a request that is too long with an error, on any wire.
    pub fn refuses_overflow(self) -> bool {
        matches!(self, Self::LlamaCpp | Self::Vllm)
    }
}

impl RunningServer {
    /// `None` if no model server answers promptly at the provider's address.
    pub async fn ask(settings: &ProviderSettings, key: Option<String>, machine: &Machine) -> Option<Self> {
        let variable = |name: &str| Some(machine.env.get(name)?.to_string_lossy().into_owned());
        let endpoint = Endpoint::new(settings, key, &variable).ok()?;
        let api = Api { client: same_origin_client(&endpoint.base_url).ok()?, endpoint };
        let (kind, mut models) = if settings.is_ollama() {
            (ServerKind::Ollama, ollama_models(&api.get("api/tags").await, &Value::Null)?)
        } else if let Some(found) = api.identify().await {
            found
        } else {
            let is_starting = api.is_starting().await;
            return is_starting.then_some(Self { kind: ServerKind::LlamaCpp, models: Vec::new(), is_starting, api });
        };
        models.sort_by_key(|model| model.loaded_window.is_none());
        Some(Self { kind, models, is_starting: false, api })
    }

    pub async fn wait_until_started(&mut self) -> Result<()> {
        let deadline = Instant::now() + LOAD_TIMEOUT;
        while self.api.is_starting().await && Instant::now() < deadline {
            tokio::time::sleep(START_POLL).await;
        }
        let failed = || Error::failed(format!("{} has not loaded its model. Read its log.", self.api.endpoint.label));
        (self.kind, self.models) = self.api.identify().await.ok_or_else(failed)?;
        self.is_starting = false;
        Ok(())
    }

    /// The model that a request with this name gets.
    pub fn model(&self, name: &str) -> Option<&RunningModel> {
        match (self.kind, &self.models[..]) {
            // With one model, llama.cpp ignores the name.
            (ServerKind::LlamaCpp, [only]) => Some(only),
            _ => self.listed(name),
        }
    }

    pub fn listed(&self, name: &str) -> Option<&RunningModel> {
        let is_named = |listed: &str| listed.eq_ignore_ascii_case(name);
        self.models.iter().find(|model| is_named(&model.name) || is_named(model.name.trim_end_matches(":latest")))
    }

    /// Whether the window that a request would get is known only after [`Self::load`].
    pub fn needs_loading(&self, name: &str) -> bool {
        self.model(name).is_some_and(|model| match self.kind {
            // Another client may have loaded it with a window that requests to `/v1` do not get.
            ServerKind::Ollama => true,
            ServerKind::LmStudio => model.loaded_window.is_none(),
            _ => false,
        })
    }

    /// Has Ollama or LM Studio load a model. Only LM Studio takes `wanted_window`.
    pub async fn load(&mut self, name: &str, wanted_window: u64) -> Result<()> {
        let trained = self.model(name).and_then(|model| model.trained_window);
        let (path, body) = match self.kind {
            ServerKind::LmStudio => {
                let window = wanted_window.min(trained.unwrap_or(u64::MAX));
                ("api/v1/models/load", json!({"model": name, "context_length": window}))
            }
            _ => ("api/generate", json!({"model": name, "stream": false})),
        };
        let endpoint = &self.api.endpoint;
        let failed =
            |reason| Error::failed(endpoint.redact(&format!("{} cannot load {name}: {reason}", endpoint.label)));
        let request = self.api.request(Method::POST, path).json(&body).timeout(LOAD_TIMEOUT);
        fetch_json::<Value>(request).await.map_err(failed)?;
        (_, self.models) = self.api.identify().await.ok_or_else(|| failed("it stopped answering".into()))?;
        Ok(())
    }
}

impl Api {
    async fn identify(&self) -> Option<(ServerKind, Vec<RunningModel>)> {
        let answer: Value = fetch_json(self.list_models()).await.ok()?;
        let entries = answer.get("data")?;
        let mut models: Vec<_> = list(entries).map(listed_model).collect::<Option<_>>()?;
        match entries[0]["owned_by"].as_str() {
            Some("vllm") => return Some((ServerKind::Vllm, models)),
            Some("llamacpp") => {
                if let [model] = models.as_mut_slice() {
                    let properties = self.get("props").await;
                    model.loaded_window =
                        model.loaded_window.or(tokens(&properties["default_generation_settings"]["n_ctx"]));
                    model.tools = properties["chat_template_caps"]["supports_tool_calls"].as_bool();
                }
                return Some((ServerKind::LlamaCpp, models));
            }
            _ => {}
        }
        let (studio, tags, loaded) = join3(self.get("api/v1/models"), self.get("api/tags"), self.get("api/ps")).await;
        if let Some(models) = lm_studio_models(&studio) {
            return Some((ServerKind::LmStudio, models));
        }
        if let Some(models) = ollama_models(&tags, &loaded) {
            return Some((ServerKind::Ollama, models));
        }
        Some((ServerKind::Other, models))
    }

    async fn is_starting(&self) -> bool {
        let Ok(response) = self.list_models().send().await else { return false };
        let is_short_refusal = response.status() == 503 && response.content_length().is_some_and(|len| len < 4096);
        is_short_refusal && response.text().await.is_ok_and(|text| text.contains("Loading model"))
    }

    fn list_models(&self) -> RequestBuilder {
        self.client.get(self.endpoint.url("models")).headers(self.endpoint.headers.clone()).timeout(PROBE_TIMEOUT)
    }

    /// Null if there is no such answer.
    async fn get(&self, path: &str) -> Value {
        fetch_json(self.request(Method::GET, path).timeout(PROBE_TIMEOUT)).await.unwrap_or_default()
    }

    /// `path` is below the server's root, and not its `/v1`.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.endpoint.base_url.clone();
        url.set_path(&format!("{}/{path}", root_path(&self.endpoint.base_url)));
        self.client.request(method, url).headers(self.endpoint.headers.clone())
    }
}

fn listed_model(entry: &Value) -> Option<RunningModel> {
    let loaded_window = tokens(&entry["meta"]["n_ctx"]).or(tokens(&entry["max_model_len"]));
    Some(RunningModel { name: entry["id"].as_str()?.to_owned(), loaded_window, ..RunningModel::default() })
}

fn ollama_models(tags: &Value, loaded: &Value) -> Option<Vec<RunningModel>> {
    let model = |tag: &Value| {
        let name = tag["name"].as_str()?;
        let instance = list(&loaded["models"]).find(|instance| instance["name"] == name);
        let loaded_window = instance.and_then(|instance| tokens(&instance["context_length"]));
        Some(RunningModel { name: name.to_owned(), loaded_window, ..RunningModel::default() })
    };
    let tags = list(tags.get("models").filter(|models| models.is_array() || models.is_null())?);
    // The others are only forwarded to a hosted service.
    tags.filter(|tag| tag["remote_host"].as_str().is_none_or(str::is_empty)).map(model).collect()
}

fn lm_studio_models(answer: &Value) -> Option<Vec<RunningModel>> {
    let model = |entry: &Value| {
        let instance = &entry["loaded_instances"][0];
        Some(RunningModel {
            name: instance["id"].as_str().or(entry["key"].as_str())?.to_owned(),
            loaded_window: tokens(&instance["config"]["context_length"]),
            tools: entry["capabilities"]["trained_for_tool_use"].as_bool(),
            trained_window: tokens(&entry["max_context_length"]),
        })
    };
    answer["models"].as_array()?.iter().filter(|entry| entry["type"] != "embedding").map(model).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn tokens(value: &Value) -> Option<u64> {
    value.as_u64().filter(|&tokens| tokens > 0)
}
