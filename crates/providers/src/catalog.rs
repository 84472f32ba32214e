//! Provider presets and model facts, read from `catalog.toml`.

mod parse;

use std::collections::BTreeMap;

use serde::Deserialize;
use uncut_protocol::{Capabilities, ChatDialect, PriceTier, Prices, ToolMode};

pub use self::parse::CatalogError;
use crate::settings::ProviderSettings;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    providers: BTreeMap<String, ProviderSettings>,
    rules: Vec<Rule>,
    /// The providers to which [`Catalog::extend`] gave an address.
    #[serde(skip)]
    added_addresses: Vec<String>,
}

impl Catalog {
    #[expect(clippy::expect_used, reason = "the text is fixed at build time, and tests parse it")]
    pub fn builtin() -> Self {
        toml::from_str(include_str!("../catalog.toml")).expect("the built-in catalog is valid")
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
        self.rules.extend(added.rules);
        Ok(())
    }

    pub fn has_added_address(&self, provider_id: &str) -> bool {
        self.added_addresses.iter().any(|id| id == provider_id)
    }

    pub fn provider(&self, id: &str) -> Option<ProviderSettings> {
        self.providers.get(id).cloned()
    }

    /// The presets, sorted by id.
    pub fn providers(&self) -> impl Iterator<Item = (&str, &ProviderSettings)> {
        self.providers.iter().map(|(id, settings)| (id.as_str(), settings))
    }

    /// Case, an `owner/` in front and a snapshot date behind make no difference to a name.
    pub fn model(&self, provider_id: &str, name: &str) -> ModelInfo {
        self.model_under(&[provider_id], name)
    }

    /// As [`Self::model`], for a provider that also goes by the id of the program that it turned out to be.
    pub fn model_under(&self, provider_ids: &[&str], name: &str) -> ModelInfo {
        let mut info = ModelInfo::default();
        for rule in self.rules_for(provider_ids, name) {
            rule.apply(&mut info);
        }
        info
    }

    /// The window of a model that is listed by name, unless it is only the default.
    pub fn stated_window(&self, provider_id: &str, name: &str) -> Option<u64> {
        let window = self.rules_for(&[provider_id], name).filter_map(|rule| rule.context_window).last();
        window.filter(|_| self.model(provider_id, name).known)
    }

    /// The names in the rules that are for this provider, and those that start with one of its `model_prefixes`.
    pub fn names(&self, provider_id: &str, prefixes: &[String]) -> Vec<&str> {
        let mut names = Vec::new();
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

    fn rules_for(&self, provider_ids: &[&str], name: &str) -> impl Iterator<Item = &Rule> {
        let name = bare(name);
        self.rules.iter().filter(move |rule| provider_ids.iter().any(|id| rule.matches(id, &name)))
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// False if the catalog does not list this very model, so that the rest is a guess.
    pub known: bool,
    pub context_window: u64,
    pub max_output_tokens: Option<u64>,
    pub prices: Option<Prices>,
    pub price_tier: Option<PriceTier>,
    pub cache_lifetime_minutes: Option<u64>,
    pub default_effort: Option<String>,
    pub capabilities: Capabilities,
    pub prompt_family: PromptFamily,
    pub edit_tools: EditTools,
    pub tool_mode: ToolMode,
}

/// What nearly any model and server accept.
impl Default for ModelInfo {
    fn default() -> Self {
        Self {
            known: false,
            context_window: 128_000,
            max_output_tokens: None,
            prices: None,
            price_tier: None,
            cache_lifetime_minutes: None,
            default_effort: None,
            capabilities: Capabilities { single_system_message: true, ..Capabilities::default() },
            prompt_family: PromptFamily::Generic,
            edit_tools: EditTools::Replace,
            tool_mode: ToolMode::Function,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptFamily {
    Gpt,
    Claude,
    Generic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditTools {
    /// `apply_patch`.
    Patch,
    /// `edit_file` and `write_file`.
    Replace,
}

/// Facts about the models that pass each of its first three lists. An empty list passes all.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    providers: Vec<String>,
    names: Vec<String>,
    prefixes: Vec<String>,
    context_window: Option<u64>,
    max_output_tokens: Option<u64>,
    prices: Option<Prices>,
    price_tier: Option<PriceTier>,
    cache_lifetime_minutes: Option<u64>,
    default_effort: Option<String>,
    top_level_instructions: Option<bool>,
    single_system_message: Option<bool>,
    freeform_tools: Option<bool>,
    reasoning: Option<bool>,
    images: Option<bool>,
    cache_breakpoints: Option<bool>,
    configuration_updates: Option<bool>,
    system_messages: Option<bool>,
    effort_messages: Option<bool>,
    prompt_family: Option<PromptFamily>,
    edit_tools: Option<EditTools>,
    tool_mode: Option<ToolMode>,
    chat: ChatDialect,
}

impl Rule {
    fn matches(&self, provider_id: &str, model: &str) -> bool {
        let passes = |list: &[String], test: &dyn Fn(&str) -> bool| list.is_empty() || list.iter().any(|s| test(s));
        passes(&self.providers, &|id| id == provider_id)
            && passes(&self.prefixes, &|prefix| model.starts_with(&prefix.to_lowercase()))
            && passes(&self.names, &|name| is_named(model, &bare(name)))
    }

    fn apply(&self, info: &mut ModelInfo) {
        fn set<T>(field: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *field = value;
            }
        }
        info.known |= !self.names.is_empty();
        set(&mut info.context_window, self.context_window);
        set(&mut info.max_output_tokens, self.max_output_tokens.map(Some));
        set(&mut info.prices, self.prices.map(Some));
        set(&mut info.price_tier, self.price_tier.map(Some));
        set(&mut info.cache_lifetime_minutes, self.cache_lifetime_minutes.map(Some));
        set(&mut info.default_effort, self.default_effort.clone().map(Some));
        set(&mut info.capabilities.top_level_instructions, self.top_level_instructions);
        set(&mut info.capabilities.single_system_message, self.single_system_message);
        set(&mut info.capabilities.freeform_tools, self.freeform_tools);
        set(&mut info.capabilities.reasoning, self.reasoning);
        set(&mut info.capabilities.images, self.images);
        set(&mut info.capabilities.cache_breakpoints, self.cache_breakpoints);
        set(&mut info.capabilities.configuration_updates, self.configuration_updates);
        set(&mut info.capabilities.system_messages, self.system_messages);
        set(&mut info.capabilities.effort_messages, self.effort_messages);
        set(&mut info.prompt_family, self.prompt_family);
        set(&mut info.edit_tools, self.edit_tools);
        set(&mut info.tool_mode, self.tool_mode);
        info.capabilities.chat.overlay(self.chat.clone());
    }
}

/// OpenRouter writes `claude-opus-5.6` for `claude-opus-5-6`.
fn is_named(model: &str, name: &str) -> bool {
    let rest = model.replace('.', "-");
    rest.strip_prefix(&name.replace('.', "-")).is_some_and(|suffix| suffix.is_empty() || is_date(suffix))
}

fn bare(name: &str) -> String {
    name.rsplit('/').next().unwrap_or(name).to_lowercase()
}

/// Whether `suffix` is like `-2026-04-23` or `-20260423`.
fn is_date(suffix: &str) -> bool {
    suffix.starts_with("-20") && suffix.len() >= 9 && suffix.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
}
