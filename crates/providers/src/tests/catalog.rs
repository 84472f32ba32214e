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
        ("openai", "gpt-5.5-pro", (false, 272_000, Gpt, Patch, true, true, None)),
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
    for (id, settings) in catalog.providers() {
        assert!(crate::endpoint::Endpoint::new(settings, None, &|_| Some("http://127.0.0.1".into())).is_ok(), "{id}");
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
