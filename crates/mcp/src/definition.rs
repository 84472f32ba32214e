//! A server's tools, under the names that a model calls them by.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use uncut_protocol::ToolSpec;

/// By the name in each spec.
pub(crate) type Definitions = BTreeMap<String, Arc<Definition>>;

#[derive(Debug, PartialEq)]
pub(crate) struct Definition {
    pub spec: ToolSpec,
    /// As the server spells it.
    pub own_name: String,
    pub read_only: bool,
}

impl Definition {
    pub fn to_json(&self) -> Value {
        json!({ "name": self.spec.name, "description": self.spec.description, "parameters": self.spec.parameters })
    }
}

/// `name` in the characters that both providers and scripts take.
pub(crate) fn identifier(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// Stable between releases, since it names files and appears in logs.
pub(crate) fn fingerprint(text: &str) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 32)
}

pub(crate) fn prefix(server: &str) -> String {
    format!("mcp__{}__", identifier(server))
}

/// The result does not depend on the order of `tools`. Names that would clash get a suffix.
pub(crate) fn define(server: &str, tools: Vec<rmcp::model::Tool>) -> Definitions {
    let tools: BTreeMap<_, _> = tools.into_iter().map(|tool| (tool.name.to_string(), tool)).collect();
    let mut uses = BTreeMap::<String, usize>::new();
    for name in tools.keys() {
        *uses.entry(identifier(name)).or_default() += 1;
    }
    let define = |(own_name, tool): (String, rmcp::model::Tool)| {
        let plain = identifier(&own_name);
        let clashes = plain != own_name && uses.get(&plain) != Some(&1);
        let suffix = if clashes { format!("_{}", fingerprint(&own_name)) } else { String::new() };
        let name = format!("{}{plain}{suffix}", prefix(server));
        let spec = ToolSpec {
            name: name.clone(),
            description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
            parameters: Value::Object(Arc::unwrap_or_clone(tool.input_schema)),
            freeform: None,
        };
        let read_only = tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
        (name, Arc::new(Definition { spec, own_name, read_only }))
    };
    tools.into_iter().map(define).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_names_in_any_order_become_the_same_distinct_identifiers() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut name = || (0..3).filter_map(|_| random.choice(['a', '-', '.', '_', 'é'])).collect::<String>();
            let names: BTreeSet<_> = (0..20).map(|_| name()).collect();
            let tool = |name: &String| rmcp::model::Tool::new(name.clone(), "", Arc::default());
            let mut tools: Vec<_> = names.iter().map(tool).collect();
            let defined = define("my-server", tools.clone());
            random.shuffle(&mut tools);
            assert_eq!(define("my-server", tools), defined);
            assert_eq!(defined.len(), names.len());
            assert!(defined.keys().all(|name| name.starts_with("mcp__my_server__") && *name == identifier(name)));
        }
    }
}
