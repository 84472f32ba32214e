//! Hooks as they are written, in `hooks.json` or under `[hooks]`.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub type UnknownFields = BTreeMap<String, IgnoredAny>;

/// Each event's groups, as written. A map would drop the first of two lists for one event.
#[derive(Clone, Default)]
pub struct HookTable(pub Vec<(String, Vec<Group>)>);

#[derive(Clone, Deserialize)]
#[serde(expecting = "an object with `hooks` and perhaps a `matcher`")]
pub struct Group {
    pub matcher: Option<String>,
    pub hooks: Vec<Handler>,
    #[serde(flatten)]
    pub others: UnknownFields,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a `command`")]
pub struct Handler {
    pub r#type: Option<String>,
    pub command: Option<String>,
    #[serde(alias = "timeoutSec")]
    pub timeout: Option<Value>,
    pub status_message: Option<String>,
    pub r#async: Option<bool>,
    pub args: Option<Vec<String>>,
    pub r#if: Option<String>,
    pub per_file: Option<bool>,
    #[serde(flatten)]
    pub others: UnknownFields,
}

impl<'de> Deserialize<'de> for HookTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for HookTable {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of events")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(event) = map.next_key::<String>()? {
            // Codex notes under `state` which hooks the user has reviewed.
            if event == "state" {
                map.next_value::<IgnoredAny>()?;
            } else {
                self.0.push((event, map.next_value()?));
            }
        }
        Ok(self)
    }
}
