//! Deciding which provider and model to use, and learning the model's window.

mod search;
pub(crate) mod served;
mod server;

use std::sync::Arc;

use uncut_config::{Config, Provider, usage};
use uncut_local::{Machine, Operator, RunningServer, within_window};
use uncut_protocol::{EFFORTS, Model, Setup, ToolMode, nearest_effort};
use uncut_providers::{ModelInfo, ServedModel};
use uncut_text::count;

use self::search::{Found, search};
pub use self::server::find_server;

/// A smaller window cannot hold the prompt and a result.
const MIN_WINDOW: u64 = 1024;
/// A machine that can give a model this window can run an able model.
const LARGE_LOCAL_WINDOW: u64 = 65_536;

#[derive(Clone)]
pub struct ModelChoice {
    pub provider: Provider,
    /// Empty until [`ModelChoice::prepare`] if Ollama is to pick one.
    pub model: String,
    /// No file names the model, so the session has to remember it.
    pub pinned: bool,
    pub info: ModelInfo,
    /// Why this provider, model and window, for `uncut doctor`.
    pub provider_reason: String,
    pub model_reason: String,
    pub window_reason: String,
    pub warnings: Vec<String>,
    /// A local server on any wire but Ollama's, on which each request sets the window.
    server: Option<RunningServer>,
    /// What the provider's list says of a model that the catalog lacks.
    served: Option<ServedModel>,
    /// The server is too old to obey its wire's ban on dropping input.
    truncates: bool,
}

impl ModelChoice {
    /// Decides without installing, starting, loading or downloading anything.
    pub async fn decide(config: &Config) -> anyhow::Result<Self> {
        Self::decide_after(config, None).await
    }

    /// Decides, and makes the model ready. `earlier` is the last setup of the session that it is for.
    pub(crate) async fn ready(
        config: &Config,
        earlier: Option<&Setup>,
        operator: &dyn Operator,
    ) -> anyhow::Result<Self> {
        // These futures are large. Inline, every caller up the chain would hold a copy on its stack.
        let mut choice = Box::pin(Self::decide_after(config, earlier)).await?;
        Box::pin(choice.prepare(config, operator)).await?;
        Ok(choice)
    }

    async fn decide_after(config: &Config, earlier: Option<&Setup>) -> anyhow::Result<Self> {
        let values = &config.values;
        let by_flag = config.is_from_flag(&["model"]) || config.is_from_flag(&["model_provider"]);
        let kept = earlier
            .filter(|setup| setup.pinned && !by_flag && Provider::ids(config).contains(&setup.origin.provider.as_str()))
            .map(|setup| &setup.origin);
        let pinned = by_flag || kept.is_some() || (values.model.is_none() && values.model_provider.is_none());
        let Found { mut provider, reason: provider_reason, server } = match (kept, &values.model_provider) {
            (Some(origin), _) => Found::new(Provider::get(config, &origin.provider)?, "the session's"),
            (None, Some(id)) => {
                Found::new(Provider::get(config, id)?, config.origin(&["model_provider"]).unwrap_or_default())
            }
            (None, None) => search(config).await?,
        };

        let named = kept.map(|origin| &origin.model).or(values.model.as_ref());
        let named = named.map(|model| (model.clone(), config.origin(&["model"]).unwrap_or_default()));
        let named = named.or_else(|| Some((provider.settings.default_model.clone()?, "the provider's default".into())));
        if let Some((model, _)) = &named {
            provider = provider.for_model(config, model)?;
        }
        let server = match server {
            _ if provider.settings.is_ollama() => None,
            None if provider.may_be_local(config, named.as_ref().map(|(model, _)| model.as_str())) => {
                find_server(&mut provider).await
            }
            server => server,
        };
        let (model, model_reason) = named.map_or_else(|| unnamed(&provider, server.as_ref()), Ok)?;
        let (info, window_reason, warnings) = Default::default();
        let mut choice = Self {
            provider,
            model,
            pinned,
            info,
            provider_reason,
            model_reason,
            window_reason,
            warnings,
            server,
            served: None,
            truncates: false,
        };
        choice.learn(config)?;
        if !choice.info.known && !choice.provider.settings.is_local() {
            choice.served = served::look_up(config, &choice.provider, &choice.model).await;
            choice.learn(config)?;
        }
        Ok(choice)
    }

