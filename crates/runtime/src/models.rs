//! The models that can be used, with their windows and prices.

use futures_util::future::join_all;
use serde::Serialize;
use uncut_config::{Config, Provider};
use uncut_protocol::{PriceTier, Prices};

use crate::model_choice::{find_server, served};

#[derive(Serialize)]
pub struct ListedModel {
    pub provider: String,
    pub model: String,
    /// What to do before it can be used. `None` if it is usable now.
    pub needs: Option<String>,
    pub context_window: Option<u64>,
    pub prices: Option<Prices>,
    pub price_tier: Option<PriceTier>,
}

/// Every model that the catalog, the configuration or a running local server names. Asks no hosted provider.
pub async fn list(config: &Config) -> anyhow::Result<Vec<ListedModel>> {
    let lists = join_all(Provider::all(config)?.into_iter().map(|provider| models_of(config, provider))).await;
    Ok(lists.into_iter().flatten().collect())
}

/// Asks each hosted provider that has a key for its models. Returns a line on each that failed.
pub async fn refresh(config: &Config) -> anyhow::Result<Vec<String>> {
    let providers: Vec<_> = Provider::all(config)?.into_iter().filter(served::can_ask).collect();
    let answers = join_all(providers.iter().map(|provider| served::refresh(config, provider))).await;
    let failure = |(provider, answer): (&Provider, Result<_, String>)| {
        Some(format!("cannot list the models of `{}`: {}", provider.id, answer.err()?))
    };
    Ok(providers.iter().zip(answers).filter_map(failure).collect())
}

async fn models_of(config: &Config, mut provider: Provider) -> Vec<ListedModel> {
    let server = if provider.may_be_local(config, None) { find_server(&mut provider).await } else { None };
    let Provider { id, settings, .. } = &provider;
    let served = served::stored(config, &provider);
    let needs_of = |provider: &Provider| {
        let key = provider.lacks_key().then(|| provider.key_advice());
        let start = (settings.is_local() && server.is_none()).then(|| "start the server".into());
        provider.address_advice().or(key).or(start)
    };
    let usual_needs = needs_of(&provider);
    let entry = |model: &str, preset: Option<&str>, loaded_window: Option<u64>| {
        let mut info = match preset {
            Some(preset) => config.catalog.local_model(&[id, preset], model),
            None => config.catalog.model(id, model),
        };
        // What the catalog says of a model is not what a local server has loaded.
        let mut context_window = loaded_window.or(info.stated_window().filter(|_| preset.is_none()));
        if let Some(served) = served.iter().find(|served| served.name == model && !info.known) {
            served.apply_to(&mut info);
            context_window = context_window.or(served.context_window);
        }
        let needs = match config.catalog.route(id, model) {
            Some(_) => provider.clone().for_model(config, model).ok().and_then(|routed| needs_of(&routed)),
            None => usual_needs.clone(),
        };
        let (provider, model) = (id.clone(), model.to_owned());
        ListedModel { provider, model, needs, context_window, prices: info.prices, price_tier: info.price_tier }
    };
    if let Some(server) = server.as_ref().filter(|server| !server.models.is_empty()) {
        return server
            .models
            .iter()
            .map(|model| entry(&model.name, server.kind.preset(), model.loaded_window))
            .collect();
    }
    let mut names = config.catalog.names(id, &settings.model_prefixes);
    let configured = config.values.model.as_ref().filter(|_| config.values.model_provider.as_ref() == Some(id));
    for name in settings.default_model.iter().chain(configured).chain(served.iter().map(|served| &served.name)) {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names.into_iter().map(|name| entry(name, None, None)).collect()
}
