//! Every configuration key. Warnings about unknown keys and the reference in `docs/` both come from this list.

use uncut_protocol::Wire;

pub struct Key {
    /// Dotted. A part in capitals stands for any name.
    path: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
    reference: (&'static str, &'static str),
    user_only: bool,
    pub secret: bool,
}

const fn key(path: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { path, reference: (default, meaning), user_only: false, secret: false }
}

/// A key that a project's config cannot set.
const fn user_key(path: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { user_only: true, ..key(path, default, meaning) }
}

const fn secret_key(path: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { secret: true, ..user_key(path, default, meaning) }
}

/// A key that a project may set, and whose value is never shown.
const fn hidden_key(path: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { secret: true, ..key(path, default, meaning) }
}

#[rustfmt::skip]
const KEYS: &[Key] = &[
    key("model", "the provider's", "The model's name."),
    user_key("model_provider", "found at start", "A preset, or a table under `model_providers`."),
    secret_key("openai_base_url", "", "Another address for the `openai` preset."),
    user_key("ca_certificate", "", "A PEM file of [authorities](../start/models.md#certificates) to trust beside the system's."),
    key("model_context_window", "from the catalog or the server", "Tokens that a request and its reply may fill."),
    key("model_reasoning_effort", "from the catalog", "Such as `low`, `medium` or `high`."),
    key("model_reasoning_summary", "`auto`", "`auto`, `concise`, `detailed` or `none`."),
    key("model_verbosity", "", "`low`, `medium` or `high`."),
    key("prompt_cache_ttl", "`1h` in a terminal or an editor, else `5m`", "How long Claude [keeps the prompt](../everyday/cost.md#claudes-cache): `5m` or `1h`."),
    key("tool_mode", "from the catalog", "`function`, [`code`](code-mode.md) or [`constrained`](../start/models.md#constrained-mode)."),
    user_key("web_search", "`disabled`", "`live`, `cached` or `indexed` turns on the provider's [search](../start/models.md#web-search)."),

    user_key("model_providers.ID.name", "", "What messages call the provider."),
    secret_key("model_providers.ID.base_url", "", "The address, with a path such as `/v1` for all but Ollama."),
    user_key("model_providers.ID.env_base_url", "", "The environment variable that holds the address, if `base_url` is not set."),
    user_key("model_providers.ID.env_base_path", "", "The path for that address, if it has none."),
    user_key("model_providers.ID.env_base_suffix", "", "Added to the path of that address."),
    secret_key("model_providers.ID.default_base_url", "", "The address if neither `base_url` nor that variable is set."),
    user_key("model_providers.ID.wire_api", "`responses`", Wire::REFERENCE),
    user_key("model_providers.ID.env_key", "", "The environment variable that holds the key."),
    user_key("model_providers.ID.other_env_keys", "", "Variables to try after `env_key`."),
    user_key("model_providers.ID.env_token", "", "The variable to try after those. Its token is sent only as `Authorization: Bearer`."),
    secret_key("model_providers.ID.experimental_bearer_token", "", "The key itself, used if no variable or login has one."),
    user_key("model_providers.ID.auth.command", "", "A [program that prints a token](../start/models.md#tokens-from-a-command), used in place of any key."),
    secret_key("model_providers.ID.auth.args", "", "Its arguments."),
    user_key("model_providers.ID.auth.cwd", "uncut's home", "The folder that it runs in."),
    user_key("model_providers.ID.auth.timeout_ms", "5000", "How long it may take."),
    user_key("model_providers.ID.auth.refresh_interval_ms", "300000", "How long a token is kept. 0 keeps it until it is refused."),
    user_key("model_providers.ID.cloud", "", "`aws` or `google`: with no key, uses that [cloud's credentials](../start/models.md#clouds)."),
    secret_key("model_providers.ID.query_params", "", "A table added to each request's address."),
    secret_key("model_providers.ID.http_headers", "", "A table of headers."),
    user_key("model_providers.ID.env_http_headers", "", "A table of headers, each with the variable that holds its value. An unset one is left out."),
    user_key("model_providers.ID.request_max_retries", "6", "Retries of a request that the server did not accept."),
    user_key("model_providers.ID.stream_max_retries", "5", "Retries of a reply that broke off."),
    user_key("model_providers.ID.stream_idle_timeout_ms", "5 minutes; 30 if local", "How long a reply may stall. While the server sends `ping` events, six times as long."),
    user_key("model_providers.ID.default_model", "", "The model to use when `model` is not set."),
    user_key("model_providers.ID.capabilities.remote_compaction", "`unsupported`", "`v2` for the trigger item, `v1` for `/responses/compact`."),
    user_key("model_providers.ID.capabilities.web_search", "`true` unless local", "The provider has a hosted search."),
    user_key("model_providers.ID.model_prefixes", "", "A model whose name starts with one of these [goes to this provider](../start/models.md#which-provider)."),
    user_key("model_providers.ID.supports_websockets", "`false`", "Sends only what is new, over a [WebSocket](../start/models.md#websocket-mode)."),
    user_key("model_providers.ID.local", "found at start", "The server runs on [your own hardware](../start/local-models.md#running-servers), so it may be slow."),

    key("developer_instructions", "", "Text for the model, ahead of the AGENTS.md files."),
    user_key("model_instructions_file", "", "A file that replaces the base prompt."),
    key("project_doc_fallback_filenames", "", "Names to try in a folder that has no AGENTS.md."),
    user_key("project_root_markers", "`[\".git\"]`", "Names that mark a project's root."),
    key("skills.config", "", "Tables that switch [skills](../extending/skills.md) off, each with `name` or `path`, and `enabled`."),

    key("hooks", "", "[Hooks](../extending/hooks.md), as in `hooks.json`. The layers add up."),
    user_key("stop_hook_limit", "20", "How often `Stop` hooks may send the model back in one turn."),
    user_key("notify", "", "A program and its arguments, [run after each answer](../extending/hooks.md#notify)."),

    key("model_auto_compact_token_limit", "from the window and price tiers", "Where [compaction](../everyday/sessions.md#compaction) starts."),
    key("compact_prompt", "", "Replaces the request for a summary."),
    user_key("experimental_compact_prompt_file", "", "The same, from a file."),

    user_key("agents.enabled", "`true` unless the model is [small](../start/local-models.md#small-models)", "Offers the tools for [sub-agents](../automation/teams.md)."),
    user_key("agents.max_concurrent_threads_per_session", "32", "Sub-agents that may run at once, in the whole tree."),
    user_key("agents.max_depth", "2", "Levels of sub-agents."),
    user_key("agents.default_subagent_model", "the parent's", "For a sub-agent whose call and role name none."),

    user_key("max_cost", "", "A session's [budget](../everyday/cost.md#budgets) in US dollars."),
    user_key("max_tokens", "", "The same in tokens."),
    user_key("max_steps", "", "The same in replies."),
    user_key("max_time", "", "The same in time, such as `20m`."),

    key("tool_output_token_limit", "40000 for documents, 10000 for logs, 4000 for searches", "The limit on a result. If set, it holds for every kind. See [output](output.md)."),
    user_key("tool_output_quota_bytes", "1 GiB", "A command that prints more is stopped."),
    key("on_unread", "`remind`", "For an answer with a document [unread](output.md#unread-documents): `remind`, `deliver`, `fail` or `allow`."),

    key("mcp_servers.NAME.command", "", "The program that is an [MCP server](../extending/mcp.md)."),
    hidden_key("mcp_servers.NAME.args", "", "Its arguments."),
    hidden_key("mcp_servers.NAME.env", "", "A table of variables for it."),
    key("mcp_servers.NAME.env_vars", "", "Names of uncut's variables to pass to it."),
    key("mcp_servers.NAME.cwd", "the working folder", "Where it runs."),
    hidden_key("mcp_servers.NAME.url", "", "The address of a streamable HTTP server, in place of `command`."),
    key("mcp_servers.NAME.bearer_token_env_var", "", "The variable that holds its token."),
    hidden_key("mcp_servers.NAME.http_headers", "", "A table of headers."),
    key("mcp_servers.NAME.env_http_headers", "", "A table of headers, each with the variable that holds its value."),
    key("mcp_servers.NAME.scopes", "the server's", "What a login asks for."),
    key("mcp_servers.NAME.oauth.client_id", "registered at login", "A client that you registered."),
    key("mcp_servers.NAME.oauth.client_secret_env_var", "", "The variable that holds that client's secret."),
    key("mcp_servers.NAME.oauth.client_metadata_url", "", "A client metadata document that you host."),
    key("mcp_servers.NAME.oauth.callback_port", "any free one", "The port in `http://127.0.0.1:PORT/callback`."),
    key("mcp_servers.NAME.enabled", "`true`", "`false` leaves the server out."),
    key("mcp_servers.NAME.required", "`false`", "The turn waits for it, and fails without it."),
    key("mcp_servers.NAME.enabled_tools", "all", "The only tools to use."),
    key("mcp_servers.NAME.disabled_tools", "", "Tools to leave out."),
    key("mcp_servers.NAME.default_tools_approval_mode", "`auto`", "[Which tools ask](../extending/mcp.md#approval): `auto`, `writes`, `prompt` or `approve`."),
    key("mcp_servers.NAME.tools.TOOL.approval_mode", "the server's", "The same for one tool."),
    key("mcp_servers.NAME.startup_timeout_sec", "30", "The time to start and list its tools."),
    key("mcp_servers.NAME.startup_timeout_ms", "", "The same in milliseconds."),
    key("mcp_servers.NAME.tool_timeout_sec", "300", "The time for one call."),

    key("approval_policy", "`on-request`", "[When to ask](../everyday/approvals.md): `untrusted`, `on-request` or `never`. A project can only tighten it."),
    key("sandbox_mode", "`workspace-write`", "`read-only`, `workspace-write` or `danger-full-access`. A project can only tighten it."),
    user_key("sandbox_workspace_write.writable_roots", "", "More folders that commands may write in."),
    user_key("sandbox_workspace_write.network_access", "`false`", "Gives commands the whole network, with no proxy."),
    user_key("sandbox_workspace_write.exclude_tmpdir_env_var", "`false`", "Keeps `$TMPDIR` read-only."),
    user_key("sandbox_workspace_write.exclude_slash_tmp", "`false`", "Keeps `/tmp` read-only."),
    key("network.allow", "", "The [hosts](../everyday/network.md) that commands and `web_fetch` may reach. A project can only narrow the list."),
    key("network.deny", "", "Hosts that they may never reach. The layers add up."),
    key("deny_read", "", "Paths and globs to hide, beside the [defaults](secrets.md#hidden-files). A project can only add to them."),
    user_key("allow_read", "", "Hidden paths, or paths inside hidden folders, to show after all."),
    user_key("shell_environment_policy.inherit", "`all`", "The [variables](secrets.md#variables) that commands start from: `all`, `core` or `none`."),
    user_key("shell_environment_policy.ignore_default_excludes", "", "`true` passes all [credentials](secrets.md#variables). `false` hides every name that holds `KEY`, `SECRET` or `TOKEN`."),
    user_key("shell_environment_policy.pass", "", "Patterns of the credentials that sandboxed commands get."),
    user_key("shell_environment_policy.exclude", "", "Patterns of names to hide."),
    user_key("shell_environment_policy.include_only", "", "Patterns of the only names to keep."),
    user_key("shell_environment_policy.filters", "", "The same two lists as a table, from pattern to `exclude` or `include`."),
    secret_key("shell_environment_policy.set", "", "A table of variables to add."),
    user_key("checkpoints", "`true`", "Records the workspace for [undo](../everyday/undo.md)."),
    user_key("projects.PATH.trust_level", "", "`trusted` or `untrusted`. See [trusting a project](../everyday/approvals.md#trusting-a-project)."),
];

