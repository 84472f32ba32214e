//! `tool_search`: loading the definitions of servers' tools on demand.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Document, ModelTraits, Outcome, OutputKind, Tool, ToolError, ToolSpec,
    parse_arguments, text_argument,
};

use crate::definition::{Definition, prefix};
use crate::tool::interrupted;
use crate::{Servers, State};

const DEFAULT_LIMIT: usize = 8;
const MAX_QUERY_WORDS: usize = 64;

pub(crate) struct ToolSearch(pub Arc<Servers>);

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    query: String,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for ToolSearch {
    fn spec(&self) -> ToolSpec {
        let properties = json!({ "query": { "type": "string" }, "limit": { "type": "integer" } });
        ToolSpec {
            name: "tool_search".into(),
            description: "Finds MCP servers' tools by keywords or name, and gives their definitions. An empty query \
                          lists all names."
                .into(),
            parameters: json!({ "type": "object", "properties": properties, "required": ["query"] }),
            freeform: None,
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        match text_argument(arguments, &["query"]).trim() {
            "" => CallSummary::new(CallKind::Search, "List the tools", ""),
            query => CallSummary::new(CallKind::Search, "Search the tools for", query),
        }
    }

    fn suits(&self, _: &ModelTraits) -> bool {
        true
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { query, limit } = parse_arguments(arguments)?;
        let servers = context.cancel.run_until_cancelled(self.0.settled_after_retry()).await.ok_or_else(interrupted)?;
        let views: Vec<_> = servers.iter().map(|server| (server, server.view())).collect();
        let all: Vec<&Definition> = views
            .iter()
            .flat_map(|(_, view)| &view.tools)
            .flat_map(|tools| tools.values())
            .map(|tool| &**tool)
            .collect();

        let (mut lines, mut found) = (Vec::new(), Vec::new());
        if query.trim().is_empty() {
            lines.push(format!("There are {} tools. Search for a name to get its definition.", all.len()));
            lines.extend(all.iter().map(|tool| tool.spec.name.clone()));
        } else {
            found = rank(&all, &query);
            let matches = found.len();
            found.truncate(limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT));
            lines.push(match found.len() {
                0 => format!("None of the {} tools matches. An empty query lists their names.", all.len()),
                shown if shown < matches => format!("The best {shown} of {matches} matches. Raise `limit` for more."),
                _ => "All matches:".into(),
            });
            lines.extend(found.iter().map(|tool| tool.to_json().to_string()));
        }
        for (server, view) in &views {
            let is_found = found.iter().any(|tool| tool.spec.name.starts_with(&prefix(&server.name)));
            if is_found && !view.instructions.is_empty() {
                lines.push(format!("MCP server `{}` says of its tools:\n{}", server.name, view.instructions));
            }
            match &view.state {
                State::Starting => lines.push(format!("MCP server `{}` is still starting.", server.name)),
                State::Failed(cause) => lines.push(server.unavailable(cause)),
                State::Ready => {}
            }
        }
        context.output.append(lines.join("\n").as_bytes())?;
        let document = Document { name: "the tools that were found".into(), ..Document::default() };
        Ok(Outcome { kind: OutputKind::Document(document), ..Outcome::default() })
    }
}

/// The tools that share a word with the query, best first. A rare word counts for more, as does one in the name.
fn rank<'a>(tools: &[&'a Definition], query: &str) -> Vec<&'a Definition> {
    let is_named = |tool: &Definition| {
        query.split([' ', ',']).take(MAX_QUERY_WORDS).any(|name| name == tool.spec.name)
            || query.trim() == tool.own_name
    };
    let mut scores: Vec<f64> = tools.iter().map(|tool| if is_named(tool) { 1e6 } else { 0.0 }).collect();
    let texts: Vec<_> = tools.iter().map(|tool| (words(&tool.spec.name), words(&tool.spec.description))).collect();
    for word in words(query).iter().filter(|word| *word != "mcp").take(MAX_QUERY_WORDS) {
        let weight = |(name, text): &(BTreeSet<_>, BTreeSet<_>)| {
            2 * u8::from(name.contains(word)) + u8::from(text.contains(word))
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let rarity =
            (1.0 + tools.len() as f64 / weights.iter().filter(|weight| **weight > 0).count().max(1) as f64).ln();
        for (score, weight) in scores.iter_mut().zip(weights) {
            *score += f64::from(weight) * rarity;
        }
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    ranked.into_iter().map(|(_, tool)| *tool).collect()
}

/// In lower case and without a plural's ending. `camelCase` is two words, and so are two characters of a script
/// that has no spaces.
fn words(text: &str) -> BTreeSet<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        if (previous.is_lowercase() && c.is_uppercase()) || previous.max(c) >= '\u{2e80}' {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        previous = c;
    }
    let stem = |word: &str| word.trim_end_matches('s').trim_end_matches(['e', 'i', 'y']).to_owned();
    spaced.split(|c: char| !c.is_alphanumeric()).map(stem).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::define;

    #[test]
    fn the_best_match_comes_first() {
        let tools = [
            ("listIssues", "Lists what is open in a repository."),
            ("get-repository", "Reads a repository, but not its issues."),
            ("weather", "查询天气"),
        ];
        let defined =
            define("hub", tools.map(|(name, text)| rmcp::model::Tool::new(name, text, Arc::default())).into());
        let all: Vec<_> = defined.values().map(|tool| &**tool).collect();
        let names = |query| rank(&all, query).iter().map(|tool| tool.own_name.as_str()).collect::<Vec<_>>();
        assert_eq!(names("issue"), ["listIssues", "get-repository"]);
        assert_eq!(names("Repositories"), ["get-repository", "listIssues"]);
        assert_eq!(names("天气"), ["weather"]);
        assert_eq!(names("mcp__hub__weather")[0], "weather");
        assert!(names("zebra").is_empty());
    }
}
