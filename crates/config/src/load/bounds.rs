//! Holding a configuration to the administrator's requirements.

use serde::Serialize;
use toml::Value;

use crate::config::Config;
use crate::requirements::FILE;
use crate::usage;

impl Config {
    /// A setting that is not allowed is an error. A default that is not allowed gives way to the first value that is.
    pub(super) fn apply_requirements(&mut self) -> anyhow::Result<()> {
        let bounds = self.requirements.clone();
        self.values.sandbox_mode = self.bounded("sandbox_mode", self.values.sandbox_mode, bounds.sandbox_modes())?;
        self.values.approval_policy =
            self.bounded("approval_policy", self.values.approval_policy, bounds.allowed_approval_policies.clone())?;
        self.values.web_search = self.bounded("web_search", self.values.web_search, bounds.web_search_modes())?;
        for (id, pinned) in &bounds.model_providers {
            let own = self.values.model_providers.remove(id).unwrap_or_default();
            self.values.openai_base_url.take_if(|_| id == "openai" && pinned.base_url.is_some());
            self.values.model_providers.insert(id.clone(), own.overlay(pinned.clone()));
        }
        Ok(())
    }

    fn bounded<T: Copy + PartialEq + Serialize>(
        &self,
        key: &str,
        value: T,
        allowed: Option<Vec<T>>,
    ) -> anyhow::Result<T> {
        let Some(allowed) = allowed.filter(|allowed| !allowed.contains(&value)) else { return Ok(value) };
        let (refused, list) = (Value::try_from(value)?, Value::try_from(&allowed)?);
        match (self.origin(&[key]), allowed.first()) {
            (None, Some(first)) => Ok(*first),
            (origin, _) => Err(usage!(
                "{}: `{key}` cannot be {refused}, because {FILE} allows only {list}. Use one of those, or ask your administrator.",
                origin.unwrap_or("the default".into())
            )),
        }
    }
}
