//! Finding a provider when none is named: by the model's name, else by a key, else on this machine.

use futures_util::future::join_all;
use uncut_config::{Config, Provider};
use uncut_local::RunningServer;

use super::server::find_server;

const LOCAL_DEFAULT: &str = "ollama";

pub struct Found {
    pub provider: Provider,
    pub reason: String,
    /// Set if the search has asked it already.
    pub server: Option<RunningServer>,
}

impl Found {
    pub fn new(provider: Provider, reason: impl Into<String>) -> Self {
        Self { provider, reason: reason.into(), server: None }
    }
}

pub async fn search(config: &Config) -> anyhow::Result<Found> {
    if let Some(origin) = config.origin(&["openai_base_url"]) {
        return Ok(Found::new(Provider::get(config, "openai")?, origin));
    }
    let model = config.values.model.as_deref();
    let mut providers = Provider::all(config)?;
    if let Some(found) = model.and_then(|model| by_name(config, &providers, model)) {
        return Ok(found);
    }
    // A table in config.toml is used only when it is named.
    providers.retain(|provider| config.catalog.provider(&provider.id).is_some());
    // These are the forms OWNER/REPO and NAME:TAG, of Hugging Face and Ollama.
    if !model.is_some_and(|model| model.contains(['/', ':']))
        && let Some(found) = by_key(&providers)
    {
        return Ok(found);
    }
    providers.retain(|provider| provider.settings.is_local());
    match running(providers, model).await {
        Some(found) => Ok(found),
        None => Ok(Found::new(Provider::get(config, LOCAL_DEFAULT)?, "the default when no key or server fits")),
    }
}

/// Without a key it is still the one to complain about, unless the name could be a repository's.
fn by_name(config: &Config, providers: &[Provider], model: &str) -> Option<Found> {
    let serving = providers.iter().filter(|provider| provider.serves(config, model));
    let provider = serving.min_by_key(|provider| provider.lacks_key())?;
    (!provider.lacks_key() || !model.contains('/')).then(|| Found::new(provider.clone(), "it serves the model"))
}

fn by_key(providers: &[Provider]) -> Option<Found> {
    let keyed = providers.iter().filter_map(|provider| Some((provider, provider.key.as_ref()?)));
    let (provider, key) =
        keyed.min_by_key(|(provider, _)| (provider.lacks_address(), provider.settings.default_model.is_none()))?;
    Some(Found::new(provider.clone(), format!("there is a key in {}", key.source)))
}

/// The first server that has the model, or with none named, any model. Ollama can download what none has.
async fn running(providers: Vec<Provider>, model: Option<&str>) -> Option<Found> {
    let ask = |mut provider: Provider| async move { Some((find_server(&mut provider).await?, provider)) };
    let mut servers: Vec<_> = join_all(providers.into_iter().map(ask)).await.into_iter().flatten().collect();
    servers.retain(|(server, _)| server.is_starting || !server.models.is_empty());
    let names_repository = model.is_some_and(|model| model.contains('/'));
    let listing = servers.iter().position(|(server, _)| model.is_some_and(|model| server.listed(model).is_some()));
    let (server, provider) = servers.into_iter().nth(listing.or((!names_repository).then_some(0))?)?;
    Some(Found { provider, reason: "it is running".into(), server: Some(server) })
}
