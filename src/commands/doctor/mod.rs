//! `uncut doctor`: the settings in force, and where each came from.

mod live;

use std::ffi::OsStr;
use std::path::Path;

use uncut_config::skills::Skills;
use uncut_config::{Config, certificates, environment, hooks, instructions, requirements, rules};
use uncut_mcp::{State, Status};
use uncut_protocol::BYTES_PER_TOKEN;
use uncut_runtime::model_choice::ModelChoice;
use uncut_runtime::sandbox::Sandbox;
use uncut_runtime::{mcp, sandbox, skill_listing};
use uncut_session::output_token_limit;
use uncut_text::count;

use crate::exit::Exit;
use crate::print::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// Try the provider with four small requests, and report what works
    #[arg(long)]
    live: bool,
}

pub async fn run(config: &Config, arguments: Arguments) -> anyhow::Result<Exit> {
    terminal::warn_all(&config.warnings);
    if arguments.live {
        return live::run(config).await;
    }
    let choice = ModelChoice::decide(config).await?;
    terminal::warn_all(&choice.warnings);
    let mut rows = model_rows(config, &choice);
    rows.extend(network_rows(config));
    rows.extend(output_rows(config, &choice));
    rows.extend(policy_rows(config)?);
    rows.extend(server_rows(config).await?);
    rows.push(row(
        "home",
        config.home.display(),
        if std::env::var_os("UNCUT_HOME").is_some() { "UNCUT_HOME" } else { "default" },
    ));
    rows.push(row(
        "project",
        config.project_root.display(),
        if config.trusts_project() { "trusted" } else { "not trusted" },
    ));
    rows.extend(
        Some(config.home.join("catalog.toml"))
            .filter(|path| path.exists())
            .map(|path| row("catalog", path.display(), "")),
    );
    rows.extend(config.files().map(|path| row("config", path.display(), "")));
    let files = instructions::discover(config)?;
    for file in &files {
        let tokens = count((file.text.len() as u64).div_ceil(BYTES_PER_TOKEN));
        rows.push(row("instructions", file.path.display(), format!("{tokens} tokens, loaded whole")));
    }
    if files.is_empty() {
        rows.push(row("instructions", "none", "no AGENTS.md found"));
    }
    rows.extend(skill_rows(config, &choice));
    rows.extend(hook_rows(config)?);
    rows.extend(claude_rows(config));
    terminal::print(&rows.join("\n"))?;

    let keys = config.keys_set();
    if !keys.is_empty() {
        terminal::print("\nKeys that are set:")?;
    }
    for key in keys {
        let key: Vec<_> = key.iter().map(String::as_str).collect();
        let value = config.shown_value(&key).map_or("(not shown)".into(), ToString::to_string);
        terminal::print(&format!("  {} = {value}  ({})", key.join("."), config.origin(&key).unwrap_or_default()))?;
    }
    choice.connect()?;
    Ok(Exit::Finished)
}

fn model_rows(config: &Config, choice: &ModelChoice) -> Vec<String> {
    let provider = &choice.provider.settings;
    let key = match &choice.provider.key {
        None if provider.auth.is_some() => row("key", "from a command", "auth.command"),
        Some(key) => row("key", "set", &key.source),
        None if choice.provider.lacks_key() => row("key", "missing", choice.provider.key_advice()),
        None if let Some(cloud) = provider.cloud => {
            row("key", cloud.credentials_name(), "looked for at the first request")
        }
        None => row("key", "none needed", ""),
    };
    let asks_server = provider.is_ollama() && config.values.model_context_window.is_none();
    let window_reason = if asks_server { "until a run asks Ollama about the model" } else { &choice.window_reason };
    let id_and_wire = format!("{}, {} wire", choice.provider.id, provider.wire().name());
    let mut rows = vec![row("provider", id_and_wire, &choice.provider_reason)];
    if let Some((variable, address)) = choice.provider.address_from_environment() {
        rows.push(row("address", address, variable));
    }
    rows.extend([
        key,
        row("model", if choice.model.is_empty() { "not set" } else { &choice.model }, &choice.model_reason),
        row("window", format!("{} tokens", count(choice.info.context_window)), window_reason),
        row("tool mode", name(choice.info.tool_mode), config.origin(&["tool_mode"]).unwrap_or("the catalog".into())),
    ]);
    rows
}

fn network_rows(config: &Config) -> Vec<String> {
    let value = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let proxies =
        ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter().flat_map(|name| [name.into(), name.to_lowercase()]);
    // A proxy's address can hold a password.
    let mut rows: Vec<_> = proxies.filter(|name| value(name).is_some()).map(|name| row("proxy", "set", name)).collect();
    rows.extend(value("SSL_CERT_FILE").map(|path| row("certificates", path, "SSL_CERT_FILE")));
    rows.extend(certificates::files(config).iter().map(|(path, origin)| row("certificates", path.display(), origin)));
    rows
}

fn output_rows(config: &Config, choice: &ModelChoice) -> Vec<String> {
    let origin = |key| config.origin(&[key]).unwrap_or("default".into());
    let limits = config.limits();
    let limit_row = |label, tokens| {
        let limit = output_token_limit(tokens, choice.info.context_window);
        let mut reason = origin("tool_output_token_limit");
        if limit < tokens {
            reason = format!("a quarter of the window, which is less than {} ({reason})", count(tokens));
        }
        row(label, format!("{} tokens", count(limit)), reason)
    };
    vec![
        limit_row("output limit", limits.by_kind().document),
        limit_row("log limit", limits.by_kind().log),
        limit_row("search limit", limits.by_kind().search),
        row("disk quota", indicatif::HumanBytes(limits.output_quota_bytes), origin("tool_output_quota_bytes")),
        row("on_unread", name(config.values.on_unread), origin("on_unread")),
    ]
}

