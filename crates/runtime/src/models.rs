//! The models that can be used, with their windows and prices.

use futures_util::future::join_all;
use serde::Serialize;
use uncut_config::{Config, Provider, certificates};
use uncut_protocol::{PriceTier, Prices};

use crate::model_choice::find_server;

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
    certificates::trust(config)?;
    let lists = join_all(Provider::all(config)?.into_iter().map(|provider| models_of(config, provider))).await;
    Ok(lists.into_iter().flatten().collect())
}

async fn models_of(config: &Config, mut provider: Provider) -> Vec<ListedModel> {
    let server = if provider.may_be_local(config, None) { find_server(&mut provider).await } else { None };
    let Provider { id, settings, .. } = &provider;
    let needs = match () {
        () if provider.lacks_address() => {
            Some(format!("set {}", settings.env_base_url.as_deref().unwrap_or("`base_url`")))
        }
        () if provider.lacks_key() => Some(provider.key_advice()),
        () if settings.is_local() && server.is_none() => Some("start the server".into()),
        () => None,
    };
    let entry = |model: &str, preset: Option<&str>, loaded_window: Option<u64>| {
        let info = config.catalog.model_under(&[id, preset.unwrap_or(id)], model);
        // What the catalog says of a model is not what a local server has loaded.
        let stated_window = config.catalog.stated_window(id, model).filter(|_| preset.is_none());
        ListedModel {
            provider: id.clone(),
            model: model.to_owned(),
            needs: needs.clone(),
            context_window: loaded_window.or(stated_window),
            prices: info.prices,
            price_tier: info.price_tier,
        }
    };
    if let Some(server) = server.filter(|server| !server.models.is_empty()) {
        return server
            .models
            .iter()
            .map(|model| entry(&model.name, server.kind.preset(), model.loaded_window))
            .collect();
    }
    let mut names = config.catalog.names(id, &settings.model_prefixes);
    let configured = config.values.model.as_ref().filter(|_| config.values.model_provider.as_ref() == Some(id));
    for name in settings.default_model.iter().chain(configured) {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names.into_iter().map(|name| entry(name, None, None)).collect()
}
