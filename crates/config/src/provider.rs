//! The providers that the catalog and the configuration define, each with its key.

use std::sync::Arc;

use uncut_protocol::Model;
use uncut_providers::{ConnectError, ProviderSettings, ServedModel};

use crate::config::Config;
use crate::credentials;
use crate::environment::{variable, without_keys};
use crate::{requirements, usage};

/// These come first when several providers would do. The others follow by id.
const PREFERRED: &[&str] = &["openai", "anthropic", "ollama", "lmstudio", "llamacpp"];

#[derive(Clone)]
pub struct Provider {
    pub id: String,
    pub settings: ProviderSettings,
    pub key: Option<Key>,
    /// The address is the user's, and no preset's.
    pub has_own_address: bool,
}

/// No `Debug`, which could put it in a log.
#[derive(Clone)]
pub struct Key {
    pub secret: String,
    /// A variable, a file or a configuration key.
    pub source: String,
    /// It is in the variable that `env_token` names.
    is_token: bool,
}

impl Provider {
    /// In order of preference.
    pub fn all(config: &Config) -> anyhow::Result<Vec<Self>> {
        Self::ids(config).into_iter().map(|id| Self::get(config, id)).collect()
    }

    pub fn ids(config: &Config) -> Vec<&str> {
        let own = config.values.model_providers.keys().map(String::as_str);
        let mut ids: Vec<_> = config.catalog.providers().map(|(id, _)| id).chain(own).collect();
        ids.sort_by_key(|id| (PREFERRED.iter().position(|preferred| preferred == id).unwrap_or(usize::MAX), *id));
        ids.dedup();
        ids.retain(|id| config.requirements.allow_provider(id));
        ids
    }

    pub fn get(config: &Config, id: &str) -> anyhow::Result<Self> {
        Self::routed(config, id, None)
    }

    /// A cloud has another address, wire and key for some models.
    pub fn for_model(self, config: &Config, model: &str) -> anyhow::Result<Self> {
        match config.catalog.route(&self.id, model) {
            Some(route) => Self::routed(config, &self.id, Some(route)),
            None => Ok(self),
        }
    }

    fn routed(config: &Config, id: &str, route: Option<&ProviderSettings>) -> anyhow::Result<Self> {
        if !config.requirements.allow_provider(id) {
            let allowed = Self::ids(config).join(", ");
            return Err(usage!(
                "{} does not allow the provider `{id}`. Set `model_provider` to one of: {allowed}.",
                requirements::FILE
            ));
        }
        let (preset, own) = (config.catalog.provider(id), config.values.model_providers.get(id).cloned());
        if preset.is_none() && own.is_none() {
            let (origin, known) =
                (config.origin(&["model_provider"]).unwrap_or_default(), Self::ids(config).join(", "));
            return Err(usage!(
                "{origin}: `model_provider`: there is no provider `{id}`. Use one of {known}, or add a [model_providers.{id}] table."
            ));
        }
        let mut own = own.unwrap_or_default();
        if id == "openai" {
            own.base_url = config.values.openai_base_url.clone().or(own.base_url);
        }
        let is_configured = own.base_url.is_some() || config.catalog.has_added_address(id);
        let mut settings = preset.unwrap_or_default().overlay(route.cloned().unwrap_or_default()).overlay(own);
        if let Some(auth) = &mut settings.auth {
            // It runs outside the sandbox, so a relative path must not lead into a project that the model can write to.
            auth.cwd = config.home.join(&auth.cwd);
        }
        if settings.auth.is_some() || settings.cloud.is_some() {
            settings.helper_environment = without_keys(config).collect();
        }
        let has_own_address = is_configured || settings.address_variable(&variable).is_some();
        Ok(Self { key: find_key(config, id, &settings)?, id: id.to_owned(), settings, has_own_address })
    }

    pub fn lacks_key(&self) -> bool {
        self.key.is_none() && self.settings.env_key.is_some() && self.settings.auth.is_none()
    }

