//! The settings of a run, recorded so that attempts made under other ones are never added to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::{Deserialize, Serialize};
use uncut_config::{Config, instructions};
use uncut_runtime::model_choice::ModelChoice;
use xxhash_rust::xxh3::xxh3_64;

use crate::runner::{Runner, flags};

/// Top-level keys that cannot change a result, or that are recorded by their effect.
const IGNORED_KEYS: [&str; 11] = [
    "approval_policy",
    "ca_certificate",
    "checkpoints",
    "experimental_compact_prompt_file",
    "model",
    "model_instructions_file",
    "model_provider",
    "model_providers",
    "notify",
    "projects",
    "sandbox_mode",
];

/// Values in words, by name. It holds no secret, so a run goes on after a key is replaced.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// `in_copy` is the configuration that a copy will have, which lacks that of the user's present project.
    pub(crate) fn of(runner: &Runner, in_copy: &Config, choice: &ModelChoice) -> anyhow::Result<Self> {
        let mut settings = Self::default();
        // The size tells apart builds of one version.
        let size = std::env::current_exe()?.metadata()?.len();
        settings.set("uncut", format!("{} ({size} bytes)", env!("CARGO_PKG_VERSION")));
        settings.set("model", &choice.model);
        settings.set("model_provider", &choice.provider.id);
        settings.set("wire", serde_json::to_value(choice.provider.settings.wire())?.as_str().unwrap_or_default());
        if let Ok(address) = choice.provider.settings.address(&|name| std::env::var(name).ok()) {
            // The rest of an address can hold a key.
            settings.set("server", address.origin().ascii_serialization());
        }
        settings.set("sandbox_mode", flags::mode_for_turns(runner));

        for key in in_copy.keys_set() {
            let key: Vec<_> = key.iter().map(String::as_str).collect();
            match in_copy.shown_value(&key) {
                _ if key.first().is_some_and(|first| IGNORED_KEYS.contains(first)) => {}
                // A hook's command can hold a token.
                Some(value) if key == ["hooks"] => settings.set_digest("hooks", value.to_string().as_bytes()),
                Some(value) => settings.set(&key.join("."), value.as_str().map_or(value.to_string(), Into::into)),
                None => {}
            }
        }
        settings.add_files(in_copy)?;
        Ok(settings)
    }

    fn add_files(&mut self, config: &Config) -> anyhow::Result<()> {
        for (key, path) in [
            ("model_instructions_file", &config.values.model_instructions_file),
            ("experimental_compact_prompt_file", &config.values.experimental_compact_prompt_file),
        ] {
            if let Some(bytes) = path.as_ref().and_then(|path| fs::read(config.resolve_path(&[key], path)).ok()) {
                self.set_digest(key, &bytes);
            }
        }
        for name in instructions::NAMES.into_iter().chain(["catalog.toml", "hooks.json"]) {
            if let Ok(bytes) = fs::read(config.home.join(name)) {
                self.set_digest(name, &bytes);
            }
        }
        if let Some(role) = &config.role {
            self.set_digest("role", &serde_json::to_vec(&(&role.name, &role.instructions, &role.reads))?);
        }
        Ok(())
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }

    fn set_digest(&mut self, name: &str, content: &[u8]) {
        self.set(name, format!("digest {:016x}", xxh3_64(content)));
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("not set", String::as_str)
    }

    /// A line for each setting that differs, with this value first.
    pub(crate) fn differences(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let differing = names.into_iter().filter(|name| self.0.get(*name) != other.0.get(*name));
        differing.map(|name| format!("{name}: {} -> {}", self.get(name), other.get(name))).collect()
    }
}