fn policy_rows(config: &Config) -> anyhow::Result<Vec<String>> {
    let origin = |key| config.origin(&[key]).unwrap_or("default".into());
    let mut rows = vec![row("sandbox", name(config.values.sandbox_mode), origin("sandbox_mode"))];
    rows.push(row("mechanism", uncut_sandbox::Host::detect(), ""));
    // A host with no sandbox is something to report here, not to stop at.
    let sandbox = sandbox::prepare(config);
    let sandbox =
        sandbox.unwrap_or_else(|error| Sandbox { warnings: vec![format!("{error:#}")], ..Sandbox::default() });
    rows.extend(sandbox.warnings.iter().map(|gap| row("", gap, "")));
    if uncut_sandbox::Host::detect().needs_apparmor_profile() {
        rows.push(apparmor_cure(&std::env::current_exe()?));
    }
    let reach = match (sandbox.uses_gateway, sandbox.policy.network || !sandbox.policy.confined) {
        (true, _) => "the hosts that are allowed, through uncut's proxy",
        (false, true) => "all of it",
        (false, false) => "none",
    };
    rows.push(row("network", reach, "for commands"));
    rows.extend(Path::new(requirements::FILE).exists().then(|| row("requirements", requirements::FILE, "")));
    rows.push(row("approvals", name(config.values.approval_policy), origin("approval_policy")));

    let rules = rules::load(config)?;
    terminal::warn_all(&rules.warnings);
    rows.extend(
        rules.files.iter().map(|(path, rules)| row("rules", path.display(), format!("{} in force", rules.len()))),
    );
    let passed: Vec<_> = environment::for_commands(config).into_iter().map(|(name, _)| name).collect();
    let hidden = std::env::vars_os().filter(|(name, _)| !passed.contains(name)).count();
    rows.push(row("environment", format!("{} variables for commands", passed.len()), format!("{hidden} hidden")));
    if !sandbox.withheld.is_empty() {
        let names = sandbox.withheld.join(OsStr::new(" "));
        rows.push(row("withheld", names.display(), "unless in shell_environment_policy.pass"));
    }
    Ok(rows)
}

/// Commands to paste, which give namespaces to this one program.
fn apparmor_cure(program: &Path) -> String {
    let profile = format!("abi <abi/4.0>,\nprofile uncut {program:?} flags=(unconfined) {{\n  userns,\n}}");
    format!(
        "\nsudo tee /etc/apparmor.d/uncut <<'END'\n{profile}\nEND\nsudo apparmor_parser --replace /etc/apparmor.d/uncut\n"
    )
}

fn skill_rows(config: &Config, choice: &ModelChoice) -> Vec<String> {
    let mut skills = Skills::discover(config);
    let tokens = count((skill_listing(&mut skills, choice).len() as u64).div_ceil(BYTES_PER_TOKEN));
    terminal::warn_all(&skills.warnings);
    let mut rows = vec![row("skills", skills.usable.len(), format!("their list takes {tokens} tokens"))];
    for skill in &skills.usable {
        let note = if skill.is_listed { "" } else { ", only when named" };
        rows.push(row("", format!("${}", skill.name), format!("{}{note}", skill.path.display())));
    }
    rows.extend(skills.left_out.iter().map(|(skill, why)| row("", skill.path.display(), format!("left out: {why}"))));
    rows
}

fn hook_rows(config: &Config) -> anyhow::Result<Vec<String>> {
    let loaded = hooks::load(config)?;
    terminal::warn_all(&loaded.warnings);
    let hooks = loaded.hooks.iter().map(|hook| {
        row("", hook, format!("on {}, at most {} s, from {}", hook.matcher, hook.timeout.as_secs_f64(), hook.place))
    });
    Ok([row("hooks", loaded.hooks.len(), "")].into_iter().chain(hooks).collect())
}

/// What a project has set up for Claude Code that has no effect here.
fn claude_rows(config: &Config) -> Vec<String> {
    let mut rows: Vec<_> =
        config.claude.left_out().map(|(file, what)| row("left out", what, file.to_string_lossy())).collect();
    for file in &config.claude.settings {
        rows.extend(
            hooks::from_claude(file).1.into_iter().map(|(what, _)| row("left out", what, file.path.to_string_lossy())),
        );
    }
    rows
}

/// Starts each MCP server, to see whether it works.
async fn server_rows(config: &Config) -> anyhow::Result<Vec<String>> {
    let servers = mcp::start(config, Default::default(), uncut_protocol::Events::new(drop))?;
    servers.wait_for_start().await;
    let statuses = servers.status();
    servers.shut_down().await;
    let describe = |name: &String| {
        let state = match statuses.iter().find(|status| status.server == *name) {
            Some(Status { state: State::Failed(cause), .. }) => format!("not available: {cause}"),
            Some(Status { tools, .. }) => format!("{} tools", tools.len()),
            None if !config.requirements.allow_server(name, &config.values.mcp_servers[name]) => {
                "not in the requirements".into()
            }
            None => "disabled".into(),
        };
        row("mcp server", format!("{name}, {state}"), config.origin(&["mcp_servers", name]).unwrap_or_default())
    };
    Ok(config.values.mcp_servers.keys().map(describe).collect())
}

fn row(label: &str, value: impl ToString, reason: impl AsRef<str>) -> String {
    match reason.as_ref() {
        "" => format!("{label:<14}{}", value.to_string()),
        reason => format!("{label:<14}{}  ({reason})", value.to_string()),
    }
}

/// A setting as the configuration spells it.
fn name(setting: impl serde::Serialize) -> String {
    serde_json::to_value(setting).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}
