//! A provider's own list of its models, kept in uncut's home so that it is asked for seldom.

use std::path::PathBuf;
use std::time::Duration;

use uncut_config::{Config, Provider};
use uncut_providers::ServedModel;

use crate::json_file;

/// A model that the list lacks is asked about again after this long.
const ASK_AGAIN_AFTER: Duration = Duration::from_hours(24);

/// What the provider says about a model that the catalog does not list.
pub(super) async fn look_up(config: &Config, provider: &Provider, model: &str) -> Option<ServedModel> {
    let find = |models: Vec<ServedModel>| models.into_iter().find(|served| served.name == model);
    if let Some(served) = find(stored(config, provider)) {
        return Some(served);
    }
    let age = file(config, provider).metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
    if !can_ask(provider) || age.is_some_and(|age| age < ASK_AGAIN_AFTER) {
        return None;
    }
    match refresh(config, provider).await {
        Ok(models) => find(models),
        Err(_) => {
            // A server that hangs here must not hold up every start.
            let _ = store(config, provider, &stored(config, provider));
            None
        }
    }
}

/// The clouds have no such list, and a local server is asked afresh each time.
pub(crate) fn can_ask(provider: &Provider) -> bool {
    let settings = &provider.settings;
    !provider.lacks_key() && settings.cloud.is_none() && !settings.is_local() && !provider.lacks_address()
}

pub(crate) async fn refresh(config: &Config, provider: &Provider) -> Result<Vec<ServedModel>, String> {
    let models = provider.served_models().await?;
    // With a home that cannot be written, the answer still serves this run.
    let _ = store(config, provider, &models);
    Ok(models)
}

/// Empty if there is no list, or a damaged one.
pub(crate) fn stored(config: &Config, provider: &Provider) -> Vec<ServedModel> {
    json_file::read(&file(config, provider)).ok().flatten().unwrap_or_default()
}

fn store(config: &Config, provider: &Provider, models: &[ServedModel]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder(config))?;
    json_file::save(&file(config, provider), &models)
}

fn folder(config: &Config) -> PathBuf {
    config.home.join("model-lists")
}

/// Named after the address, which can hold a key, by its hash.
fn file(config: &Config, provider: &Provider) -> PathBuf {
    let address = provider.address().unwrap_or_default();
    folder(config).join(format!("{}.json", uncut_providers::hash(address.as_bytes())))
}
