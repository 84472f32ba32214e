//! A rule of the catalog.

use serde::Deserialize;
use uncut_protocol::{ChatDialect, PriceTier, Prices, ToolMode};

use super::info::{EditTools, ModelInfo, PromptFamily};
use super::name::{bare, has_prefix, is_same, without_date};

/// Facts about the models that pass each of its first three lists. An empty list passes all.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rule {
    pub providers: Vec<String>,
    pub names: Vec<String>,
    prefixes: Vec<String>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub prices: Option<Prices>,
    pub price_tier: Option<PriceTier>,
    cache_lifetime_minutes: Option<u64>,
    default_effort: Option<String>,
    pub efforts: Option<Vec<String>>,
    top_level_instructions: Option<bool>,
    single_system_message: Option<bool>,
    freeform_tools: Option<bool>,
    pub reasoning: Option<bool>,
    pub images: Option<bool>,
    cache_breakpoints: Option<bool>,
    configuration_updates: Option<bool>,
    system_messages: Option<bool>,
    effort_messages: Option<bool>,
    marks_last_message: Option<bool>,
    model_in_path: Option<bool>,
    prompt_family: Option<PromptFamily>,
    edit_tools: Option<EditTools>,
    tool_mode: Option<ToolMode>,
    chat: ChatDialect,
}

impl Rule {
    /// `model` is a bare name.
    pub fn matches(&self, provider_id: &str, model: &str) -> bool {
        let passes = |list: &[String], test: &dyn Fn(&str) -> bool| list.is_empty() || list.iter().any(|s| test(s));
        passes(&self.providers, &|id| id == provider_id)
            && passes(&self.prefixes, &|prefix| has_prefix(model, prefix))
            && passes(&self.names, &|name| is_same(model, bare(name)) || is_same(without_date(model), bare(name)))
    }

    pub fn apply(&self, info: &mut ModelInfo) {
        fn set<T>(field: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *field = value;
            }
        }
        info.known |= !self.names.is_empty();
        set(&mut info.context_window, self.context_window);
        info.states_window |= self.context_window.is_some();
        set(&mut info.max_output_tokens, self.max_output_tokens.map(Some));
        set(&mut info.prices, self.prices.map(Some));
        set(&mut info.price_tier, self.price_tier.map(Some));
        set(&mut info.cache_lifetime_minutes, self.cache_lifetime_minutes.map(Some));
        set(&mut info.default_effort, self.default_effort.clone().map(Some));
        set(&mut info.efforts, self.efforts.clone().map(Some));
        set(&mut info.capabilities.top_level_instructions, self.top_level_instructions);
        set(&mut info.capabilities.single_system_message, self.single_system_message);
        set(&mut info.capabilities.freeform_tools, self.freeform_tools);
        set(&mut info.capabilities.reasoning, self.reasoning);
        set(&mut info.capabilities.images, self.images);
        set(&mut info.capabilities.cache_breakpoints, self.cache_breakpoints);
        set(&mut info.capabilities.configuration_updates, self.configuration_updates);
        set(&mut info.capabilities.system_messages, self.system_messages);
        set(&mut info.capabilities.effort_messages, self.effort_messages);
        set(&mut info.capabilities.marks_last_message, self.marks_last_message);
        set(&mut info.capabilities.model_in_path, self.model_in_path);
        set(&mut info.prompt_family, self.prompt_family);
        set(&mut info.edit_tools, self.edit_tools);
        set(&mut info.tool_mode, self.tool_mode);
        info.capabilities.chat.overlay(self.chat.clone());
    }
}
