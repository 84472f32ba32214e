//! The flags that every command shares, and the configuration that they lead to.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Args, ColorChoice};
use toml::Value;
use uncut_config::{Config, Flag, Overrides, save, usage};

const SUB_AGENTS: [&str; 3] = ["multi_agent", "multi_agent_v2", "collab"];
const WEB_SEARCH: [&str; 1] = ["web_search_request"];
/// Whoever switches one of these off counts on that.
const ALWAYS_ON: [&str; 2] = ["hooks", "shell_tool"];

/// The flags that set configuration. They may stand before or after a subcommand.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Settings")]
pub struct Options {
    /// The model to use. With --oss, OWNER/REPO names one on Hugging Face
    #[arg(short, long, global = true)]
    pub model: Option<String>,
    /// Use a local model through Ollama
    #[arg(long, global = true)]
    pub oss: bool,
    /// With --oss, the server to use
    #[arg(long, global = true, value_name = "SERVER", value_parser = ["ollama", "lmstudio"])]
    pub local_provider: Option<String>,
    /// Agree to an undo, and to install Ollama and download a model if either is needed
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// What commands and edits may touch; by default workspace-write
    #[arg(short, long, global = true, value_name = "MODE", value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    pub sandbox: Option<String>,
    /// Let commands write in this folder too; may be repeated
    #[arg(long = "add-dir", global = true, value_name = "DIR", value_parser = crate::paths::parser())]
    pub added_folders: Vec<PathBuf>,
    /// When to ask before acting; by default on-request
    #[arg(short, long, global = true, value_name = "POLICY", value_parser = approval_policies())]
    pub ask_for_approval: Option<String>,
    /// No sandbox and no questions, for a host that is already isolated
    #[arg(long, global = true, visible_alias = "yolo", conflicts_with_all = ["sandbox", "ask_for_approval"])]
    pub dangerously_bypass_approvals_and_sandbox: bool,
    /// Let the model search the web, through its provider
    #[arg(long, global = true)]
    pub search: bool,
    /// Trust this project from now on, so that its own config, rules and hooks apply
    #[arg(long, global = true)]
    pub trust: bool,
    /// Stop with exit 4 once the session has cost this many US dollars
    #[arg(long, global = true, value_name = "DOLLARS")]
    pub max_cost: Option<String>,
    /// Stop once the session has used this many tokens, in and out
    #[arg(long, global = true, value_name = "N")]
    pub max_tokens: Option<i64>,
    /// Stop after this many replies from the model
    #[arg(long, global = true, value_name = "N")]
    pub max_steps: Option<i64>,
    /// Stop after working for this long, such as 90s or 1h30m
    #[arg(long, global = true, value_name = "TIME")]
    pub max_time: Option<String>,
    /// Take the role in .uncut/agents/ROLE.md
    #[arg(long, global = true, value_name = "ROLE")]
    pub agent: Option<String>,
    /// Work in a new git worktree, which starts from the files as they are now
    #[arg(long, global = true)]
    pub worktree: bool,
    /// Work in this folder
    #[arg(short = 'C', long = "cd", global = true, value_name = "DIR", value_parser = crate::paths::parser())]
    pub cwd: Option<PathBuf>,
    /// Add the settings in NAME.config.toml, in uncut's home ($UNCUT_HOME, or else ~/.uncut)
    #[arg(short, long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Treat an unknown configuration key as an error
    #[arg(long, global = true)]
    pub strict_config: bool,
    /// Do not read the config.toml in uncut's home
    #[arg(long, global = true)]
    pub ignore_user_config: bool,
    /// Do not read any rules file
    #[arg(long, global = true)]
    pub ignore_rules: bool,
    /// Run a trusted project's hooks and servers even if they have changed
    #[arg(long, global = true)]
    pub dangerously_bypass_hook_trust: bool,
    /// Codex's features. Few have an equal here.
    #[arg(long, global = true, hide = true)]
    pub enable: Vec<String>,
    #[arg(long, global = true, hide = true)]
    pub disable: Vec<String>,
    /// Codex's name for what the interface does anyway.
    #[arg(long, global = true, hide = true)]
    pub no_alt_screen: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// Each `-c`, in order.
    #[arg(skip)]
    pub overrides: Vec<String>,
    #[arg(skip)]
    pub in_background: bool,
}

