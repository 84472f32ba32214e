use super::*;
use crate::{Catalog, EditTools, PromptFamily, ProviderSettings, connect};

#[test]
fn a_model_gets_the_facts_of_its_name_family_and_provider() {
    use {EditTools::*, PromptFamily::*};
    let catalog = Catalog::builtin();
    // Known, window, prompt, edit tools, freeform tools, top-level instructions, input price.
    for (provider, name, expected) in [
        ("openai", "gpt-6.2-sol", (true, 922_000, Gpt, Patch, true, false, Some(2.0))),
        ("proxy", "OpenAI/GPT-5.5-2026-04-23", (true, 922_000, Gpt, Patch, true, true, Some(5.0))),
        ("openai", "gpt-5.5-pro", (true, 922_000, Gpt, Patch, true, true, Some(30.0))),
        ("openai", "gpt-5.9", (false, 272_000, Gpt, Patch, true, true, None)),
        (
            "proxy",
            "global.anthropic.claude-haiku-4-5-20251001-v1:0",
            (true, 200_000, Claude, Replace, false, false, Some(1.0)),
        ),
        (
            "proxy",
            "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
            (true, 200_000, Claude, Replace, false, false, Some(1.1)),
        ),
        ("google-vertex", "claude-haiku-4-5@20251001", (true, 200_000, Claude, Replace, false, false, Some(1.0))),
        ("groq", "openai/gpt-oss-120b", (true, 131_072, Gpt, Patch, false, false, Some(0.33))),
        ("llamacpp", "glm-4.7-flash", (false, 32_768, Generic, Replace, false, false, Some(0.0))),
        ("proxy", "claude-opus-5-6", (true, 1_000_000, Claude, Replace, false, false, Some(4.0))),
        ("openrouter", "anthropic/claude-fable-5.2", (true, 1_000_000, Claude, Replace, false, false, Some(8.0))),
        ("proxy", "mystery", (false, 128_000, Generic, Replace, false, false, None)),
        ("llamacpp", "gpt-oss-20b", (false, 32_768, Gpt, Patch, false, false, Some(0.0))),
        ("ollama", "HuggingFaceTB/SmolLM2-1.7B-Instruct", (false, 8_192, Generic, Replace, false, false, Some(0.0))),
    ] {
        let model = catalog.model(provider, name);
        let Capabilities { freeform_tools, top_level_instructions, .. } = model.capabilities;
        let price = model.prices.map(|prices| prices.input);
        let (prompt, edits) = (model.prompt_family, model.edit_tools);
        let found = (model.known, model.context_window, prompt, edits, freeform_tools, top_level_instructions, price);
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn presets_have_an_address_and_a_known_default_model() {
    let catalog = Catalog::builtin();
    let env = |name: &str| {
        Some(if name.ends_with("_URL") || name.ends_with("ENDPOINT") { "http://127.0.0.1" } else { "x" }.into())
    };
    for (id, settings) in catalog.providers() {
        assert!(crate::endpoint::Endpoint::new(settings, None, &env).is_ok(), "{id}");
        assert!(settings.default_model.as_ref().is_none_or(|name| catalog.model(id, name).known), "{id}");
        assert_eq!(settings.is_local(), catalog.model(id, "gpt-5.5").capabilities.single_system_message, "{id}");
    }
}

#[test]
fn a_table_extends_a_preset() {
    let preset = || Catalog::builtin().provider("openai").unwrap();
    let extended = preset().overlay(toml::from_str("http_headers = { a = 'b' }\nstream_max_retries = 2").unwrap());
    assert_eq!(extended.env_keys().collect::<Vec<_>>(), ["OPENAI_API_KEY", "CODEX_API_KEY"]);
    assert_eq!((&extended.default_base_url, extended.stream_max_retries), (&preset().default_base_url, Some(2)));
    let extended = extended.overlay(toml::from_str("env_key = 'MINE'\nhttp_headers = { c = 'd' }").unwrap());
    assert_eq!(extended.env_keys().collect::<Vec<_>>(), ["MINE"]);
    assert_eq!(extended.http_headers.len(), 2);
}

#[test]
fn bad_settings_are_named_and_keys_are_not() {
    for (table, key, expected) in [
        ("", "", "base_url"),
        ("base_url = 'localhost:8080?key=SECRET'", "", "base_url"),
        ("base_url = 'http://127.0.0.1'\nhttp_headers = { 'a b' = 'SECRET' }", "", "\"a b\""),
        ("base_url = 'http://127.0.0.1'\nexperimental_bearer_token = 'SECRET'", "SECRET\nmore", "authorization"),
    ] {
        let settings: ProviderSettings = toml::from_str(table).unwrap();
        let shown = format!("{} {settings:?}", connect(&settings, Some(key.into()), &|_| None).err().unwrap());
        assert!(shown.contains(expected) && !shown.contains("SECRET"), "{shown}");
    }
}

#[test]
fn an_address_from_the_environment_gets_the_presets_path() {
    let azure = Catalog::builtin().provider("azure").unwrap();
    for address in ["https://example.com", "https://example.com/", "https://example.com/openai/v1/"] {
        let endpoint = crate::endpoint::Endpoint::new(&azure, None, &|_| Some(address.into())).unwrap();
        assert_eq!(endpoint.url("responses").as_str(), "https://example.com/openai/v1/responses");
    }
}

#[test]
fn every_published_model_is_found_by_its_name() {
    let catalog = Catalog::builtin();
    for (id, _) in catalog.providers().filter(|(_, settings)| !settings.is_local()) {
        let names = catalog.names(id, &[]);
        assert!(!names.is_empty(), "{id}");
        for name in names {
            let model = catalog.model(id, name);
            assert!(model.known && model.context_window >= 1024, "{id} {name}");
        }
    }
}

#[test]
fn a_clouds_address_follows_its_variables_and_cannot_be_led_to_another_host() {
    let catalog = Catalog::builtin();
    let address = |id: &str, model: &str, variables: &[(&str, &str)]| {
        let settings = catalog.provider(id).unwrap().overlay(catalog.route(id, model).cloned().unwrap_or_default());
        let env = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        settings.address(&env).map_or_else(|error| error.to_string(), String::from)
    };
    let (project, claude) = (("GOOGLE_CLOUD_PROJECT", "p"), "claude-opus-5-5");
    for (found, expected) in [
        (
            address("amazon-bedrock", "openai.gpt-5.5", &[("AWS_DEFAULT_REGION", "eu-west-1")]),
            "https://bedrock-mantle.eu-west-1.api.aws/openai/v1",
        ),
        (
            address("amazon-bedrock", "anthropic.claude-opus-5-5", &[("AWS_REGION", "us-east-1")]),
            "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1",
        ),
        (address("amazon-bedrock", claude, &[]), "set AWS_REGION"),
        (
            address("amazon-bedrock", claude, &[("AWS_REGION", "example.com/")]),
            "set AWS_REGION to a name of letters, digits and `-`",
        ),
        (
            address("google-vertex", claude, &[project, ("CLOUD_ML_REGION", "global")]),
            "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic/models",
        ),
        (
            address("google-vertex", "google/gemini-3.8-flash", &[project, ("GOOGLE_CLOUD_LOCATION", "us-east5")]),
            "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/endpoints/openapi",
        ),
        (
            address("azure", claude, &[("ANTHROPIC_FOUNDRY_RESOURCE", "r")]),
            "https://r.services.ai.azure.com/anthropic/v1",
        ),
    ] {
        assert_eq!(found, expected);
    }
}
