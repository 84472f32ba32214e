//! A role's `tools`, and the tools of servers that its `writes` rule out.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use uncut_agent::Toolbox;
use uncut_config::{Config, RoleLimits};
use uncut_mcp::Servers;
use uncut_protocol::{Tool, ToolError, ToolSource, is_same_name};

const SERVER_PREFIX: &str = "mcp__";
/// The provider runs it, so no toolbox has it.
const WEB_SEARCH: &str = "web_search";
const EDIT_TOOLS: [&str; 4] = ["apply_patch", "edit_file", "edit_notebook", "write_file"];

/// Leaves in `toolbox` what every role in force allows, and adds the servers' tools. Returns warnings.
pub fn choose_tools(config: &Config, toolbox: &mut Toolbox, servers: &Arc<Servers>) -> Vec<String> {
    let (mut lists, mut warnings, mut has_servers) = (Vec::new(), Vec::new(), !servers.is_empty());
    for (role, names) in config.role_limits.iter().filter_map(|limits| Some((&limits.role, limits.tools.as_ref()?))) {
        let mut own_names = Vec::new();
        for name in names.iter().filter(|name| !name.starts_with(SERVER_PREFIX) && !is_same_name(name, WEB_SEARCH)) {
            match toolbox.own_name(name) {
                Some(own) if own == "exec_command" => own_names.extend([own, "write_stdin".into()]),
                Some(own) => own_names.push(own),
                None => {
                    warnings.push(format!("the role {role} lists {name}, which is no tool here, so it goes without"))
                }
            }
        }
        has_servers &= names.iter().any(|name| name.starts_with(SERVER_PREFIX));
        lists.push(own_names);
    }
    if !lists.is_empty() {
        toolbox.choose(|name| lists.iter().all(|list| list.iter().any(|listed| listed == name)));
    }
    let mut denied: Vec<_> = denied_tools(config).filter_map(|name| toolbox.own_name(name)).collect();
    // Without all of its edit tools, a model would turn to another.
    if denied.iter().any(|name| EDIT_TOOLS.contains(&name.as_str())) {
        denied.extend(EDIT_TOOLS.map(String::from));
    }
    if !denied.is_empty() {
        toolbox.choose(|name| denied.iter().all(|other| other != name));
    }
    if has_servers {
        toolbox.add(servers.fixed_tools());
        toolbox.add_source(Arc::new(AllowedServerTools {
            servers: servers.clone(),
            limits: config.role_limits.clone(),
            forbids_changes: config.forbids_changes(),
        }));
    }
    warnings
}

/// Whether every role that lists tools has this one.
pub fn allows(config: &Config, tool: &str) -> bool {
    let mut lists = config.role_limits.iter().filter_map(|limits| limits.tools.as_ref());
    lists.all(|names| names.iter().any(|name| is_same_name(name, tool)))
        && !denied_tools(config).any(|name| is_same_name(name, tool))
}

fn denied_tools(config: &Config) -> impl Iterator<Item = &String> {
    config.role_limits.iter().flat_map(|limits| &limits.denied_tools)
}

struct AllowedServerTools {
    servers: Arc<Servers>,
    limits: Vec<RoleLimits>,
    forbids_changes: bool,
}

impl AllowedServerTools {
    /// A server runs outside the sandbox, so under `writes` a tool that may change something must be listed.
    fn allows(&self, tool: &dyn Tool) -> bool {
        let is_denied =
            self.limits.iter().flat_map(|limits| &limits.denied_tools).any(|name| covers(name, &tool.spec().name));
        if is_denied || (self.forbids_changes && !tool.is_read_only(&json!({}))) {
            return false;
        }
        self.limits.iter().all(|limits| match &limits.tools {
            Some(names) => names.iter().any(|listed| covers(listed, &tool.spec().name)),
            None => limits.writes.is_none() || tool.is_read_only(&json!({})),
        })
    }
}

#[async_trait]
impl ToolSource for AllowedServerTools {
    async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.servers.tools().await.into_iter().filter(|tool| self.allows(&**tool)).collect()
    }

    async fn find(&self, name: &str) -> Result<Option<Arc<dyn Tool>>, ToolError> {
        match self.servers.find(name).await? {
            Some(tool) if self.forbids_changes && !tool.is_read_only(&json!({})) => {
                Err(ToolError(format!("Not run: nothing may change now, and {name} is not declared read-only.")))
            }
            Some(tool) if !self.allows(&*tool) => Err(ToolError(format!("Not run: your role may not use {name}."))),
            found => Ok(found),
        }
    }
}

/// `mcp__SERVER` and `mcp__SERVER__*` stand for all of a server's tools.
fn covers(listed: &str, tool: &str) -> bool {
    tool.strip_prefix(listed.trim_end_matches("__*")).is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
}