    /// Makes a local model ready. That may take a download, for which `operator` is asked.
    pub async fn prepare(&mut self, config: &Config, operator: &dyn Operator) -> anyhow::Result<()> {
        if self.provider.settings.is_ollama() {
            return self.prepare_ollama(config, operator).await;
        }
        if let Some(server) = self.server.as_mut().filter(|server| server.is_starting) {
            operator.notice("Waiting for the server to load its model.");
            server.wait_until_started().await?;
            if self.model.is_empty() {
                (self.model, self.model_reason) = unnamed(&self.provider, Some(server))?;
            }
            self.learn(config)?;
        }
        if let Some(server) = self.server.as_mut().filter(|server| server.needs_loading(&self.model)) {
            operator.notice(&format!("Loading {}.", self.model));
            let unloaded = config.catalog.local_model(&[server.kind.preset().unwrap_or_default()], &self.model);
            let wanted = config.values.model_context_window.map_or(unloaded.context_window, Into::into);
            server.load(&self.model, wanted).await?;
            self.learn(config)?;
        }
        let lacks_calls = self.server.as_ref().and_then(|server| server.model(&self.model)?.tools) == Some(false);
        if lacks_calls && config.values.tool_mode.is_none() {
            operator.notice(&format!(
                "The server says that {} or its chat template cannot call tools, so uncut uses constrained mode, which \
                 suits only simple tasks.",
                self.model
            ));
        }
        let is_stated = config.values.model_context_window.is_some() || self.info.stated_window().is_some();
        if self.provider.settings.is_local() && self.loaded_window().is_none() && !is_stated {
            self.warnings.push(format!(
                "the server did not say which window {} has, so uncut assumes {} tokens. If it is smaller, set \
                 `model_context_window`.",
                self.model,
                count(self.info.context_window),
            ));
        }
        Ok(())
    }

    /// The user's effort or the model's default, or the nearest to it that the model takes.
    pub(crate) fn effort(&self, config: &Config) -> Option<String> {
        let wanted = config.values.model_reasoning_effort.as_ref().or(self.info.default_effort.as_ref())?;
        // A level of another name may be newer than the catalog.
        let is_listed = EFFORTS.contains(&wanted.as_str()) && !self.info.capabilities.chat.efforts.contains_key(wanted);
        let Some(levels) = self.info.efforts.as_ref().filter(|_| is_listed) else { return Some(wanted.clone()) };
        nearest_effort(wanted, |level| levels.iter().any(|taken| taken == level)).map(str::to_owned)
    }

    /// Whether the model is likely to be weak, and slow to read its prompt.
    pub(crate) fn is_small(&self) -> bool {
        self.provider.settings.is_local() && self.info.context_window < LARGE_LOCAL_WINDOW
    }

    pub fn connect(&self) -> anyhow::Result<Arc<dyn Model>> {
        let Provider { id, settings, .. } = &self.provider;
        if self.provider.lacks_key() {
            let advice = self.provider.key_advice();
            return Err(usage!("the provider `{id}` needs a key: {advice}. Or use --oss for a local model."));
        }
        let model = self.provider.connect()?;
        let refuses_overflow = (settings.forbids_truncation() && !self.truncates)
            || self.server.as_ref().is_some_and(|server| server.kind.refuses_overflow());
        Ok(if settings.is_local() && !refuses_overflow { within_window(model) } else { model })
    }

    async fn prepare_ollama(&mut self, config: &Config, operator: &dyn Operator) -> anyhow::Result<()> {
        // Without an address of the user's own, OLLAMA_HOST applies.
        let address = self.provider.settings.base_url.as_deref().filter(|_| self.provider.has_own_address);
        let model = Some(self.model.as_str()).filter(|model| !model.is_empty());
        let local = uncut_local::prepare_ollama(&Machine::detect(), &config.home, address, model, operator).await?;
        self.info = config.catalog.local_model(&[&self.provider.id, "ollama"], &local.name);
        (self.info.capabilities.reasoning, self.info.capabilities.images) = (local.thinking, local.images);
        (self.provider.settings.base_url, self.model) = (Some(local.base_url), local.name);
        self.learn_from_server(Some(local.context_window), Some(local.tools));
        self.apply_overrides(config)?;
        if let Some(version) = local.truncating_version {
            self.truncates = true;
            self.warnings.push(format!(
                "Ollama {version} drops the start of a long request in silence, so uncut leaves a wide margin. Upgrade to \
                 0.12.6 or later to use the whole window."
            ));
        }
        Ok(())
    }

