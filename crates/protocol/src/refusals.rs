//! The optional parts of a request that a server has turned down.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusals {
    /// Each is a path in a request's body, such as `reasoning.summary`. `*` stands for any element of a list.
    pub fields: BTreeSet<String>,
    /// Levels of reasoning effort.
    pub efforts: BTreeSet<String>,
}

impl Refusals {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.efforts.is_empty()
    }

    pub fn add(&mut self, more: &Self) {
        self.fields.extend(more.fields.iter().cloned());
        self.efforts.extend(more.efforts.iter().cloned());
    }
}