impl Options {
    /// With `--trust`, saves the user's trust in the project first.
    pub fn load_config(&self) -> anyhow::Result<Config> {
        let overrides = self.to_overrides();
        if self.trust {
            // The role may be one of the project's own.
            let untrusting = Config::load(&Overrides { role: None, ..overrides.clone() })?;
            save::trust_project(&untrusting.home, &untrusting.project_root)?;
        }
        let mut config = Config::load(&overrides)?;
        config.warnings.extend(self.unknown_features()?);
        Ok(config)
    }

    /// What `--enable` or `--disable` says of the feature that has these names.
    fn feature(&self, names: &[&str]) -> Option<bool> {
        let is_in = |list: &[String]| list.iter().any(|name| names.contains(&name.as_str()));
        if is_in(&self.disable) { Some(false) } else { is_in(&self.enable).then_some(true) }
    }

    fn unknown_features(&self) -> anyhow::Result<Vec<String>> {
        if let Some(name) = self.disable.iter().find(|name| ALWAYS_ON.contains(&name.as_str())) {
            return Err(usage!("--disable {name} would not hold, since uncut has no such switch. Leave it out."));
        }
        let is_known = |name: &&String| [&SUB_AGENTS[..], &WEB_SEARCH].concat().contains(&name.as_str());
        let unknown = self.enable.iter().chain(&self.disable).filter(|name| !is_known(name));
        Ok(unknown.map(|name| format!("Codex's feature `{name}` means nothing here, and is ignored.")).collect())
    }

    fn to_overrides(&self) -> Overrides {
        let yolo = |value: &str| self.dangerously_bypass_approvals_and_sandbox.then(|| Value::from(value));
        let flags = [
            ("--yolo", "sandbox_mode", yolo("danger-full-access")),
            ("--yolo", "approval_policy", yolo("never")),
            ("--ask-for-approval", "approval_policy", self.ask_for_approval.as_deref().map(Value::from)),
            ("--oss", "model_provider", self.oss.then(|| self.local_provider.as_deref().unwrap_or("ollama").into())),
            ("--enable or --disable", "agents.enabled", self.feature(&SUB_AGENTS).map(Value::from)),
            (
                "--enable or --disable",
                "web_search",
                self.feature(&WEB_SEARCH).map(|on| if on { "live" } else { "disabled" }.into()),
            ),
            ("--max-cost", "max_cost", self.max_cost.as_deref().map(Value::from)),
            ("--max-tokens", "max_tokens", self.max_tokens.map(Value::from)),
            ("--max-steps", "max_steps", self.max_steps.map(Value::from)),
            ("--max-time", "max_time", self.max_time.as_deref().map(Value::from)),
            ("--search", "web_search", self.search.then(|| Value::from("live"))),
            ("--model", "model", self.model.as_deref().map(Value::from)),
            ("--sandbox", "sandbox_mode", self.sandbox.as_deref().map(Value::from)),
        ];
        Overrides {
            cwd: self.cwd.clone(),
            profile: self.profile.clone(),
            role: self.agent.clone(),
            settings: self.overrides.clone(),
            flags: flags.into_iter().filter_map(|(name, key, value)| Some(Flag { name, key, value: value? })).collect(),
            added_folders: self.added_folders.clone(),
            yes: self.yes,
            strict: self.strict_config,
            ignores_user_config: self.ignore_user_config,
            ignores_rules: self.ignore_rules,
            skips_hook_trust: self.dangerously_bypass_hook_trust,
        }
    }
}

fn approval_policies() -> [PossibleValue; 3] {
    ["untrusted".into(), PossibleValue::new("on-request").alias("on-failure"), "never".into()]
}

pub const OVERRIDE: &str = "config";

/// Adds `-c` to each level, since as a global flag one after a subcommand would drop every one before it.
///
/// A subcommand's own subcommands exist only once it is chosen, so its arguments must apply this to them.
pub fn with_overrides(command: clap::Command) -> clap::Command {
    let flag = clap::Arg::new(OVERRIDE).short('c').long(OVERRIDE).value_name("KEY=VALUE");
    let help = "Set a configuration key; VALUE is TOML, or else plain text";
    command
        .arg(flag.action(clap::ArgAction::Append).help(help).help_heading("Settings"))
        .mut_subcommands(with_overrides)
}
