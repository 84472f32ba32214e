//! Provider presets and what is known about models: our choices in `catalog.toml`, and published facts in `models.tsv`.

mod info;
mod name;
mod parse;
mod published;
mod rule;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use self::info::{EditTools, ModelInfo, PromptFamily};
use self::name::{bare, has_prefix};
pub use self::parse::CatalogError;
use self::rule::Rule;
use crate::settings::ProviderSettings;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    providers: BTreeMap<String, ProviderSettings>,
    routes: Vec<Route>,
    /// These apply ahead of the published facts, so they hold for a model that is too new for those.
    families: Vec<Rule>,
    /// These apply after them.
    rules: Vec<Rule>,
    /// The providers to which [`Catalog::extend`] gave an address.
    #[serde(skip)]
    added_addresses: Vec<String>,
}

/// A cloud serves each maker's models at another address, on that maker's wire.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Route {
    provider: String,
    prefixes: Vec<String>,
    settings: ProviderSettings,
}

impl Catalog {
    #[expect(clippy::expect_used, reason = "the text is fixed at build time, and tests parse it")]
    pub fn builtin() -> Self {
        toml::from_str(include_str!("../../catalog.toml")).expect("the built-in catalog is valid")
    }

    /// Adds a catalog in the built-in format. Its rules apply last, and its providers change only the keys they set.
    pub fn extend(&mut self, text: &str) -> Result<(), CatalogError> {
        let added: Self = parse::parse(text)?;
        for (id, settings) in added.providers {
            if settings.base_url.is_some() {
                self.added_addresses.push(id.clone());
            }
            let preset = self.providers.remove(&id).unwrap_or_default();
            self.providers.insert(id, preset.overlay(settings));
        }
        self.routes.extend(added.routes);
        self.families.extend(added.families);
        self.rules.extend(added.rules);
        Ok(())
    }

    pub fn has_added_address(&self, provider_id: &str) -> bool {
        self.added_addresses.iter().any(|id| id == provider_id)
    }

    pub fn provider(&self, id: &str) -> Option<ProviderSettings> {
        self.providers.get(id).cloned()
    }

    /// What changes in a preset for this model, if anything does.
    pub fn route(&self, provider_id: &str, model: &str) -> Option<&ProviderSettings> {
        let serves = |route: &&Route| route.prefixes.iter().any(|prefix| has_prefix(bare(model), prefix));
        self.routes.iter().filter(|route| route.provider == provider_id).rfind(serves).map(|route| &route.settings)
    }

    /// The presets, sorted by id.
    pub fn providers(&self) -> impl Iterator<Item = (&str, &ProviderSettings)> {
        self.providers.iter().map(|(id, settings)| (id.as_str(), settings))
    }

    /// The settings of every preset and route.
    pub fn all_settings(&self) -> impl Iterator<Item = &ProviderSettings> {
        self.providers.values().chain(self.routes.iter().map(|route| &route.settings))
    }

    /// Case, what a gateway puts in front of a name and a snapshot date behind it make no difference.
    pub fn model(&self, provider_id: &str, name: &str) -> ModelInfo {
        self.learn(&[provider_id], name, self.providers.get(provider_id).is_some_and(ProviderSettings::is_local))
    }

    /// As [`Self::model`], on the user's own hardware. The provider also goes by the id of the program that it turned
    /// out to be.
    pub fn local_model(&self, provider_ids: &[&str], name: &str) -> ModelInfo {
        self.learn(provider_ids, name, true)
    }

    fn learn(&self, provider_ids: &[&str], name: &str, is_local: bool) -> ModelInfo {
        let applies = |rule: &&Rule| provider_ids.iter().any(|id| rule.matches(id, bare(name)));
        let published: Vec<Rule> = published::rules(provider_ids.first().unwrap_or(&""), name, is_local).collect();
        let mut info = ModelInfo::default();
        for rule in self.families.iter().filter(applies).chain(&published).chain(self.rules.iter().filter(applies)) {
            rule.apply(&mut info);
        }
        info
    }

    /// Whether a rule lists this name for this provider.
    pub fn gives_to(&self, provider_id: &str, name: &str) -> bool {
        let is_own = |rule: &&Rule| rule.providers.iter().any(|id| id == provider_id);
        self.rules.iter().filter(is_own).any(|rule| rule.names.iter().any(|listed| listed == name))
    }

    /// The models that are listed for this provider, and those of a rule that start with one of its `model_prefixes`.
    pub fn names(&self, provider_id: &str, prefixes: &[String]) -> Vec<&str> {
        let mut names: Vec<&str> = published::names(provider_id).collect();
        for rule in &self.rules {
            let is_own = rule.providers.iter().any(|id| id == provider_id);
            for name in rule.names.iter().map(String::as_str) {
                let has_prefix = rule.providers.is_empty() && prefixes.iter().any(|prefix| name.starts_with(prefix));
                if (is_own || has_prefix) && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}
