//! Telling the model what servers offer, by appending. It also holds the turn for a `required` server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use uncut_protocol::{Addition, Document, Extension, ExtensionContext, Item, Moment, OutputKind, Reaction, ToolError};

use crate::definition::{Definition, Definitions, fingerprint};
use crate::lock::lock;
use crate::server::{Server, Snapshot};
use crate::{Servers, State};

/// Shared among the servers, so that no number of tools makes the first notices longer.
const BUDGET_BYTES: usize = 2000;
const CHANGE_TIMEOUT: Duration = Duration::from_millis(500);
const HEADING_START: &str = "[MCP server `";

/// Tells the model of each server's tools, and of changes to them.
pub struct ServerNotices {
    servers: Arc<Servers>,
    told: Mutex<HashMap<String, LastNotice>>,
}

/// The last that the model heard of a server.
#[derive(Default)]
struct LastNotice {
    heading: String,
    /// Not known of a notice from an earlier run.
    tools: Option<Arc<Definitions>>,
}

impl ServerNotices {
    /// `history` is what the model has in its context. A notice in it that still holds is not repeated.
    pub fn new(servers: Arc<Servers>, history: &[Arc<Item>]) -> Self {
        let notice = |item: &Arc<Item>| {
            let Item::Message(message) = &**item else { return None };
            let heading = message.text.lines().next()?;
            let (name, _) = heading.strip_prefix(HEADING_START)?.split_once('`')?;
            Some((name.to_owned(), LastNotice { heading: heading.to_owned(), tools: None }))
        };
        Self { servers, told: Mutex::new(history.iter().filter_map(notice).collect()) }
    }

    fn notices(&self) -> Vec<Addition> {
        let (servers, mut told) = (self.servers.all(), lock(&self.told));
        let budget = BUDGET_BYTES / servers.len().max(1);
        servers
            .iter()
            .filter_map(|server| notice(server, told.entry(server.name.clone()).or_default(), budget))
            .collect()
    }
}

#[async_trait]
impl Extension for ServerNotices {
    async fn on(&self, moment: &Moment<'_>, _: &ExtensionContext) -> Reaction {
        match moment {
            Moment::BeforeRequest => {
                let refusal = join_all(self.servers.all().iter().map(|server| wait_until_ready(server))).await;
                if let Some(ToolError(cause)) = refusal.into_iter().find_map(Result::err) {
                    return Reaction { refusal: Some(format!("the required {cause}")), ..Reaction::default() };
                }
            }
            Moment::AfterCompaction { .. } => lock(&self.told).clear(),
            _ => return Reaction::default(),
        }
        Reaction { additions: self.notices(), ..Reaction::default() }
    }
}

async fn wait_until_ready(server: &Server) -> Result<(), ToolError> {
    if server.settings.required && server.view().tools.is_none() {
        server.connection().await?;
    }
    server.wait_for_changes(CHANGE_TIMEOUT).await;
    Ok(())
}

fn notice(server: &Server, told: &mut LastNotice, budget: usize) -> Option<Addition> {
    let Snapshot { state, tools, instructions, .. } = server.view();
    let start = format!("{HEADING_START}{}`", server.name);
    let (heading, body) = match (&tools, state) {
        (Some(tools), _) if told.tools.as_ref().is_some_and(|told| Arc::ptr_eq(told, tools)) => return None,
        (Some(tools), _) => {
            let all: String = tools.values().map(|tool| tool.to_json().to_string()).collect();
            // The fingerprint lets a later run see that this notice still holds.
            let heading = format!("{start} has {} tools, version {}.]", tools.len(), fingerprint(&all));
            let body = match &told.tools {
                Some(before) => describe_change(before, tools, budget),
                None => introduce(tools, &instructions, budget),
            };
            (heading, body)
        }
        (None, State::Failed(cause)) => {
            let body = if cause.len() <= budget { cause } else { "tool_search says why.".into() };
            (format!("{start} is not available.]"), body)
        }
        (None, _) => return None,
    };
    let before = std::mem::replace(told, LastNotice { heading: heading.clone(), tools });
    let kind = OutputKind::Document(Document { name: format!("the tools of {}", server.name), ..Document::default() });
    (before.heading != heading).then(|| Addition { heading, bytes: body.into_bytes(), kind })
}

fn introduce(tools: &Definitions, instructions: &str, budget: usize) -> String {
    let list = describe(&tools.values().map(|tool| &**tool).collect::<Vec<_>>(), budget);
    match instructions {
        "" => list,
        text if list.len() + text.len() <= budget => format!("{list}\nIt says:\n{text}"),
        _ => format!("{list}\ntool_search also gives its instructions."),
    }
}

fn describe_change(before: &Definitions, now: &Definitions, budget: usize) -> String {
    let gone: Vec<_> = before.iter().filter(|(name, _)| !now.contains_key(*name)).map(|(_, tool)| &**tool).collect();
    let new: Vec<_> =
        now.iter().filter(|(name, tool)| before.get(*name) != Some(tool)).map(|(_, tool)| &**tool).collect();
    let gone = (!gone.is_empty()).then(|| format!("Removed: {}", names(&gone, budget / 2)));
    let new = (!new.is_empty()).then(|| format!("New or changed:\n{}", describe(&new, budget)));
    gone.into_iter().chain(new).collect::<Vec<_>>().join("\n")
}

/// Definitions if they all fit, else names.
fn describe(tools: &[&Definition], budget: usize) -> String {
    let definitions = tools.iter().map(|tool| tool.to_json().to_string()).collect::<Vec<_>>().join("\n");
    if definitions.len() <= budget { definitions } else { format!("{}. Use tool_search.", names(tools, budget / 2)) }
}

/// As many as fit, and the number of the rest.
fn names(tools: &[&Definition], budget: usize) -> String {
    let mut used = 0;
    let fits = |name: &String| {
        used += name.len() + 2;
        used <= budget
    };
    let mut names: Vec<_> = tools.iter().map(|tool| tool.spec.name.clone()).take_while(fits).collect();
    names.extend((names.len() < tools.len()).then(|| format!("{} not named here", tools.len() - names.len())));
    names.join(", ")
}
