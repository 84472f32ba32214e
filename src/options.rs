//! The flags that every command shares, and the configuration that they lead to.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Args, ColorChoice};
use toml::Value;
use uncut_config::{Config, Flag, Overrides, save};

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
    /// Agree to an undo, and to install Ollama and download a model if either is needed
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// What commands and edits may touch; by default workspace-write
    #[arg(short, long, global = true, value_name = "MODE", value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    pub sandbox: Option<String>,
    /// Let commands write in this folder too; may be repeated
    #[arg(long = "add-dir", global = true, value_name = "DIR")]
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
    /// Work in a new git worktree, on a branch of its own
    #[arg(long, global = true)]
    pub worktree: bool,
    /// Work in this folder
    #[arg(short = 'C', long = "cd", global = true, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Add the settings in NAME.config.toml, in uncut's home ($UNCUT_HOME, or else ~/.uncut)
    #[arg(short, long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Treat an unknown configuration key as an error
    #[arg(long, global = true)]
    pub strict_config: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// Each `-c`, in order.
    #[arg(skip)]
    pub overrides: Vec<String>,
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
        Config::load(&overrides)
    }

    fn to_overrides(&self) -> Overrides {
        let yolo = |value: &str| self.dangerously_bypass_approvals_and_sandbox.then(|| Value::from(value));
        let flags = [
            ("--yolo", "sandbox_mode", yolo("danger-full-access")),
            ("--yolo", "approval_policy", yolo("never")),
            ("--ask-for-approval", "approval_policy", self.ask_for_approval.as_deref().map(Value::from)),
            ("--oss", "model_provider", self.oss.then(|| Value::from("ollama"))),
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
