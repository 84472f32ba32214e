//! What each request of a session says about the model, and which tools it offers.

use serde_json::Value;
use uncut_agent::Toolbox;
use uncut_config::{CacheTtl, Config};
use uncut_protocol::{Billing, ModelTraits, Origin, Refusals, Setup, ToolMode, WebSearch};
use uncut_providers::{EditTools, PromptFamily, takes_markers};

use crate::model_choice::ModelChoice;
use crate::{prompt, role};

pub fn setup(
    config: &Config,
    choice: &ModelChoice,
    traits: &ModelTraits,
    toolbox: &Toolbox,
    output_schema: Option<Value>,
    is_interactive: bool,
) -> anyhow::Result<Setup> {
    let (values, info) = (&config.values, &choice.info);
    let mut capabilities = info.capabilities.clone();
    // Whoever sets an effort knows more about the model than a catalog that lists no levels for it.
    capabilities.reasoning |= values.model_reasoning_effort.is_some() && info.efforts.is_none();
    // Anthropic itself takes a marker at the top level, with which no message has to change.
    capabilities.marks_last_message &= choice.provider.id != "anthropic" || choice.provider.has_own_address;
    // A person often pauses for more than five minutes, and then the dearer write saves writing it all again.
    let wants_an_hour = values.prompt_cache_ttl.map_or(is_interactive, |ttl| ttl == CacheTtl::OneHour);
    let caches_for_an_hour =
        wants_an_hour && info.prompt_family == PromptFamily::Claude && takes_markers(choice.provider.settings.wire());
    capabilities.remote_compaction = choice.provider.settings.remote_compaction();
    let can_search = choice.provider.settings.has_web_search(&capabilities)
        && info.tool_mode != ToolMode::Constrained
        && role::allows(config, "web_search");
    let project = xxhash_rust::xxh3::xxh3_128(config.project_root.as_os_str().as_encoded_bytes());
    Ok(Setup {
        origin: Origin {
            provider: choice.provider.id.clone(),
            wire: choice.provider.settings.wire(),
            model: choice.model.clone(),
        },
        pinned: choice.pinned,
        tool_mode: info.tool_mode,
        tools: toolbox.specs_for(traits),
        base_prompt: prompt::base(config, choice, traits)?,
        // One key for the project, since another key would not find the prefix that its sessions share.
        cache_key: format!("uncut-{project:032x}"),
        billing: Billing {
            prices: info.prices,
            tier: info.price_tier,
            cache_lifetime_minutes: if caches_for_an_hour { Some(60) } else { info.cache_lifetime_minutes },
        },
        context_window: info.context_window,
        capabilities,
        reasoning_effort: choice.effort(config),
        reasoning_summary: Some(values.model_reasoning_summary.clone().unwrap_or("auto".into()))
            .filter(|kind| kind != "none"),
        verbosity: values.model_verbosity.clone(),
        output_schema,
        web_search: if can_search { values.web_search } else { WebSearch::Disabled },
        max_output_tokens: info.max_output_tokens,
        caches_for_an_hour,
        refused: Refusals::default(),
    })
}

/// A script can call only the tools and sources that the toolbox has by now.
pub fn add_code_mode(toolbox: &mut Toolbox, traits: &ModelTraits) {
    if traits.tool_mode == ToolMode::Code {
        let described = toolbox.script_tools_for(traits);
        toolbox.add(uncut_codemode::tools(toolbox.dispatcher(), described, uncut_tools::load_image_with_note));
    }
}

pub fn traits(choice: &ModelChoice, has_rg: bool) -> ModelTraits {
    let info = &choice.info;
    ModelTraits {
        tool_mode: info.tool_mode,
        writes_patches: info.edit_tools == EditTools::Patch,
        sees_images: info.capabilities.images,
        searches_with_rg: has_rg && info.prompt_family != PromptFamily::Generic,
        is_small: choice.is_small(),
    }
}