impl Key {
    /// The parts of this key after `prefix`, if it starts that way.
    fn after(&self, prefix: &[&str]) -> Option<impl Iterator<Item = &'static str>> {
        let mut parts = self.path.split('.');
        let fits = |part: &str, name: &str| part == name || part.bytes().all(|byte| byte.is_ascii_uppercase());
        prefix.iter().all(|name| parts.next().is_some_and(|part| fits(part, name))).then_some(parts)
    }
}

pub fn find(path: &[&str]) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.after(path).is_some_and(|mut rest| rest.next().is_none()))
}

/// Whether known keys lie below `path`.
pub fn is_table(path: &[&str]) -> bool {
    KEYS.iter().any(|key| key.after(path).is_some_and(|mut rest| rest.next().is_some()))
}

pub fn is_for_the_user_only(top_level_name: &str) -> bool {
    KEYS.iter().any(|key| key.user_only && key.after(&[top_level_name]).is_some())
}

/// The known key most like the last part of `path`: in the same table, or a top-level one that slipped below a heading.
pub fn nearest(path: &[&str]) -> Option<String> {
    let (name, table) = path.split_last()?;
    if !table.is_empty() && find(&[name]).is_some() {
        return Some(format!("{name}`, which belongs above the first `[table]"));
    }
    let siblings = KEYS.iter().filter_map(|key| key.after(table)?.next());
    let likeness =
        |known: &str| strsim::normalized_damerau_levenshtein(known, name) + strsim::jaro_winkler(known, name);
    let best = siblings.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(table.iter().chain([&best]).copied().collect::<Vec<_>>().join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_is_current() {
        let mut table = String::from("| Key | Default | Meaning |\n|---|---|---|\n");
        for Key { path, reference: (default, meaning), user_only, .. } in KEYS {
            table += &format!("| `{path}`{} | {default} | {meaning} |\n", if *user_only { " †" } else { "" });
        }
        uncut_testkit::assert_generated_section(
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/configuration.md"),
            &table,
        );
    }

    #[test]
    fn every_provider_key_is_listed() {
        for name in uncut_providers::ProviderSettings::KEYS {
            let path = ["model_providers", "mine", name];
            assert!(find(&path).is_some() || is_table(&path), "{name}");
        }
    }
}