    /// The catalog's facts, then the server's, then the user's.
    fn learn(&mut self, config: &Config) -> anyhow::Result<()> {
        let served = self.server.as_ref().and_then(|server| Some((server.kind.preset(), server.model(&self.model)?)));
        let preset = served.and_then(|(preset, _)| preset);
        let (window, tools) = served.map_or((None, None), |(_, model)| (model.loaded_window, model.tools));
        if preset.is_some() {
            self.provider.settings.local = Some(true);
        }
        let id = &self.provider.id;
        self.info = if self.provider.settings.is_local() {
            config.catalog.local_model(&[id, preset.unwrap_or(id)], &self.model)
        } else {
            config.catalog.model(id, &self.model)
        };
        self.window_reason =
            if self.info.known { "the catalog" } else { "assumed, since the catalog does not list the model" }.into();
        if let Some(served) = &self.served {
            served.apply_to(&mut self.info);
            if served.context_window.is_some() {
                self.window_reason = "the provider's list of models".into();
            }
        }
        self.learn_from_server(window, tools);
        self.apply_overrides(config)
    }

    fn learn_from_server(&mut self, window: Option<u64>, tools: Option<bool>) {
        if let Some(window) = window {
            (self.info.context_window, self.window_reason) = (window, "the local server".into());
        }
        if tools == Some(false) {
            self.info.tool_mode = ToolMode::Constrained;
        }
    }

    fn loaded_window(&self) -> Option<u64> {
        self.server.as_ref()?.model(&self.model)?.loaded_window
    }

    fn apply_overrides(&mut self, config: &Config) -> anyhow::Result<()> {
        self.warnings = self.provider.unused_token_warning().into_iter().collect();
        match (config.values.model_context_window.map(u64::from), self.loaded_window()) {
            (Some(wanted), Some(loaded)) if wanted > loaded => self.warnings.push(format!(
                "`model_context_window` is {}, but the server has loaded the model with {} tokens, so uncut keeps to \
                 that. Load it with a larger context.",
                count(wanted),
                count(loaded),
            )),
            (Some(wanted), _) => {
                self.info.context_window = wanted;
                self.window_reason = config.origin(&["model_context_window"]).unwrap_or_default();
            }
            (None, _) => {}
        }
        if let Some(wanted) = &config.values.model_reasoning_effort
            && self.effort(config).as_ref() != Some(wanted)
        {
            let instead = self.effort(config).map_or("none".into(), |level| format!("`{level}`"));
            self.warnings
                .push(format!("{} does not take the effort `{wanted}`, so uncut asks for {instead}", self.model));
        }
        self.info.tool_mode = config.values.tool_mode.unwrap_or(self.info.tool_mode);
        if self.info.context_window < MIN_WINDOW {
            let (window, reason) = (self.info.context_window, &self.window_reason);
            return Err(usage!(
                "a window of {window} tokens ({reason}) is too small. uncut needs at least {MIN_WINDOW}."
            ));
        }
        Ok(())
    }
}

/// The model to use when nothing names one, and why.
fn unnamed(provider: &Provider, server: Option<&RunningServer>) -> anyhow::Result<(String, String)> {
    let id = &provider.id;
    // A gateway's list is in no useful order.
    let local = server.filter(|server| provider.settings.is_local() || server.kind.preset().is_some());
    match local.map(|server| server.models.first()) {
        Some(Some(model)) => Ok((model.name.clone(), "the server's first".into())),
        Some(None) if server.is_some_and(|server| server.is_starting) => Ok((String::new(), "still loading".into())),
        Some(None) => Err(usage!("the server of `{id}` has no model. Load one there, and run uncut again.")),
        None if provider.settings.is_ollama() => Ok((String::new(), "chosen for this machine at the first run".into())),
        None if provider.settings.is_local() => {
            Err(usage!("the server of `{id}` does not list its models. Start it, or check `base_url` and its key."))
        }
        None => Err(usage!("the provider `{id}` has no default model. Name one with -m, or set `model`.")),
    }
}
