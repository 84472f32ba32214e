//! What is known about one model.

use serde::Deserialize;
use uncut_protocol::{Capabilities, PriceTier, Prices, ToolMode};

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// False if the catalog does not list this very model, so that the rest is a guess.
    pub known: bool,
    pub context_window: u64,
    /// False if `context_window` is only the default.
    pub(super) states_window: bool,
    pub max_output_tokens: Option<u64>,
    pub prices: Option<Prices>,
    pub price_tier: Option<PriceTier>,
    pub cache_lifetime_minutes: Option<u64>,
    pub default_effort: Option<String>,
    /// The levels of effort that it takes, if they are known.
    pub efforts: Option<Vec<String>>,
    pub capabilities: Capabilities,
    pub prompt_family: PromptFamily,
    pub edit_tools: EditTools,
    pub tool_mode: ToolMode,
}

impl ModelInfo {
    /// The window of a model that is listed by name, unless it is only the default.
    pub fn stated_window(&self) -> Option<u64> {
        (self.known && self.states_window).then_some(self.context_window)
    }
}

/// What nearly any model and server accept.
impl Default for ModelInfo {
    fn default() -> Self {
        Self {
            known: false,
            context_window: 128_000,
            states_window: false,
            max_output_tokens: None,
            prices: None,
            price_tier: None,
            cache_lifetime_minutes: None,
            default_effort: None,
            efforts: None,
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