    pub fn lacks_address(&self) -> bool {
        self.address_advice().is_some()
    }

    /// How to give it an address, if it has none.
    pub fn address_advice(&self) -> Option<String> {
        self.settings.address(&variable).err().map(|error| error.to_string())
    }

    /// It can hold a key.
    pub fn address(&self) -> Option<String> {
        self.settings.address(&variable).ok().map(String::from)
    }

    /// The variable that gives the address, and that address without its path or any secret.
    pub fn address_from_environment(&self) -> Option<(&str, String)> {
        let name = self.settings.address_variable(&variable)?;
        let origin = self.settings.address(&variable).map(|url| url.origin().ascii_serialization());
        Some((name, origin.unwrap_or_else(|_| "no valid address".into())))
    }

    /// A warning if a token is set and another key is used. The user may have meant that key for another host.
    pub fn unused_token_warning(&self) -> Option<String> {
        let (key, token) = (self.key.as_ref()?, self.settings.env_token.as_ref()?);
        let is_unused = !key.is_token && variable(token).is_some_and(|value| !value.trim().is_empty());
        is_unused
            .then(|| format!("{0} and {token} are both set, and {0} is used. Unset it to use the token.", key.source))
    }

    /// How to give it a key.
    pub fn key_advice(&self) -> String {
        let variable = self.settings.env_key.as_ref().map(|variable| format!("set {variable} or "));
        format!("{}run `uncut login {}`", variable.unwrap_or_default(), self.id)
    }

    /// The API key. A token is left out, since it goes in other headers and a connection reads it from its variable.
    pub fn api_key(&self) -> Option<String> {
        self.key.as_ref().filter(|key| !key.is_token).map(|key| key.secret.clone())
    }

    /// Prepares it for use, without touching the network.
    pub fn connect(&self) -> Result<Arc<dyn Model>, ConnectError> {
        uncut_providers::connect(&self.settings, self.api_key(), &variable)
    }

    /// Asks the server which models it has.
    pub async fn served_models(&self) -> Result<Vec<ServedModel>, String> {
        uncut_providers::served_models(&self.settings, self.api_key(), &variable).await
    }

    /// Whether the catalog or `model_prefixes` gives this model to this provider.
    pub fn serves(&self, config: &Config, model: &str) -> bool {
        self.settings.model_prefixes.iter().any(|prefix| model.starts_with(prefix))
            || config.catalog.gives_to(&self.id, model)
    }

    /// Whether it is worth asking the server about `model`. A hosted provider is not asked, nor is a gateway that a
    /// variable names.
    pub fn may_be_local(&self, config: &Config, model: Option<&str>) -> bool {
        let is_hosted =
            |model| config.catalog.local_model(&[&self.id], model).prices.is_some_and(|prices| prices.output > 0.0);
        let may_be =
            || self.settings.local.is_none() && self.settings.is_nearby(&variable) && !model.is_some_and(is_hosted);
        self.settings.is_local() || may_be()
    }
}

fn find_key(config: &Config, id: &str, settings: &ProviderSettings) -> anyhow::Result<Option<Key>> {
    if settings.auth.is_some() {
        return Ok(None);
    }
    let key = |secret: String, source: &str| {
        (!secret.trim().is_empty()).then(|| Key { secret, source: source.into(), is_token: false })
    };
    let in_variable = |name: &str| key(variable(name)?, name);
    if let Some(key) = settings.env_keys().find_map(in_variable) {
        return Ok(Some(key));
    }
    if let Some(token) = settings.env_token.as_deref().and_then(in_variable) {
        return Ok(Some(Key { is_token: true, ..token }));
    }
    Ok(match credentials::load(&config.home, id)? {
        Some((secret, path)) => key(secret, &path.to_string_lossy()),
        None => settings.experimental_bearer_token.clone().and_then(|token| key(token, "experimental_bearer_token")),
    })
}
